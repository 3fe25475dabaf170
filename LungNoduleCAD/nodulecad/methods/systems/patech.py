"""[82] PAtech, first in LUNA16: a feature pyramid with focal loss, then two classifiers."""

import copy
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nodulecad.methods.parts.anchors import AnchorSweep, anchor_grid, per_anchor
from nodulecad.methods.parts.judge import Judge, fused
from nodulecad.methods.parts.layers import UNet, conv, convs, dense, middle, predictor, residuals, stages
from nodulecad.methods.parts.looks import Box
from nodulecad.methods.parts.spots import Spot, scored
from nodulecad.methods.tasks.detection import Detector
from nodulecad.methods.trainer import Trainer

_LEVELS = {8: (20, 30), 4: (8, 13), 2: (5,)}  # by cell size in mm, coarsest first: the anchors' sizes


class Pyramid(AnchorSweep):
    """Each level of a U-Net predicts on its own, for nodules of its own size."""

    def __init__(self, window: int, widths: tuple[int, int, int], depth: int) -> None:
        anchors = [anchor_grid((window,) * 3, cell, sizes) for cell, sizes in _LEVELS.items()]
        super().__init__(window, torch.cat(anchors), focal=True)
        stem = nn.Sequential(conv(1, widths[0], stride=2), residuals(widths[0], widths[0], depth))
        self.unet = UNet(stem, widths, partial(residuals, count=depth))
        sizes = zip(widths[::-1], _LEVELS.values(), strict=True)
        self.heads = nn.ModuleList(predictor(width, 5 * len(each), every=5) for width, each in sizes)

    def predict(self, x: Tensor, place: Tensor) -> Tensor:
        levels = zip(self.heads, self.unet.levels(x), strict=True)
        return torch.cat([per_anchor(head(level)) for head, level in levels], 1)


class Middles(nn.Module):
    """The middle of each level of a U-Net, for a classifier."""

    def __init__(self, unet: UNet) -> None:
        super().__init__()
        self.unet = unet

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat(
            [middle(level, [2 + level.shape[-1] % 2] * 3).mean((2, 3, 4)) for level in self.unet.levels(x)], 1
        )


def focal_loss(out: Tensor, truth: Tensor) -> Tensor:
    wrong = out[:, 0] * (1 - 2 * truth[:, 0])
    return (wrong.sigmoid() ** 2 * F.softplus(wrong)).mean()


class PAtech(Detector):
    """LUNA16's first: feature pyramid with focal loss, then a CNN and a U-Net classifier"""

    name = "patech"
    reference = 82
    published = "CPM 0.951"
    differs = "What lies outside the lungs is not blanked. The two classifiers count equally."
    first: Pyramid

    def build(self) -> None:
        self.first = Pyramid(*self.sized((128, (32, 64, 128), 3), (32, (16, 32, 48), 1)))
        three = stages(self.sized((1, 32, 64, 128), (1, 8, 24, 48)), lambda a, b: convs(a, b, b), dropout=0.05)
        net = nn.Sequential(three, nn.AdaptiveAvgPool3d(2), dense(*self.sized((512, 256), (64, 64)), 1, dropout=0.2))
        large, small = self.sized(((36, 48, 48), (20, 36, 36)), ((18, 24, 24), (12, 18, 18)))
        mm = self.sized((1, 0.7, 0.7), (1.5, 1.2, 1.2))
        self.wide, self.cnn = Judge(Box(large, mm), net), Judge(Box(small, mm), net)
        self.tuned = Middles(copy.deepcopy(self.first.unet))
        self.unet = Judge(Box(self.sized(32, 24)), nn.Sequential(self.tuned, dense(64, 1)), focal_loss)

    def learn(self, trainer: Trainer) -> None:
        self.first.learn(trainer)
        nodules, false = trainer.cases.nodules, self.first.settle(trainer)
        self.wide.learn(trainer, nodules, false, share=0.6)
        self.cnn.learn(trainer, nodules, false, share=0.4, rate=5e-4)  # the same net, fine-tuned on smaller patches
        self.tuned.unet.load_state_dict(self.first.unet.state_dict())
        self.unet.learn(trainer, nodules, false)

    def judge(self, spots: list[Spot]) -> list[Spot]:
        return scored(spots, fused([self.cnn.logits(spots), self.unet.logits(spots)]))
