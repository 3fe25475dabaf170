"""[74] Zhang et al., NODULe: LoG candidates, then a densely dilated net that also gives the diameter."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from nodulecad.methods.parts.finder import LogFinder
from nodulecad.methods.parts.judge import Judge, cross_entropy
from nodulecad.methods.parts.layers import conv, dense
from nodulecad.methods.parts.looks import Box
from nodulecad.methods.parts.spots import Spot
from nodulecad.methods.tasks.detection import Detector
from nodulecad.methods.trainer import Trainer

_GROWTH = 16
_UNIT_MM = 10


class DenselyDilated(nn.Module):
    """Three dilated convolutions, each of which sees the input and all those before it."""

    def __init__(self, inputs: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Dropout(dropout), conv(inputs + n * _GROWTH, _GROWTH, dilation=2)) for n in range(3)
        )

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = torch.cat([x, layer(x)], 1)
        return x


def with_diameter(out: Tensor, truth: Tensor) -> Tensor:
    missized = (out[:, 1] - truth[:, 4] / _UNIT_MM) ** 2 * truth[:, 0]
    return cross_entropy(out, truth) + 0.3 * missized.sum() / truth[:, 0].sum()


class Nodule(Detector):
    """NODULe: LoG candidates, and a densely dilated net with diameter"""

    name = "nodule-dilated"
    reference = 74
    published = "CPM 0.947"
    differs = "LoG is 3D, at 8 scales. At the reduced size, 1 positive to 3 negatives, not 10, and no dropout."

    def build(self) -> None:
        w, dropout = self.sized((32, 0.5), (16, 0.0))
        self.first = LogFinder()
        layers = [conv(1, w // 2), nn.AvgPool3d(2), conv(w // 2, w), nn.MaxPool3d(2)]
        for inputs in w, 2 * w:
            layers += [DenselyDilated(inputs, dropout), conv(inputs + 3 * _GROWTH, 2 * w), nn.MaxPool3d(2)]
        self.net = Judge(Box(32), nn.Sequential(*layers, conv(2 * w, 32, 2, padding=0), dense(2)), with_diameter)

    def learn(self, trainer: Trainer) -> None:
        false = self.first.settle(trainer)
        negatives = false + trainer.cases.anywhere(len(false) // 10 + 1, trainer.rng)
        self.net.learn(trainer, trainer.cases.nodules, negatives, positive_share=self.sized(1 / 11, 1 / 4))

    def judge(self, spots: list[Spot]) -> list[Spot]:
        rows = zip(spots, self.net.outputs(spots), strict=True)
        return [replace(spot, score=logit, diameter=max(3, _UNIT_MM * size)) for spot, (logit, size) in rows]
