"""Methods that say whether a nodule is benign or malignant, as LIDC-IDRI's radiologists rated it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
from torch import nn

from nodulecad.candidates import Candidate
from nodulecad.ct import Scan
from nodulecad.describe import Describer
from nodulecad.errors import InputError
from nodulecad.evaluation.metrics import auc, by_patient, classification
from nodulecad.methods.base import Method, Score
from nodulecad.methods.parts.fitted import Trees
from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.outlined import Outlined, outlined
from nodulecad.methods.parts.unsupervised import pretrain
from nodulecad.methods.trainer import Trainer
from nodulecad.progress import Progress
from nodulecad.reading import Nodule
from nodulecad.settings import MethodSize
from nodulecad.training.calibrate import fit_logistic
from nodulecad.training.pack import Volume


def rated(volumes: Sequence[Volume], which: str = "training") -> list[Outlined]:
    """The nodules whose readers' mean malignancy is not 3."""
    nodules = [nodule for nodule in outlined(volumes) if nodule.ratings.get("malignancy", 3) != 3]
    malignant = sum(nodule.malignant for nodule in nodules)
    if not 0 < malignant < len(nodules):
        raise InputError(
            f"Of the {which} nodules, {malignant} are rated malignant and {len(nodules) - malignant} benign. "
            "Both kinds are needed: prepare more of LIDC-IDRI."
        )
    return nodules


def labels(nodules: Sequence[Outlined]) -> np.ndarray:
    return np.array([nodule.malignant for nodule in nodules])


def by_label(nodules: Sequence[Outlined]) -> tuple[list[Outlined], list[Outlined]]:
    """The malignant, and the benign."""
    return [each for each in nodules if each.malignant], [each for each in nodules if not each.malignant]


class Rating(Method):
    """In `detect` and `characterize`, it gives each nodule's suspicion."""

    task = "benign or malignant"
    slot = "rater"

    def instances(self, nodule: Outlined) -> list[Outlined]:
        """What is scored of a nodule, such as its slices: as many for one as for another."""
        return [nodule]

    def scores(self, instances: list[Outlined]) -> np.ndarray:
        """Higher is more like cancer."""
        raise NotImplementedError

    def vote(self, scores: np.ndarray) -> np.ndarray:
        """From a row of its instances' scores to a nodule's."""
        return scores.mean(1)

    def rate(self, nodules: Sequence[Outlined]) -> np.ndarray:
        scores = self.scores([each for nodule in nodules for each in self.instances(nodule)])
        return self.vote(np.reshape(scores, (len(nodules), -1)).astype(float))

    def examples(self, trainer: Trainer) -> list[Outlined]:
        """Every instance of the training nodules."""
        return [each for nodule in rated(trainer.cases.volumes) for each in self.instances(nodule)]

    def validate(self, volumes: list[Volume], progress: Progress) -> Score:
        progress(0, "Rating the held-out nodules")
        nodules = rated(volumes, "held-out")
        scores, truth = self.rate(nodules), labels(nodules)
        self.logistic.copy_(fit_logistic(scores, truth))
        estimate = by_patient(lambda rows: auc(truth[rows], scores[rows]), [each.patient_id for each in nodules])
        return Score("AUC", estimate, f"{len(nodules)} nodules", self.remark(nodules, scores))

    def remark(self, nodules: list[Outlined], scores: np.ndarray) -> str:
        return f"accuracy {classification(labels(nodules), self.probability(scores) > 0.5).accuracy:.3f}"

    def describer(self, usual: Describer) -> Describer:
        def describe(scan: Scan, candidate: Candidate) -> Nodule:
            nodule = usual(scan, candidate)
            suspicion = float(self.probability(self.rate([Outlined.measured(scan, nodule.measurements)]))[0])
            return replace(nodule, ratings=nodule.ratings and replace(nodule.ratings, suspicion=suspicion))

        return describe


class NetRating(Rating):
    """`build` sets `judge`, a net that learns from the labels."""

    judge: Judge
    jitter: ClassVar[tuple[float, float, float]] = (0.4, 0.7, 0.7)
    learning_rate = 3e-3

    def learn(self, trainer: Trainer) -> None:
        self.teach(trainer, self.examples(trainer))

    def teach(self, trainer: Trainer, examples: list[Outlined]) -> None:
        self.judge.learn(trainer, *by_label(examples), jitter=self.jitter, rate=self.learning_rate)

    def scores(self, instances: list[Outlined]) -> np.ndarray:
        return self.judge.logits(instances)


class StackRating(NetRating):
    """Its net is a `stack` of layers that first learn without labels, one at a time, and a last layer."""

    learning_rate = 1e-3

    def teach(self, trainer: Trainer, examples: list[Outlined]) -> None:
        assert isinstance(self.judge.net, nn.Sequential)
        pretrain(trainer, self.judge.net, self.judge.look, examples)
        super().teach(trainer, examples)


class BoostedRating(NetRating):
    """Its net, a `WithFeatures`, learns from the labels, and gradient boosting then learns from its features."""

    jitter = (1.0, 1.0, 1.0)

    def __init__(self, size: MethodSize = "reduced") -> None:
        super().__init__(size)
        self.trees = Trees()

    def features(self, nodules: list[Outlined]) -> np.ndarray:
        return self.judge.outputs(nodules)[:, 1:]

    def teach(self, trainer: Trainer, examples: list[Outlined]) -> None:
        super().teach(trainer, examples)
        options = {"n_estimators": 150, "learning_rate": 0.05, "subsample": 0.7, "max_features": 0.1}
        self.trees.fit_gradient_boosting(self.features(examples), labels(examples), **options)

    def scores(self, instances: list[Outlined]) -> np.ndarray:
        return self.trees(self.features(instances))
