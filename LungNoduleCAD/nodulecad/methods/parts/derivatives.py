"""Finders that filter a scan by its local shape, at several scales."""

from itertools import combinations_with_replacement

import numpy as np
from scipy import ndimage

from nodulecad.candidates.volume import SearchVolume
from nodulecad.ct.resample import Block
from nodulecad.methods.parts.finder import Finder, peaks

_OCTAVES = 3
_AXES = np.eye(3, dtype=int)


class ShapeFilter(Finder):
    """Marks the peaks of `response` on the scan at 1, 2 and 4 mm."""

    def response(self, shape: tuple[int, ...], at: np.ndarray, gradient: np.ndarray, hessian: np.ndarray) -> np.ndarray:
        """A map of `shape`, 0 where nothing is round, from the derivatives at the voxels `at` that are not air."""
        raise NotImplementedError

    def propose(self, volume: SearchVolume, floor: float) -> np.ndarray:
        marks = []
        for octave in range(_OCTAVES):
            volume, mm = volume.halved() if octave else volume, 2**octave
            hu = ndimage.gaussian_filter(volume.block.voxels.clip(-1000, 50), 1.1, output=np.float32, truncate=3)
            inside = volume.region.repeat(2, 0).repeat(2, 1).repeat(2, 2)
            at = np.argwhere((inside & (hu > -780) & (hu < 45))[1:-1, 1:-1, 1:-1]) + 1
            response = self.response(hu.shape, at, *_derivatives(hu, at))
            marks.append(peaks(Block(response, np.full(3, (mm - 1) / 2), np.full(3, mm)), max(floor, 0), 5 * mm))
        return np.concatenate(marks)


def _derivatives(hu: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    flat, steps = np.ravel_multi_index(tuple(at.T), hu.shape), np.array(hu.strides) // hu.itemsize

    def beside(offset: np.ndarray) -> np.ndarray:
        return hu.take(flat + offset @ steps)

    gradient = np.transpose([(beside(axis) - beside(-axis)) / 2 for axis in _AXES])
    hessian = np.empty((len(at), 3, 3), np.float32)
    for i, j in combinations_with_replacement(range(3), 2):
        a, b = _AXES[i], _AXES[j]
        if i == j:
            hessian[:, i, i] = beside(a) + beside(-a) - 2 * beside(0 * a)
        else:
            hessian[:, i, j] = hessian[:, j, i] = (beside(a + b) + beside(-a - b) - beside(a - b) - beside(b - a)) / 4
    return gradient, hessian
