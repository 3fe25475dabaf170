"""[92] MSAE: stacked sparse autoencoders learn filters at three scales, whose responses go to a linear SVM."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nodulecad.methods.parts.fitted import LinearSvm
from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.layers import Branches
from nodulecad.methods.parts.looks import Planes, level_turn
from nodulecad.methods.parts.outlined import Outlined
from nodulecad.methods.parts.unsupervised import Autoencoder, pretrain
from nodulecad.methods.tasks.rating import Rating, labels
from nodulecad.methods.trainer import Trainer

SCALES = 5, 10, 13
_FILTERS, _SPARSITY, _TURNS = 16, 0.1, 4


class Windows(nn.Module):
    """Every square of `side` pixels as a row, so that a layer on the rows is a convolution."""

    def __init__(self, side: int, stride: int) -> None:
        super().__init__()
        self.side, self.stride = side, stride

    def forward(self, x: Tensor) -> Tensor:
        return x[:, 0].unfold(1, self.side, self.stride).unfold(2, self.side, self.stride).flatten(3)


class Pooled(nn.Module):
    """Each filter's mean response in the ninths of the patch."""

    def forward(self, x: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(torch.movedim(x, 3, 1).float().contiguous(), 3).flatten(1)


class SparseAutoencoders(Rating):
    """Sparse autoencoders at three scales, and a linear SVM"""

    name = "sparse-autoencoder-svm"
    reference = 92
    published = "accuracy 0.96"
    differs = "The paper sets ratings of 5 against 1 and calls the rest uncertain, which is an easier task."

    def build(self) -> None:
        self.scales = [self._filters(side) for side in SCALES]
        self.features, self.svm = Judge(Planes(1, 32, 32), Branches(self.scales)), LinearSvm()

    def _filters(self, side: int) -> nn.Sequential:
        hidden, stride = self.sized((64, 1), (32, 2))
        layers = (Autoencoder(*widths, sparsity=_SPARSITY) for widths in ((side**2, hidden), (hidden, _FILTERS)))
        return nn.Sequential(Windows(side, stride), *layers, Pooled())

    def instances(self, nodule: Outlined) -> list[Outlined]:
        return [nodule.widest()]

    def learn(self, trainer: Trainer) -> None:
        slices = self.examples(trainer)
        for filters in self.scales:
            pretrain(trainer, filters, self.features.look, slices, share=2 / 3, rate=1e-2)
        # A nodule's turns lie side by side, so that cross-validation keeps them together.
        turned = np.stack([self.features.outputs(slices, level_turn(trainer.rng)) for _ in range(_TURNS)], axis=1)
        self.svm.fit(np.concatenate(turned), labels(slices).repeat(_TURNS))

    def scores(self, instances: list[Outlined]) -> np.ndarray:
        return self.svm(self.features.outputs(instances))
