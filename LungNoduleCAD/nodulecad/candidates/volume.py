"""The part of a scan that is searched, on the nets' grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import SimpleITK as sitk

from nodulecad.ct import Scan
from nodulecad.ct.resample import Block, millimetre_block
from nodulecad.errors import InputError
from nodulecad.measure.grid import bounds

_CONTEXT_MM = 4  # kept around the region, for the nets to see


@dataclass(frozen=True)
class SearchVolume:
    """`block` is in HU, its sides multiples of 4. `region` says which cells of 2 x 2 x 2 voxels are searched."""

    block: Block
    region: np.ndarray

    @property
    def cells(self) -> Block:
        return Block(self.region, self.block.origin + self.block.spacing / 2, self.block.spacing * 2)

    def tiles(self, most_voxels: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Boxes of cells that cover the region, each as its first cell and the one beyond its last."""
        return _tiles(self.region, np.zeros(3, int), most_voxels)

    def halved(self) -> "SearchVolume":
        """The same at half the resolution, where a mass looks like a nodule."""
        voxels, region = self.block.voxels, self.region
        for axis in range(3):
            voxels = np.add(*_pairs(voxels, axis))
            voxels >>= 1
        padding = [(0, -n % 4) for n in voxels.shape]
        voxels, region = np.pad(voxels, padding, mode="edge"), np.pad(region, padding)
        for axis in range(3):
            region = np.logical_or(*_pairs(region, axis))
        return SearchVolume(Block(voxels, self.cells.origin, self.cells.spacing), region)


def search_volume(scan: Scan, region: sitk.Image | None) -> SearchVolume:
    """The 1 mm box around a region, which is a mask on any grid. With no region, all of the scan."""
    ct = Block.view(scan.upright)
    low, high = ct.lps(0), ct.lps(np.subtract(ct.voxels.shape, 1))
    region = sitk.NotEqual(region, 0) if region is not None else sitk.Equal(scan.upright, scan.upright)
    corners = _corners(region)
    block = millimetre_block(ct, corners.min(0) - _CONTEXT_MM, corners.max(0) + _CONTEXT_MM, multiple=4)
    cells = SearchVolume(block, np.zeros([n // 2 for n in block.voxels.shape], np.uint8)).cells
    inside = sitk.GetArrayFromImage(sitk.Resample(region, cells.image(), sitk.Transform(), sitk.sitkNearestNeighbor))
    if not inside.any():
        raise InputError(
            f"The region covers no 2 mm cell of the scan, which lies from LPS {low.round()} to {high.round()} mm. "
            "Give a larger mask, with the scan's origin, spacing and direction."
        )
    return SearchVolume(block, inside.view(bool))


def _corners(region: sitk.Image) -> np.ndarray:
    mask = sitk.GetArrayViewFromImage(region)
    if not mask.any():
        raise InputError("The region is empty. Give a mask whose voxels are not 0 where nodules are to be sought.")
    start, stop = bounds(mask)
    ends = np.column_stack([start, stop - 1]).tolist()
    return np.array(
        [region.TransformIndexToPhysicalPoint((x, y, z)) for x in ends[0] for y in ends[1] for z in ends[2]]
    )


def _tiles(region: np.ndarray, corner: np.ndarray, most_voxels: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Halved along the longest side until small, and trimmed to the region."""
    if not region.any():
        return
    first, beyond = np.array([end[::-1] for end in bounds(region)])
    region, low = region[*map(slice, first, beyond)], first + corner
    if region.size * 2**3 <= most_voxels:
        yield low, low + region.shape
        return
    axis = int(np.argmax(region.shape))
    for start, stop in pairwise((0, region.shape[axis] // 2, region.shape[axis])):
        half = region[*(slice(None),) * axis, start:stop]
        yield from _tiles(half, low + start * (np.arange(3) == axis), most_voxels)


def _pairs(voxels: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    before = (slice(None),) * axis
    return voxels[*before, ::2], voxels[*before, 1::2]
