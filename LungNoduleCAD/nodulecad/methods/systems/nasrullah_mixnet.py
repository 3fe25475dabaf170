"""[100] Nasrullah et al.: gradient boosting on the features of a 3D mixed link net."""

import torch
from torch import Tensor, nn

from nodulecad.methods.parts.features import MeanPool, WithFeatures
from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.layers import conv
from nodulecad.methods.parts.looks import Box
from nodulecad.methods.tasks.rating import BoostedRating


class MixedLink(nn.Module):
    """Adds to the newest `growth` channels and appends as many. A dual path always adds to the same first ones."""

    def __init__(self, inputs: int, growth: int) -> None:
        super().__init__()
        self.growth = growth
        self.inner, self.outer = (
            nn.Sequential(conv(inputs, 4 * growth, 1), conv(4 * growth, growth, act=nn.Identity)) for _ in range(2)
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x[:, : -self.growth], x[:, -self.growth :] + self.inner(x), self.outer(x)], 1).relu()


class MixNetBoosting(BoostedRating):
    """Boosting on the features of a 3D MixNet"""

    name = "mixnet-boosting"
    reference = 100
    published = "accuracy 0.888"
    differs = "At the reduced size, 4 mixed link blocks for 30, and a strided first layer."

    def build(self) -> None:
        width, growth, sections = self.sized((64, 16, (3, 4, 20, 3)), (16, 8, (2, 2)))
        layers = nn.Sequential(conv(1, width, stride=self.sized(1, 2)))
        for number, count in enumerate(sections):
            pooling = nn.MaxPool3d(2) if number or self.size == "reduced" else nn.Identity()
            layers.extend([pooling, *(MixedLink(width + n * growth, growth) for n in range(count))])
            width += count * growth
        self.judge = Judge(Box(32), WithFeatures(layers.append(MeanPool()), width))
