"""[64] Dou et al.: a screen trained with online sample filtering, then a residual net with a hybrid loss."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nodulecad.methods.parts.judge import Judge, cross_entropy
from nodulecad.methods.parts.layers import conv, dense, residuals
from nodulecad.methods.parts.looks import Box
from nodulecad.methods.parts.sliding import FullyConvolutional
from nodulecad.methods.parts.spots import Spot
from nodulecad.methods.tasks.detection import Detector
from nodulecad.methods.trainer import Trainer

_FIELD = (16, 22, 22)
_PATCH = (24, 32, 32)


def filtered_loss(out: Tensor, truth: Tensor) -> Tensor:
    """The harder half of a batch, and a random half of the rest."""
    losses = F.binary_cross_entropy_with_logits(out[:, 0], truth[:, 0], reduction="none").sort(descending=True).values
    hard, easy = losses.tensor_split(2)
    return torch.cat([hard, easy[torch.rand_like(easy).argsort()[: len(easy) // 2]]]).mean()


def hybrid_loss(out: Tensor, truth: Tensor) -> Tensor:
    """Is it a nodule; and if so, where and how large, as shares of the patch."""
    shifts = [2 * truth[:, axis] / side for axis, side in enumerate(_PATCH, 1)]
    target = torch.stack([*shifts, (truth[:, 4] / math.hypot(*_PATCH)).log()], 1)
    misplaced = F.smooth_l1_loss(out[:, 1:], target, reduction="none", beta=0.1).sum(1)
    return cross_entropy(out, truth) + 0.5 * (misplaced * truth[:, 0]).sum() / truth[:, 0].sum()


class HybridLoss(Detector):
    """Screen with online sample filtering, then a hybrid-loss residual net"""

    name = "hybrid-loss"
    reference = 64
    published = "CPM 0.839"
    differs = "Its patches span about the paper's millimetres, in 1 mm voxels."
    first: FullyConvolutional

    def build(self) -> None:
        w = self.sized(64, 24)
        last = conv(w, 2 * w, (3, 5, 5), padding=0), nn.Conv3d(2 * w, 1, 1)
        screen = Judge(Box(_FIELD), nn.Sequential(self._first_three(w), *last), filtered_loss)
        self.first = FullyConvolutional(screen, _FIELD)
        deeper = residuals(w, w, 1), nn.MaxPool3d(2), residuals(w, 2 * w, self.sized(3, 1))
        self.second = Judge(Box(_PATCH), nn.Sequential(self._first_three(w), *deeper, dense(64, 5)), hybrid_loss)

    def _first_three(self, w: int) -> nn.Sequential:
        first = conv(1, w // 2, (3, 5, 5), padding=0), nn.MaxPool3d(2)
        return nn.Sequential(*first, conv(w // 2, w, padding=0), conv(w, w, padding=0))

    def learn(self, trainer: Trainer) -> None:
        screen, nodules = self.first.judge, trainer.cases.nodules
        screen.learn(trainer, nodules, trainer.cases.anywhere(50_000, trainer.rng), positive_share=0.3)
        self.second.net.get_submodule("0").load_state_dict(screen.net.get_submodule("0").state_dict())
        self.second.learn(trainer, nodules, self.first.settle(trainer, a_scan=400), jitter=1.5)

    def judge(self, spots: list[Spot]) -> list[Spot]:
        out = self.second.outputs(spots)
        shifts, diameters = (
            out[:, 1:4].clip(-0.2, 0.2) * _PATCH / 2,
            np.exp(out[:, 4].clip(-3, 0)) * math.hypot(*_PATCH),
        )
        return [
            replace(spot.moved(shift), diameter=diameter, score=logit)
            for spot, shift, diameter, logit in zip(spots, shifts, diameters, out[:, 0], strict=True)
        ]
