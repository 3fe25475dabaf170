"""A small 3D U-Net that scores every cell of 2 x 2 x 2 voxels as a nodule's centre."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nodulecad.nets.blocks import Box, Residual, channels_last, conv, conv_in, cropped, grown, window

CELL = 2
SMALLEST_MM = {1: 0, 2: 24, 4: 48}  # by voxel size in mm: the lesions that are looked at so coarsely


class CentreNet(nn.Module):
    """Outputs per cell: logit, offset to the centre (z, y, x) and log diameter, in voxels.

    The receptive field stays under 50 voxels, so the net cannot see the edge of a 50 mm
    training cube from its centre, and scores a nodule alike in a cube and in a whole scan.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.stem = conv(1, width, 4, 2)
        self.near = Residual(width)
        self.far = nn.Sequential(
            conv(width, 2 * width, 2, 2),
            Residual(2 * width),
            conv(2 * width, 2 * width),
            nn.ConvTranspose3d(2 * width, width, 2, 2),
        )
        self.head = nn.Sequential(conv(width, width), nn.Conv3d(width, 5, 1))
        self.head.get_parameter("1.bias").data[:] = torch.tensor([-6.0, 0, 0, 0, 2])

    def forward(self, hu: Tensor, cells: Box | None = None) -> Tensor:
        """With `cells`, the outputs there alone: the same values, for less work."""
        near = self.near(self.stem(channels_last(window(hu, -1024, 600, -500), self)))
        if cells is None:
            return self.head(self.far(near).add_(near))
        around = grown(cells, near.shape[2:])
        features = conv_in(self.head[0], self._far_in(near, around) + near[..., *around], around, cells)
        # On one thread, torch's 1 x 1 x 1 convolution is several times slower than the same product.
        weight, bias = self.head[1].parameters()
        return F.linear(features.movedim(1, -1), weight.flatten(1), bias).movedim(-1, 1)

    def _far_in(self, near: Tensor, cells: Box) -> Tensor:
        """`self.far(near)` in a box. Each layer fills only what the next one reads."""
        down, residual, last, up = self.far
        first, second = residual.get_submodule("body").children()
        coarse = down(near)
        inner = tuple(slice(s.start // 2, (s.stop + 1) // 2) for s in cells)
        middle = grown(inner, coarse.shape[2:])
        outer = grown(middle, coarse.shape[2:])
        x = conv_in(first, coarse[..., *(read := grown(outer, coarse.shape[2:]))], read, outer)
        x = conv_in(second, x, outer, middle).add_(coarse[..., *middle]).relu_()
        x = up(conv_in(last, x, middle, inner))
        return cropped(x, tuple(slice(2 * s.start, 2 * s.stop) for s in inner), cells)


def decode(outputs: Tensor, cells: Tensor) -> np.ndarray:
    """The net's five outputs at some cells, as rows of z, y, x, diameter (voxels) and logit."""
    outputs = outputs.float().cpu()
    return torch.column_stack([cells * CELL + 0.5 + outputs[1:4].T, outputs[4].exp(), outputs[0]]).numpy()


def step_for(diameter_mm: float) -> int:
    """The voxel size, in mm, at which a lesion is looked at."""
    return max(step for step, smallest in SMALLEST_MM.items() if diameter_mm >= smallest)
