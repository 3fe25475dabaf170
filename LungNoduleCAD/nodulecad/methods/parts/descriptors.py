"""Texture and shape of a nodule in one slice."""

import numpy as np
from skimage.feature import graycomatrix
from skimage.measure import find_contours

TEXTURES, HARMONICS = 16, 52
_LEVELS = 16
_BOUNDARY_POINTS = 128


def texture(hu: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Energy, contrast, entropy and inverse difference of the co-occurrence matrices at 0, 45, 90 and 135 degrees."""
    grey = np.digitize(hu, np.linspace(-900, 500, _LEVELS - 1)) + 1
    angles = np.arange(4) * np.pi / 4
    pairs = graycomatrix((grey * inside).astype(np.uint8), [1], angles, _LEVELS + 1, symmetric=True)[1:, 1:, 0]
    share = pairs / pairs.sum((0, 1)).clip(1)
    gap = np.abs(np.subtract.outer(range(_LEVELS), range(_LEVELS)))[..., None]
    return np.sum([share**2, share * gap**2, -share * np.log(share + 1e-12), share / (1 + gap)], (1, 2)).ravel()


def fourier(mask: np.ndarray, pixel_mm: float) -> np.ndarray:
    """The lowest harmonics of the boundary, as log mm: the same wherever it lies and however it is turned."""
    boundary = max(find_contours(np.pad(mask, 1), 0.5), key=len, default=None)
    if boundary is None:
        return np.zeros(HARMONICS)
    points = pixel_mm * boundary @ [1, 1j]
    along = np.append(0, np.abs(np.diff(points)).cumsum())
    even = np.interp(np.linspace(0, along[-1], _BOUNDARY_POINTS, endpoint=False), along, points)
    orders = np.outer(np.arange(1, HARMONICS // 2 + 1), [1, -1]).ravel()
    return np.log1p(20 * np.abs(np.fft.fft(even, norm="forward")[orders]))
