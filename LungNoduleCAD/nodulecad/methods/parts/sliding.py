"""A net that learnt from patches, run at every place in the lungs."""

from dataclasses import replace

import numpy as np
from torch import Tensor, nn
from torch.nn import functional as F

from nodulecad.candidates.volume import SearchVolume
from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.looks import unscaled
from nodulecad.methods.parts.sweep import MapSweep, Triple

_CORE = 32
_AIR_HU = -760


class SlidingWindow(MapSweep):
    """Runs the net afresh on a window every `stride` mm. The judge must look at a `window` of 1 mm voxels."""

    def __init__(self, judge: Judge, window: Triple, stride: Triple) -> None:
        super().__init__(window, stride)
        self.judge = judge

    def tiling(self, volume: SearchVolume) -> tuple[np.ndarray, np.ndarray]:
        """Leaves out windows with only air in their middle, which are most."""
        tissue = volume.region & (volume.halved().block.voxels[*map(slice, volume.region.shape)] > _AIR_HU)
        return super().tiling(replace(volume, region=tissue) if tissue.any() else volume)

    def forward(self, x: Tensor, place: Tensor) -> Tensor:
        return self.judge(unscaled(x), place)[:, :1, None, None]


class FullyConvolutional(MapSweep):
    """What a sliding window would give every 2 mm, in one pass. The net is unpadded, and sees `field` mm.

    Only its first pooling keeps its stride. Each later one leaves its to the layers after it, as their dilation.
    """

    def __init__(self, judge: Judge, field: Triple) -> None:
        depth, height, width = (np.add(field, _CORE) - 2).tolist()
        super().__init__((depth, height, width), (_CORE,) * 3)
        self.judge = judge

    def forward(self, x: Tensor, place: Tensor) -> Tensor:
        pooled, dilation = False, 1
        for layer in self.judge.net.modules():
            if isinstance(layer, nn.Conv3d):
                x = F.conv3d(x, layer.weight, layer.bias, dilation=dilation)
            elif isinstance(layer, nn.MaxPool3d):
                x = F.max_pool3d(x, 2, 1 if pooled else 2, dilation=dilation)
                pooled, dilation = True, dilation * (2 if pooled else 1)
            elif not isinstance(layer, nn.Sequential):
                x = layer(x)
        return x[:, 0]
