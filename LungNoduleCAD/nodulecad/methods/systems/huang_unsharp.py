"""[89] Huang et al.: an unsharp mask, CNNs at three scales, and AdaBoost over them."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nodulecad.methods.parts.finder import LogFinder
from nodulecad.methods.parts.fitted import Trees
from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.layers import conv, dense, stages
from nodulecad.methods.parts.looks import Box
from nodulecad.methods.parts.spots import Spot, scored
from nodulecad.methods.tasks.detection import Detector
from nodulecad.methods.trainer import Trainer


class UnsharpMask(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return 2 * x - F.avg_pool3d(x, 3, 1, 1, count_include_pad=False)


class RtRelu(nn.Module):
    """A ReLU whose input is shifted at random in training."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x + 0.3 * torch.randn_like(x[:, :, :1, :1, :1]) if self.training else x)


class ThreeScales(Detector):
    """Unsharp mask, CNNs at three scales, fused by AdaBoost"""

    name = "unsharp-adaboost"
    reference = 89
    published = "CPM 0.876"
    differs = "Candidates are LoG's. AdaBoost learns from a fifth of the examples, which the CNNs do not see."

    def build(self) -> None:
        self.first, self.boost = LogFinder(), Trees()
        self.scales = [
            self._cnn(*box) for box in self.sized([(32, 0.5), (64, 0.5), (96, 0.5)], [(20, 0.8), (24, 4 / 3), (24, 2)])
        ]
        self.parts = nn.ModuleList(self.scales)

    def _cnn(self, side: int, mm: float) -> Judge:
        body = stages(self.sized((1, 32, 64, 128, 128), (1, 12, 32, 48)), lambda a, b: conv(a, b, act=RtRelu))
        return Judge(Box(side, mm), nn.Sequential(UnsharpMask(), body, dense(64, 1, dropout=0.3)))

    def learn(self, trainer: Trainer) -> None:
        nodules, false = trainer.cases.nodules, self.first.settle(trainer) + trainer.cases.anywhere(20, trainer.rng)
        for cnn in self.scales:
            cnn.learn(
                trainer, *([s for row, s in enumerate(spots) if row % 5 or not row] for spots in (nodules, false))
            )
        labels = np.arange(len(nodules[::5]) + len(false[::5])) < len(nodules[::5])
        self.boost.fit_adaboost(self._logits(nodules[::5] + false[::5]), labels, n_estimators=200, learning_rate=0.3)

    def judge(self, spots: list[Spot]) -> list[Spot]:
        logits = self._logits(spots)
        return scored(spots, self.boost(logits) + 0.01 * logits.mean(1))  # stumps tie; the nets break the ties

    def _logits(self, spots: list[Spot]) -> np.ndarray:
        return np.transpose([cnn.logits(spots) for cnn in self.scales])
