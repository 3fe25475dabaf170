"""Nodules that come with an outline, and the looks that follow it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import SimpleITK as sitk
from torch import Tensor

from nodulecad.ct import Scan
from nodulecad.ct.resample import Block, millimetre_block
from nodulecad.mask import Mask
from nodulecad.measure.grid import bounds
from nodulecad.methods.parts.looks import UPRIGHT, Box
from nodulecad.methods.parts.spots import Spot
from nodulecad.nets.patches import Shape, cut
from nodulecad.reading import Measurements
from nodulecad.training.pack import Volume

_AROUND_MM = 25  # as much as a cube shows
_MARGIN_MM = 3


@dataclass(frozen=True, kw_only=True)
class Outlined(Spot):
    """`outline` is a mask on a grid of its own, and `extent` its depth, height and width in mm."""

    outline: Block
    extent: np.ndarray
    patient_id: str = ""
    ratings: dict[str, float] = field(default_factory=dict)  # the readers' means

    @classmethod
    def within(cls, source: Volume | Block, center: np.ndarray, diameter: float, outline: Block) -> Self:
        start, stop = bounds(outline.voxels)
        return cls(source, center, diameter, outline=outline, extent=(stop - start)[::-1] * outline.spacing)

    @classmethod
    def measured(cls, scan: Scan, size: Measurements) -> Self:
        center, reach = np.array(size.center_lps), _AROUND_MM + size.long_axis_mm
        block = millimetre_block(Block.view(scan.upright), center - reach, center + reach)
        outline = _upright(size.outline)
        return cls.within(block, block.index(center), size.diameter_mm, outline)

    @property
    def malignant(self) -> bool:
        return self.ratings["malignancy"] > 3

    def mask(self, matrix: np.ndarray, shape: Shape) -> Tensor:
        """The share of each voxel that is nodule, in the patch that `cut` would give here."""
        center = self.outline.index(self.block.lps(self.center))
        return cut(self.outline.voxels, center, matrix / self.outline.spacing[:, None], shape, "zeros")

    def slices(self) -> list[Self]:
        """At its middle, and halfway to each end."""
        return [self.moved([share * self.extent[0], 0, 0]) for share in (-0.25, 0, 0.25)]

    def widest(self) -> Self:
        """At the slice in which its area is largest."""
        z = self.outline.origin[0] + self.outline.spacing[0] * self.outline.voxels.sum((1, 2)).argmax()
        return self.moved([z - self.block.origin[0] - self.center[0], 0, 0])


def _upright(mask: Mask) -> Block:
    """On a grid along the patient's axes, as the scan's own may be oblique."""
    corners = mask.points(np.argwhere(np.ones((2, 2, 2))) * mask.size - 0.5)
    step = min(0.5, *mask.spacing)
    shape = np.ceil(np.ptp(corners, axis=0)[::-1] / step).astype(int) + 2
    grid = Block(np.zeros(shape, np.uint8), corners.min(0)[::-1] - step / 2, np.full(3, step))
    return replace(grid, voxels=sitk.GetArrayFromImage(mask.on(grid.image())))


def outlined(volumes: Sequence[Volume]) -> list[Outlined]:
    """The nodules that readers outlined. Those of a patient who has crops count there, and only there."""
    cropped, nodules = {volume.patient_id for volume in volumes if not volume.whole}, []
    for volume in volumes:
        for row in () if volume.whole and volume.patient_id in cropped else volume.outlined:
            (outline, votes), mark = volume.outline(row), volume.marks[row].astype(float)
            if outline.voxels.any():
                ratings = {name: float(each.mean()) for name, each in votes.items()}
                nodule = Outlined.within(volume, mark[:3], mark[3], outline)
                nodules.append(replace(nodule, patient_id=volume.patient_id, ratings=ratings))
    return nodules


@dataclass(frozen=True)
class Resized:
    """An axial rectangle that just holds the nodule, stretched to a square of `pixels`."""

    pixels: int

    def __call__(self, spot: Spot, turn: np.ndarray = UPRIGHT) -> Tensor:
        extent = spot.extent if isinstance(spot, Outlined) else np.full(3, spot.diameter)
        turned: np.ndarray = turn * extent[:, None]
        _, height, width = (np.linalg.norm(turned, axis=0) + 2 * _MARGIN_MM) / self.pixels
        return Box((1, self.pixels, self.pixels), (1, height, width))(spot, turn)[0]


@dataclass(frozen=True)
class CutOut:
    """An axial square in which all but the nodule is air. One wider than `field_mm` is shrunk to fit."""

    pixels: int
    field_mm: float

    def __call__(self, spot: Spot, turn: np.ndarray = UPRIGHT) -> Tensor:
        shape = 1, self.pixels, self.pixels
        if not isinstance(spot, Outlined):
            return Box(shape, self.field_mm / self.pixels)(spot, turn)[0]
        mm = self.pixel_mm(spot)
        return ((Box(shape, mm)(spot, turn) + 1000) * spot.mask(turn * mm, shape) - 1000)[0]

    def pixel_mm(self, nodule: Outlined) -> float:
        return max(self.field_mm, *nodule.extent[1:]) / self.pixels
