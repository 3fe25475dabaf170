"""[37]: YOLO's grid, as DetectNet has it, on axial slices."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nodulecad.methods.parts.anchors import anchor_grid, per_anchor
from nodulecad.methods.parts.layers import conv, inception, predictor
from nodulecad.methods.parts.sweep import BoxSweep, slab, three_slices
from nodulecad.methods.tasks.detection import OneStage
from nodulecad.training.pack import NODULE

_CELL_MM = 4


class Grid(BoxSweep):
    """GoogLeNet without its fully connected end. Each square of a grid gives one coverage and one box."""

    squares: Tensor

    def __init__(self, side: int, zoom: int, widths: list[int]) -> None:
        super().__init__(*slab(side))
        self.zoom = zoom
        stem = [conv(3, widths[0] // 2, 7, dims=2, stride=2), nn.MaxPool2d(2), conv(widths[0] // 2, widths[0], dims=2)]
        modules: list[nn.Module] = [inception(a, b, 2) for a, b in pairwise(widths)]
        if zoom == 4:
            modules.insert(2, nn.MaxPool2d(2))
        self.net = nn.Sequential(*stem, nn.MaxPool2d(2), *modules, predictor(widths[-1], 5, dims=2, every=5))
        self.register_buffer("squares", anchor_grid((_CELL_MM, side, side), _CELL_MM, [8]), persistent=False)

    def forward(self, x: Tensor, place: Tensor) -> Tensor:
        enhanced = torch.tanh(three_slices(x, self.zoom))  # contrast where lung turns to tissue
        out = per_anchor(self.net(enhanced))
        boxes = self.squares + _CELL_MM * out[..., 1:]
        return torch.cat([boxes[..., :3], boxes[..., 3:].clamp(min=2), out[..., :1]], 2)

    def loss(self, x: Tensor, place: Tensor, marks: Tensor) -> Tensor:
        """The square that holds a nodule's centre answers for it; of two nodules, for the larger."""
        boxes, apart = self(x, place), (self.squares[None, :, None, :3] - marks[:, None, :, :3]).abs()
        diameter = marks[:, None, :, 3]
        holds = (apart[..., 1:] <= _CELL_MM / 2).all(3) & (apart[..., 0] < 1 + diameter / 5)
        holds &= marks[:, None, :, 4] == NODULE
        covered, empty = holds.any(2), (apart.norm(dim=3) > diameter / 2 + 2).all(2)
        own = marks.take_along_dim((holds * diameter).argmax(2, keepdim=True), 1)
        coverage = F.softplus(-boxes[..., 4]) * covered + F.softplus(boxes[..., 4]) * (empty & ~covered)
        box = (boxes[..., :4] - own[..., :4]).abs().mean(2) / _CELL_MM * covered
        return (coverage + box).sum() / len(x)


class DetectNet(OneStage):
    """YOLO-style grid on three slices, with coverage and L1 box losses"""

    name = "yolo-grid"
    reference = 37
    published = "sensitivity 0.89 at 6 false marks an image"
    differs = "Trained from scratch, not from a pretrained detector. Coverage is scored by cross-entropy."

    def build(self) -> None:
        googlenet = [192, 256, 480, 512, 512, 512, 528, 832, 832, 1024]
        self.first = Grid(*self.sized((128, 4, googlenet), (40, 2, [48, 64, 96, 96])))
