"""Layers that the nets share."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

type Box = tuple[slice, ...]  # z, y, x; each with a start and a stop


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    padding = (kernel - stride + 1) // 2
    return nn.Sequential(
        nn.Conv3d(inputs, outputs, kernel, stride, padding, bias=False), nn.BatchNorm3d(outputs), nn.ReLU(inplace=True)
    )


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(conv(width, width), conv(width, width)[:2])

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu_(self.body(x).add_(x))


def grown(box: Box, within: Sequence[int]) -> Box:
    """What a 3 x 3 x 3 convolution reads to fill a box."""
    return tuple(slice(max(s.start - 1, 0), min(s.stop + 1, size)) for s, size in zip(box, within, strict=True))


def cropped(x: Tensor, box: Box, part: Box) -> Tensor:
    """A part of `x`, which holds the values of `box`."""
    for axis, (inner, outer) in enumerate(zip(part, box, strict=True), -len(box)):
        x = x.narrow(axis, inner.start - outer.start, inner.stop - inner.start)
    return x


def conv_in(layers: Any, x: Tensor, box: Box, part: Box) -> Tensor:
    """A 3 x 3 x 3 `conv` block's output in `part` alone. `x` holds `box`, which is that part `grown`."""
    edges = [int(at) for p, b in zip(part, box, strict=True) for at in (p.stop == b.stop, p.start == b.start)][::-1]
    return layers[1:](F.conv3d(F.pad(x, edges) if any(edges) else x, layers[0].weight, layers[0].bias))


def window(hu: Tensor, low: int, high: int, level: int) -> Tensor:
    """Hounsfield units clamped to a window, at about unit scale around `level`."""
    return hu.clamp(low, high).float().sub_(level).div_(500)


def channels_last(x: Tensor, like: nn.Module) -> Tensor:
    """The layout in which convolutions are fastest, at the precision of a net's weights."""
    return x.to(next(like.parameters()).dtype, memory_format=torch.channels_last_3d)
