"""Iso-surfaces around points, found along rays, and what can be measured on them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

_RAYS = 48
_STEPS_MM = np.array([0, 1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 10, 12, 14, 17, 20], np.float32)
_LEVELS = 0.25, 0.5, 0.75  # of the way from the surroundings to the core
_HEIGHTS = (np.arange(_RAYS) + 0.5) * 2 / _RAYS - 1
_AROUND = np.sqrt(1 - _HEIGHTS**2) * np.exp(1j * np.pi * (1 + 5**0.5) * np.arange(_RAYS))
_DIRECTIONS = np.column_stack([_HEIGHTS, _AROUND.real, _AROUND.imag]).astype(np.float32)  # a Fibonacci sphere


def profiles(voxels: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """HU at (centres, rays, steps)."""
    offsets = np.moveaxis(_DIRECTIONS[:, None] * _STEPS_MM[:, None], 2, 0)
    along = zip(centers.T.astype(np.float32) + 0.5, offsets, voxels.shape, strict=True)
    index = [(center[:, None, None] + offset).astype(np.int32).clip(0, n - 1) for center, offset, n in along]
    return voxels[*index].clip(-1000, 200)


@dataclass(frozen=True)
class Surfaces:
    hu: np.ndarray  # from `profiles`

    @cached_property
    def core(self) -> np.ndarray:
        return self.hu[:, :, :2].mean((1, 2))

    @cached_property
    def ground(self) -> np.ndarray:
        return np.percentile(self.hu[:, :, -4:], 25, axis=(1, 2))

    def lengths(self, level: float = 0.5) -> np.ndarray:
        """In mm, from the centre to the iso-surface along each ray."""
        outside = self.hu[:, :, 1:] < (self.ground + level * (self.core - self.ground))[:, None, None]
        step = np.where(outside.any(2), outside.argmax(2), len(_STEPS_MM) - 2)
        return (_STEPS_MM[step] + _STEPS_MM[step + 1]) / 2

    def diameters(self) -> np.ndarray:
        return 2 * np.sort(self.lengths())[:, _RAYS // 4 : -_RAYS // 4].mean(1)

    def sphericity(self) -> np.ndarray:
        """1 for a ball; less the further its longest rays outrun its shortest."""
        lengths = np.sort(self.lengths())
        return (lengths[:, : _RAYS // 2].mean(1) + 0.5) / (lengths[:, -_RAYS // 8 :].mean(1) + 0.5)

    def features(self) -> np.ndarray:
        """32 of geometry and grey level."""
        columns = [np.log(self.diameters()), self.core / 500, self.ground / 500]
        for lengths in map(self.lengths, _LEVELS):
            logs, ends = np.log(lengths), lengths[..., None] * _DIRECTIONS
            axes, mean = np.log(np.linalg.eigvalsh(ends.mT @ ends)), logs.mean(1)
            columns += [mean, logs.std(1), logs.min(1) - mean, logs.max(1) - mean, (lengths > 15).mean(1)]
            columns += [axes[:, 2] - axes[:, 1], axes[:, 1] - axes[:, 0]]
        for shell in np.array_split(self.hu[:, :, 1:] / 500, 4, axis=2):
            columns += [shell.mean((1, 2)), shell.std((1, 2))]
        return np.transpose(columns)
