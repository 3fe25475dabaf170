"""[69] Zhu et al., DeepLung: a 3D Faster R-CNN of dual-path blocks, shaped like a U-Net."""

from functools import partial

from torch import nn

from nodulecad.methods.parts.anchors import UNetProposals
from nodulecad.methods.parts.layers import UNet, conv, convs, dual_paths
from nodulecad.methods.tasks.detection import OneStage


class DeepLung(OneStage):
    """DeepLung's dual-path detector, with no second stage"""

    name = "deeplung"
    reference = 69
    published = "CPM 0.842"
    differs = "At the reduced size, 8 dual-path blocks for 26, and a strided first layer."

    def build(self) -> None:
        block = partial(dual_paths, count=self.sized(4, 2))
        widths = self.sized((72, 96, 120), (64, 80))
        first = self.sized(nn.Sequential(convs(1, 24, 24), nn.MaxPool3d(2)), conv(1, 24, stride=2))
        stem = nn.Sequential(
            first, block(24, self.sized(56, 32)), nn.MaxPool3d(2), block(self.sized(56, 32), widths[0])
        )
        self.first = UNetProposals(self.sized(96, 32), UNet(stem, widths, block), widths[0], sizes=(5, 10, 20))
