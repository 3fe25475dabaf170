"""Axis-aligned blocks of voxels, and the linear resampling that brings a scan to the nets' grid."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

_SLAB = 8  # slices resampled at a time, so that the floats in between stay in the cache


@dataclass(frozen=True)
class Block:
    """Voxels along the patient's axes. Indices, origin and spacing all run z, y, x; positions are LPS mm."""

    voxels: np.ndarray
    origin: np.ndarray
    spacing: np.ndarray

    @classmethod
    def view(cls, upright: sitk.Image) -> Self:
        """Shares the image's memory, so the image must outlive the block."""
        return cls(sitk.GetArrayViewFromImage(upright), np.flip(upright.GetOrigin()), np.flip(upright.GetSpacing()))

    def image(self) -> sitk.Image:
        image = sitk.GetImageFromArray(self.voxels)
        image.SetOrigin(self.origin[::-1].tolist())
        image.SetSpacing(self.spacing[::-1].tolist())
        return image

    def index(self, lps: ArrayLike) -> np.ndarray:
        return (np.flip(lps, -1) - self.origin) / self.spacing

    def lps(self, index: ArrayLike) -> np.ndarray:
        return np.flip(self.origin + self.spacing * index, -1)

    def nearest(self, lps: ArrayLike) -> np.ndarray:
        """The voxel at each position; 0 outside the block."""
        index = np.rint(self.index(lps)).astype(int)
        clipped = index.clip(0, np.subtract(self.voxels.shape, 1))
        return self.voxels[*clipped.T] * (index == clipped).all(-1)


def millimetre_block(ct: Block, low_lps: ArrayLike, high_lps: ArrayLike, multiple: int = 1) -> Block:
    """The part of a scan between two corners, on the 1 mm grid through the scan's first voxel.

    The block starts and ends at multiples of `multiple` mm on that grid; past the scan, its edge is repeated.
    """
    extent = np.subtract(ct.voxels.shape, 1) * ct.spacing
    low, high = ((ct.index(corner) * ct.spacing).clip(0, extent).round(3) for corner in (low_lps, high_lps))
    start, stop = low // multiple * multiple, (np.ceil(high) // multiple + 1) * multiple
    positions = [np.arange(a, b) / step for a, b, step in zip(start, stop, ct.spacing, strict=True)]
    voxels = np.empty([len(along) for along in positions], np.int16)

    def fill(z: int) -> None:
        voxels[z : z + _SLAB] = _interpolate(ct.voxels, [positions[0][z : z + _SLAB], *positions[1:]])

    with ThreadPoolExecutor(4) as pool:  # starting a thread costs more than a patch does
        list((pool.map if voxels.size > 2**20 else map)(fill, range(0, len(voxels), _SLAB)))
    return Block(voxels, ct.origin + start, np.ones(3))


def _interpolate(voxels: np.ndarray, positions: list[np.ndarray]) -> np.ndarray:
    positions = [along.clip(0, n - 1) for along, n in zip(positions, voxels.shape, strict=True)]
    values = voxels[tuple(slice(int(along[0]), int(along[-1]) + 2) for along in positions)].astype(np.float32)
    # Thick slices are multiplied last, thin ones thinned first.
    for axis in (1, 2, 0) if len(values) < len(positions[0]) else (0, 1, 2):
        along = positions[axis] - int(positions[axis][0])
        below = along.astype(int)
        lower, values = values.take(below, axis), values.take(below + 1, axis, mode="clip")
        values -= lower
        values *= (along - below).astype(np.float32).reshape(-1, *[1] * (2 - axis))
        values += lower
    return values
