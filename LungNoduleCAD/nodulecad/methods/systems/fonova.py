"""[82] FONOVACAD, third in LUNA16: a U-Net that proposes, then an ensemble of three classifiers."""

from functools import partial

import numpy as np
from torch import nn

from nodulecad.methods.parts.anchors import UNetProposals
from nodulecad.methods.parts.judge import Judge, fused
from nodulecad.methods.parts.layers import UNet, conv, convs, dense, residuals, stages
from nodulecad.methods.parts.looks import Box
from nodulecad.methods.parts.spots import Spot, scored
from nodulecad.methods.tasks.detection import Detector
from nodulecad.methods.trainer import Trainer


class Fonova(Detector):
    """LUNA16's third: U-Net, then a CNN, a wide residual net and a cascade"""

    name = "fonova"
    reference = 82
    published = "CPM 0.947"
    differs = "At the reduced size, the cascade has three stages, not five, and the residual net 7 layers, not 18."
    first: UNetProposals

    def build(self) -> None:
        w = self.sized(32, 16)
        stem = nn.Sequential(conv(1, w, stride=2), convs(w, w, w), nn.MaxPool3d(2), convs(w, 2 * w, 2 * w))
        unet = UNet(stem, self.sized((2 * w, 4 * w, 8 * w), (2 * w, 4 * w)), lambda a, b: convs(a, b, b))
        self.first = UNetProposals(self.sized(128, 32), unet, 2 * w, sizes=[9])
        self.look = self.sized(Box((24, 36, 36), (1, 0.56, 0.56)), Box(20, 1.1))
        wide = stages((w, w, 2 * w, 4 * w), partial(residuals, count=self.sized(3, 1), dropout=0.1))
        self.cnn = self._cnn()
        self.wide = Judge(self.look, nn.Sequential(conv(1, w, stride=self.sized(1, 2)), wide, dense(1)))
        self.cascade = [self._cnn() for _ in range(self.sized(5, 3))]
        self.parts = nn.ModuleList(self.cascade)

    def _cnn(self) -> Judge:
        widths, dropout = self.sized(((1, 32, 64, 128), 0.5), ((1, 8, 24, 48), 0.1))
        three = stages(widths, lambda a, b: convs(a, b, b, act=nn.LeakyReLU), dropout=dropout)
        return Judge(self.look, nn.Sequential(three, dense(1)))

    def learn(self, trainer: Trainer) -> None:
        self.first.learn(trainer)
        nodules, false = trainer.cases.nodules, self.first.settle(trainer)
        for net in self.cnn, self.wide:
            net.learn(trainer, nodules, false)
        for stage in self.cascade:
            stage.learn(trainer, nodules, false, share=1 / len(self.cascade))
            false = [false[row] for row in np.argsort(-stage.logits(false))[: (len(false) + 1) // 2]]

    def judge(self, spots: list[Spot]) -> list[Spot]:
        cascade = np.mean([stage.logits(spots) for stage in self.cascade], axis=0)
        opinions = [[spot.score for spot in spots], self.cnn.logits(spots), self.wide.logits(spots), cascade]
        return scored(spots, fused(np.array(opinions), weights=(0.4, 0.2, 0.2, 0.2)))
