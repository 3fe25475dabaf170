"""[69] Zhu et al., DeepLung: gradient boosting on a 3D dual-path net's features, the nodule's size and its voxels."""

import numpy as np
import torch
from torch import Tensor, nn

from nodulecad.methods.parts.features import MeanPool, WithFeatures
from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.layers import conv, dual_paths
from nodulecad.methods.parts.looks import Box
from nodulecad.methods.parts.outlined import Outlined
from nodulecad.methods.tasks.rating import BoostedRating

_GROWTH, _HOLE = 8, 4


class Holes(nn.Module):
    """In training, sets random cubes of 4 voxels to zero."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        kept = torch.rand(*x.shape[:2], *(n // _HOLE for n in x.shape[2:]), device=x.device) > 0.02
        return x * nn.functional.interpolate(kept.float(), scale_factor=_HOLE)


class DualPathBoosting(BoostedRating):
    """DeepLung's rater: boosting on dual-path features, size and raw voxels"""

    name = "dual-path-boosting"
    reference = 69
    published = "accuracy 0.904"
    differs = "At the reduced size, 4 dual-path blocks for 30, and a strided first layer."

    def build(self) -> None:
        width = self.sized(64, 16)
        layers = nn.Sequential(Holes(), conv(1, width, stride=self.sized(1, 2)))
        sections = self.sized(((64, 3), (128, 4), (256, 20), (512, 3)), ((32, 2), (48, 2)))
        for number, (shared, count) in enumerate(sections):
            pooling = nn.MaxPool3d(2) if number or self.size == "reduced" else nn.Identity()
            layers.extend([pooling, dual_paths(width, width := shared + count * _GROWTH, count, _GROWTH)])
        self.judge = Judge(Box(32), WithFeatures(layers.append(MeanPool()), width))

    def features(self, nodules: list[Outlined]) -> np.ndarray:
        voxels = [Box(16)(nodule).numpy().ravel() for nodule in nodules]
        return np.column_stack([super().features(nodules), [nodule.diameter for nodule in nodules], voxels])
