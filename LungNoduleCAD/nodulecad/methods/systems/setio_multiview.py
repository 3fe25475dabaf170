"""[94] Setio et al.: a 2D stream for each of nine planes, and three ways to fuse them."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.layers import conv
from nodulecad.methods.parts.looks import UPRIGHT, Planes
from nodulecad.methods.parts.spots import Spot, scored
from nodulecad.methods.tasks.detection import Reducer
from nodulecad.methods.trainer import Trainer

_VIEWS = 9


class Streams(nn.Module):
    """Nine streams that share no weight, as the groups of one net. They are split among `members` classifiers.

    Gives the members' product rule, which is the sum of their logits, then each member's logit.
    """

    def __init__(self, members: int, pixels: int, widths: tuple[int, int, int]) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for a, b, kernel in zip((1, *widths), widths, (5, 3, 3), strict=False):
            layers += [conv(_VIEWS * a, _VIEWS * b, kernel, dims=2, groups=_VIEWS, padding=0), nn.MaxPool2d(2)]
            pixels = (pixels - kernel + 1) // 2
        fully_connected = conv(_VIEWS * widths[-1], _VIEWS * 16, pixels, dims=2, groups=_VIEWS, padding=0)
        self.streams = nn.Sequential(*layers, nn.Dropout(0.3), fully_connected)
        self.classifiers = nn.Conv2d(_VIEWS * 16, members, 1, groups=members)

    def forward(self, x: Tensor) -> Tensor:
        logits = self.classifiers(self.streams(x)).flatten(1)
        return torch.cat([logits.sum(1, keepdim=True), logits], 1)


def each_alone(out: Tensor, truth: Tensor) -> Tensor:
    """No member learns from another's answer."""
    return F.binary_cross_entropy_with_logits(out[:, 1:], truth[:, :1].expand_as(out[:, 1:]))


class MultiView(Reducer):
    reference = 94
    differs = "Candidates are LoG's. At the reduced size, 40 mm patches of 40 pixels, and two test scales for four."
    members: ClassVar[int]

    def build(self) -> None:
        look, widths = self.sized((Planes(_VIEWS, 64, 50), (24, 32, 48)), (Planes(_VIEWS, 40, 40), (16, 24, 32)))
        self.net = Judge(look, Streams(self.members, look.pixels, widths), each_alone)

    def learn(self, trainer: Trainer) -> None:
        self.net.learn(trainer, trainer.cases.nodules, self.first.settle(trainer))

    def judge(self, spots: list[Spot]) -> list[Spot]:
        scales = self.sized((0.8, 0.9, 1, 1.1), (0.9, 1))
        return scored(spots, self.net.logits(spots, [UPRIGHT * scale for scale in scales]) / self.members)


class CommitteeFusion(MultiView):
    """Nine views, each with its own classifier, joined by the product rule"""

    name = "multi-view-committee"
    published = "CPM 0.780"
    members = 9


class LateFusion(MultiView):
    """Nine views, whose features one classifier joins"""

    name = "multi-view-late"
    published = "CPM 0.827"
    members = 1


class MixedFusion(MultiView):
    """A committee of three late fusions of three views"""

    name = "multi-view-mixed"
    published = "CPM 0.824"
    members = 3
