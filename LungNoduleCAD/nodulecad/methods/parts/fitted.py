"""scikit-learn's models, fitted by it and kept as tensors, so that a saved method holds no pickle."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from nodulecad.methods.parts.backbone import research


class Fitted(nn.Module):
    """Holds one table, whose size is known only once it has been fitted or loaded."""

    table: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("table", torch.zeros(0))
        self.register_load_state_dict_pre_hook(_resize)

    def keep(self, table: ArrayLike) -> None:
        self.table = torch.tensor(np.asarray(table), dtype=torch.float32, device=self.table.device)

    def kept(self) -> np.ndarray:
        return self.table.cpu().numpy()


def _resize(module: Fitted, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
    module.table = torch.empty_like(state.get(f"{prefix}table", module.table), device=module.table.device)


class LinearSvm(Fitted):
    def fit(self, features: np.ndarray, labels: ArrayLike) -> np.ndarray:
        """On standardised features, with C by cross-validation. Gives each row's score when it was left out."""
        select, spread = research("sklearn.model_selection"), features.std(0) + 1e-6
        standard = (features - features.mean(0)) / spread
        svm = research("sklearn.svm").LinearSVC(class_weight="balanced", dual=False, tol=1e-3)
        search = select.GridSearchCV(svm, {"C": [1e-4, 1e-3, 1e-2, 1e-1]}, scoring="roc_auc", cv=3)
        best = search.fit(standard, labels).best_estimator_
        weights = best.coef_[0] / spread
        self.keep([*weights, best.intercept_[0] - weights @ features.mean(0)])
        return select.cross_val_predict(best, standard, labels, cv=3, method="decision_function")

    def forward(self, features: np.ndarray) -> np.ndarray:
        return features @ self.kept()[:-1] + self.kept()[-1]


class Trees(Fitted):
    """A sum of decision trees. Rows are nodes: left, right, feature, threshold, value, and whether it is a root."""

    def fit_one(self, features: np.ndarray, labels: ArrayLike, **options: Any) -> None:
        """Scores are the log odds in a leaf."""
        tree = research("sklearn.tree").DecisionTreeClassifier(random_state=0, **options).fit(features, labels).tree_
        counts = tree.value[:, 0] * tree.n_node_samples[:, None] + 0.5
        self._keep_trees([(tree, np.log(counts[:, 1] / counts[:, 0]))])

    def fit_gradient_boosting(self, features: np.ndarray, labels: ArrayLike, **options: Any) -> None:
        boosted = research("sklearn.ensemble").GradientBoostingClassifier(random_state=0, init="zero", **options)
        trees = [each.tree_ for each in boosted.fit(features, labels).estimators_[:, 0]]
        self._keep_trees([(tree, boosted.learning_rate * tree.value[:, 0, 0]) for tree in trees])

    def fit_adaboost(self, features: np.ndarray, labels: ArrayLike, **options: Any) -> None:
        boosted = research("sklearn.ensemble").AdaBoostClassifier(random_state=0, **options).fit(features, labels)
        votes = zip(boosted.estimators_, boosted.estimator_weights_, strict=False)
        self._keep_trees([(each.tree_, say * (2 * each.tree_.value[:, 0].argmax(1) - 1)) for each, say in votes])

    def forward(self, features: np.ndarray) -> np.ndarray:
        left, right, feature, threshold, value, root = self.kept().T
        at, rows = np.tile(np.flatnonzero(root), (len(features), 1)), np.arange(len(features))[:, None]
        while (inner := left[at] >= 0).any():
            below = features.astype(np.float32)[rows, feature[at].astype(int).clip(0)] <= threshold[at]
            at = np.where(inner, np.where(below, left[at], right[at]), at).astype(int)
        return value[at].sum(1)

    def _keep_trees(self, trees: list[tuple[Any, np.ndarray]]) -> None:
        tables, first = [], 0
        for tree, values in trees:
            children = [np.where(side < 0, -1, side + first) for side in (tree.children_left, tree.children_right)]
            tables.append(
                np.column_stack([*children, tree.feature, tree.threshold, values, np.arange(len(values)) == 0])
            )
            first += len(values)
        self.keep(np.concatenate(tables))
