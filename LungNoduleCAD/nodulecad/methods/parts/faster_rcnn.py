"""Faster R-CNN on axial slices, with a deconvolution that restores the detail that nodules need."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from nodulecad.methods.parts.anchors import anchor_grid, anchor_loss, decode, per_anchor
from nodulecad.methods.parts.backbone import Backbone, research
from nodulecad.methods.parts.layers import conv, predictor
from nodulecad.methods.parts.sweep import BoxSweep, slab, three_slices
from nodulecad.methods.trainer import Trainer

_CELL_MM = 2  # slices are enlarged to 0.5 mm, and proposals made at a stride of 4 pixels
_PROPOSALS = 6


class FasterRcnn(BoxSweep):
    """`level` is the slice of a nodule that it answers to: 0 the middle one, 1 near the top, -1 near the bottom."""

    anchors: Tensor
    rate = 1e-3

    def __init__(
        self, backbone: str, side: int, width: int, sizes: Sequence[float], middle_rpn: bool = False, level: int = 0
    ) -> None:
        super().__init__(*slab(side))
        self.level, self.backbone = level, Backbone(backbone, strides=(4, 16))
        self.deconvolution = nn.Sequential(nn.ConvTranspose2d(self.backbone.widths[1], width, 4, 4), nn.ReLU())
        self.rpns = nn.ModuleList(
            nn.Sequential(conv(inputs, width, dims=2), predictor(width, 5 * len(sizes), dims=2, every=5))
            for inputs in [width, self.backbone.widths[0]][: 1 + middle_rpn]
        )
        hidden = nn.Linear(49 * width, 8 * width), nn.ReLU(), nn.Linear(8 * width, 8 * width), nn.ReLU()
        self.roi_head = nn.Sequential(
            nn.Flatten(), *hidden, nn.Unflatten(1, (-1, 1, 1)), predictor(8 * width, 5, dims=2, every=5)
        )
        self.register_buffer("anchors", anchor_grid((_CELL_MM, side, side), _CELL_MM, sizes), persistent=False)

    def learn(self, trainer: Trainer, share: float = 1) -> None:
        self.backbone.fetch()
        super().learn(trainer, share)

    def forward(self, x: Tensor, place: Tensor) -> Tensor:
        features, proposed = self._propose(x)
        regions = self._best(proposed)
        boxes = decode(regions, self._classify(features, regions))
        boxes[..., 0] = 0
        return boxes

    def loss(self, x: Tensor, place: Tensor, marks: Tensor) -> Tensor:
        marks = marks.clone()
        marks[..., 0] += self.level * marks[..., 3] / 4
        features, proposed = self._propose(x)
        # The nearest finding joins the proposals, or a young net's second stage would never see a nodule.
        regions = torch.cat([self._best(proposed), self._in_slice(marks[:, :1, :4])], 1)
        of_regions = anchor_loss(regions, self._classify(features, regions), marks)
        return sum((anchor_loss(self.anchors, out, marks) for out in proposed), of_regions)

    def _propose(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        middle, deep = self.backbone(three_slices(x, 2))
        features = self.deconvolution(deep)
        return features, [per_anchor(rpn(each)) for rpn, each in zip(self.rpns, (features, middle), strict=False)]

    def _best(self, proposed: list[Tensor]) -> Tensor:
        boxes = torch.cat([decode(self.anchors, out.detach()) for out in proposed], 1)
        beyond = (boxes[..., 1:3].abs() > self.core[1] / 2 + 1).any(2)
        best = boxes[..., 4].masked_fill(beyond, -torch.inf).topk(_PROPOSALS).indices
        return self._in_slice(boxes.take_along_dim(best[..., None], 1)[..., :4])

    def _in_slice(self, boxes: Tensor) -> Tensor:
        reach = self.window[1] / 2
        return torch.cat([0 * boxes[..., :1], boxes[..., 1:3].clamp(-reach, reach), boxes[..., 3:].clamp(3, 40)], 2)

    def _classify(self, features: Tensor, regions: Tensor) -> Tensor:
        center, half = regions[..., 1:3].flip(2) + self.window[1] / 2, regions[..., 3:] / 2 + _CELL_MM
        window = torch.arange(len(regions), device=regions.device)[:, None, None].expand_as(half)
        corners = torch.cat([window, center - half, center + half], 2).flatten(0, 1)
        pooled = research("torchvision.ops").roi_pool(features.float().contiguous(), corners, 7, 1 / _CELL_MM)
        return self.roi_head(pooled).view(len(regions), -1, 5).float()
