"""Candidates as NODULe finds them (Zhang et al. 2018): multi-scale LoG, Otsu's threshold and limits on shape.

The paper filters each slice at 21 scales and joins slices. Here the filter is 3D, at a few scales an octave,
and each response map is judged alone, because their union fuses a nodule with the vessels beside it.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import ndimage, sparse
from skimage.filters import threshold_otsu

from nodulecad.candidates import Candidate
from nodulecad.candidates.merge import merged
from nodulecad.candidates.volume import SearchVolume
from nodulecad.progress import Progress, silent

_SIGMAS = (1.2, 1.7)  # in voxels; a ball answers most at a diameter of 3.5 sigma
_OCTAVES = 4  # 4 to 48 mm
_MOST_ELONGATED = 2.5  # the longest principal axis over the shortest; vessels are far above
_NOISE_HU = 20.0
_REACH = 6  # voxels: three of the larger sigma, and one for the Laplacian
_TILE_VOXELS = 1_000_000


def log_candidates(volume: SearchVolume, progress: Progress = silent) -> list[Candidate]:
    candidates: list[Candidate] = []
    for octave in range(_OCTAVES):
        progress(octave / _OCTAVES, "Searching the lungs")
        volume = volume.halved() if octave else volume
        for sigma in _SIGMAS:
            for center, strength in _round_blobs(_response(volume, sigma)):
                x, y, z = volume.block.lps(center).tolist()
                candidates.append(Candidate((x, y, z), 3.5 * sigma * 2**octave, strength))
    return merged(candidates)


def _response(volume: SearchVolume, sigma: float) -> np.ndarray:
    """The filter's response, and 0 outside the region."""
    response = np.zeros(volume.block.voxels.shape, np.float32)

    def fill(tile: tuple[np.ndarray, np.ndarray]) -> None:
        low, high = tile
        start = np.maximum(2 * low - _REACH, 0)
        # Capped at soft tissue, so that bone and contrast do not set the threshold.
        hu = volume.block.voxels[*map(slice, start, 2 * high + _REACH)].clip(-1000, 0).astype(np.float32)
        curvature = ndimage.laplace(ndimage.gaussian_filter(hu, sigma, truncate=3))
        inside = volume.region[*map(slice, low, high)].repeat(2, 0).repeat(2, 1).repeat(2, 2)
        core = curvature[*map(slice, 2 * low - start, 2 * high - start)]
        response[*map(slice, 2 * low, 2 * high)] = core * -(sigma**2) * inside

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fill, volume.tiles(_TILE_VOXELS)))
    return response


def _round_blobs(response: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """Otsu's threshold, and again within what it keeps, which parts a bright nodule from the wall or a vessel."""
    values = response.ravel()
    bright = np.flatnonzero(values > _NOISE_HU)
    for _ in range(3):
        if len(bright) < 2:
            return
        threshold = threshold_otsu(values[bright])
        bright = bright[values[bright] > threshold]
        for blob in _blobs(bright, response.shape):
            coords = np.column_stack(np.unravel_index(blob, response.shape))
            spread = np.linalg.eigvalsh(np.cov(coords.T, bias=True)) + 1 / 12
            if spread[-1] <= _MOST_ELONGATED**2 * spread[0]:
                yield coords.mean(0), float(values[blob].max())


def _blobs(voxels: np.ndarray, shape: tuple[int, ...]) -> list[np.ndarray]:
    """Ascending flat indices, parted into the face-connected pieces that have a nodule's size.

    They are so few that a graph of them is labelled much sooner than the volume.
    """
    links = []
    for size, stride in zip(shape, (shape[1] * shape[2], shape[2], 1), strict=True):
        ahead = np.searchsorted(voxels, voxels + stride)
        joined = (voxels.take(ahead, mode="clip") == voxels + stride) & (voxels // stride % size < size - 1)
        links.append([np.flatnonzero(joined), ahead[joined]])
    ends = np.hstack(links)
    graph = sparse.coo_array((np.ones(ends.shape[1], bool), ends), shape=(len(voxels),) * 2)
    _, labels = sparse.csgraph.connected_components(graph, directed=False)
    pieces = np.split(voxels[labels.argsort(kind="stable")], np.bincount(labels).cumsum())
    return [piece for piece in pieces if 4 <= len(piece) <= 1000]
