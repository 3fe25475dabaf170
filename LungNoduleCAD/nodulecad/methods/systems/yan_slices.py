"""[54] Yan et al.: one CNN given five slices in three ways: one at a time, as channels, and as a volume."""

from itertools import pairwise

import numpy as np
from scipy.special import expit
from torch import nn

from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.layers import conv, dense
from nodulecad.methods.parts.looks import Box
from nodulecad.methods.parts.outlined import Outlined
from nodulecad.methods.tasks.rating import NetRating

_SLICES, _APART_MM = 5, 1.5
_KERNELS = 5, 5, 4, 4


class FiveSlices(NetRating):
    reference = 54
    differs = "Slices are 1.5 mm apart in every scan."

    def _look(self, slices: int) -> Box:
        pixels, mm = self.sized((64, 0.7), (32, 1.1))
        return Box((slices, pixels, pixels), (_APART_MM, mm, mm))

    def _layers(self, inputs: int) -> list[tuple[tuple[int, int], int]]:
        return list(zip(pairwise((inputs, *self.sized((20, 40, 80, 80), (10, 20, 40, 40)))), _KERNELS, strict=True))

    def _flat(self, slices: int) -> Judge:
        layers = (nn.Sequential(conv(*widths, k, dims=2), nn.MaxPool2d(2)) for widths, k in self._layers(slices))
        head = dense(64), nn.BatchNorm1d(64), nn.ReLU(), nn.Dropout(0.5), nn.Linear(64, 1)
        return Judge(self._look(slices), nn.Sequential(nn.Flatten(1, 2), *layers, *head))


class SliceVotes(FiveSlices):
    """2D CNN on each of five slices, which then vote"""

    name = "slice-votes"
    published = "AUC 0.926"
    differs = f"{FiveSlices.differs} Nodules with equal votes are ranked by their mean probability."

    def build(self) -> None:
        self.judge = self._flat(1)

    def instances(self, nodule: Outlined) -> list[Outlined]:
        return [nodule.moved([_APART_MM * (n - _SLICES // 2), 0, 0]) for n in range(_SLICES)]

    def vote(self, scores: np.ndarray) -> np.ndarray:
        return (scores > 0).sum(1) + expit(scores).mean(1) - (_SLICES + 1) / 2


class SliceChannels(FiveSlices):
    """2D CNN with five slices as its channels"""

    name = "slice-channels"
    published = "AUC 0.937"

    def build(self) -> None:
        self.judge = self._flat(_SLICES)


class SliceVolume(FiveSlices):
    """3D CNN on five slices, with kernels two slices deep"""

    name = "slice-volume"
    published = "AUC 0.947"

    def build(self) -> None:
        layers = (
            nn.Sequential(conv(*widths, (2, k, k), padding=(0, k // 2, k // 2)), nn.MaxPool3d((1, 2, 2)))
            for widths, k in self._layers(1)
        )
        self.judge = Judge(self._look(_SLICES), nn.Sequential(*layers, dense(64, 1, dropout=0.5)))
