"""Region proposal by anchors: which anchor answers for a nodule, and what it should say."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nodulecad.methods.parts.layers import UNet, predictor
from nodulecad.methods.parts.sweep import BoxSweep, Triple, cube
from nodulecad.nets.patches import lattice
from nodulecad.training.pack import NODULE

_HARD_A_WINDOW = 4


def anchor_grid(extent: Triple, cell: int, sizes: Sequence[float]) -> Tensor:
    """Rows of z, y, x and size, in the order of `per_anchor`. An extent one cell deep gives a plane."""
    cells = lattice(extent, cell).repeat_interleave(len(sizes), 0)
    return torch.column_stack([cells, torch.tensor(sizes, dtype=torch.float32).repeat(len(cells) // len(sizes))])


def per_anchor(out: Tensor) -> Tensor:
    """A predictor's map as (windows, anchors, 5): the logit, then three shifts and a log scale."""
    return out.flatten(2).mT.reshape(len(out), -1, 5).float()


def decode(anchors: Tensor, out: Tensor) -> Tensor:
    center, size = anchors[..., :3], anchors[..., 3:]
    return torch.cat([center + out[..., 1:4] * size, size * out[..., 4:].clamp(max=2).exp(), out[..., :1]], -1)


def overlap(boxes: Tensor, marks: Tensor) -> Tensor:
    """Intersection over union (windows, boxes, marks) of cubes."""
    a, b = boxes[..., :, None, :], marks[:, None]
    sides = ((a[..., 3:4] + b[..., 3:4]) / 2 - (a[..., :3] - b[..., :3]).abs()).clamp(min=0)
    shared = sides.minimum(a[..., 3:4].minimum(b[..., 3:4])).prod(-1)
    return shared / (a[..., 3] ** 3 + b[..., 3] ** 3 - shared)


def anchor_loss(anchors: Tensor, out: Tensor, marks: Tensor, focal: bool = False) -> Tensor:
    """Positives overlap a nodule by half, or most of all; negatives by under 0.02, and the hardest of them count.

    With `focal`, all negatives count as well, each less the easier it is.
    """
    iou = overlap(anchors, marks)
    best = (iou == iou.amax(1, keepdim=True)) & (iou > 0.02)
    answers = ((iou > 0.5) | best) & (marks[:, None, :, 4] == NODULE)
    positive = (answers / answers.sum(1, keepdim=True).clamp(min=1)).sum(2)  # each nodule weighs the same
    within = (anchors[..., :, None, :3] - marks[:, None, :, :3]).norm(dim=-1) < marks[:, None, :, 3] / 2 + 1
    negative = (iou.amax(2) < 0.02) & ~within.any(2)

    own = marks.take_along_dim((iou * answers).argmax(2, keepdim=True), 1)
    size = anchors[..., 3:]
    target = torch.cat([(own[..., :3] - anchors[..., :3]) / size, (own[..., 3:4] / size).log()], -1)
    misplaced = F.smooth_l1_loss(out[..., 1:], target.clamp(-2, 2), reduction="none", beta=0.1).sum(-1)

    logit = out[..., 0]
    missed, false = F.softplus(-logit), F.softplus(logit) * negative
    hardest = false.flatten().topk(min(_HARD_A_WINDOW * len(out), false.numel())).values.mean()
    if focal:
        missed = missed * logit.neg().sigmoid() ** 2
        hardest = hardest / 2 + (false * logit.sigmoid() ** 2).sum() / len(out)
    return ((missed + misplaced) * positive).sum() / positive.sum().clamp(min=1) + hardest


class AnchorSweep(BoxSweep):
    """A 3D net that scores and adjusts anchors. `predict` gives `per_anchor` rows."""

    anchors: Tensor

    def __init__(self, window: int, anchors: Tensor, focal: bool = False) -> None:
        super().__init__(*cube(window))
        self.focal = focal
        self.register_buffer("anchors", anchors, persistent=False)

    def predict(self, x: Tensor, place: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, x: Tensor, place: Tensor) -> Tensor:
        return decode(self.anchors, self.predict(x, place))

    def loss(self, x: Tensor, place: Tensor, marks: Tensor) -> Tensor:
        return anchor_loss(self.anchors, self.predict(x, place), marks, self.focal)


class UNetProposals(AnchorSweep):
    """Anchors on the level of a U-Net whose cells are 4 mm. `width` is that level's."""

    def __init__(self, window: int, unet: UNet, width: int, sizes: Sequence[float]) -> None:
        super().__init__(window, anchor_grid((window,) * 3, 4, sizes))
        self.unet = unet
        self.head = nn.Sequential(nn.Conv3d(width, 64, 1), nn.ReLU(), predictor(64, 5 * len(sizes), every=5))

    def predict(self, x: Tensor, place: Tensor) -> Tensor:
        return per_anchor(self.head(self.unet(x)))
