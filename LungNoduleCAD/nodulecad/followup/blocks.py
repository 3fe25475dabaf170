"""Block matching: where each small cube of one volume is found in another. Indices run z, y, x."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

_AXES = (-3, -2, -1)
_AT_ONCE = 16  # cubes, whose spectra then stay in the cache


def best_shift(fixed: np.ndarray, moving: np.ndarray, least_overlap: float = 0.4) -> np.ndarray:
    """The shift in voxels, of any length, under which two volumes correlate best where both have values.

    NaN marks what was not scanned. Judging the overlap alone lets part of a chest find its place in a whole one.
    """
    shape = [fft.next_fast_len(a + b, real=True) for a, b in zip(fixed.shape, moving.shape, strict=True)]

    def powers(volume: np.ndarray) -> list[np.ndarray]:
        values = np.nan_to_num(volume).astype(float)
        return [fft.rfftn(each, shape) for each in (np.isfinite(volume).astype(float), values, values**2)]

    f, m = powers(fixed), powers(moving)
    count, sum_f, sum_m, sum_ff, sum_mm, sum_fm = (
        fft.irfftn(f[i].conj() * m[j], shape) for i, j in ((0, 0), (1, 0), (0, 1), (2, 0), (0, 2), (1, 1))
    )
    count = count.clip(1)
    spread = (sum_ff - sum_f**2 / count).clip(1e-3) * (sum_mm - sum_m**2 / count).clip(1e-3)
    score = (sum_fm - sum_f * sum_m / count) / np.sqrt(spread)
    score[count < least_overlap * count.max()] = -1
    peak = np.array(np.unravel_index(score.argmax(), shape))
    return np.where(peak < moving.shape, peak, peak - shape)


def match_blocks(
    fixed: np.ndarray, moving: np.ndarray, centres: np.ndarray, radius: int, reach: int
) -> tuple[np.ndarray, np.ndarray]:
    """For the cube around each centre: its shift in voxels, up to `reach`, and the correlation there.

    The correlation is normalised, since a shallower breath makes all of the lung denser.
    """
    blocks, windows = _cubes(fixed, radius), _cubes(moving, radius + reach)

    def match(start: int) -> tuple[np.ndarray, np.ndarray]:
        some = tuple(centres[start : start + _AT_ONCE].T)
        return _peaks(_correlations(blocks[some], windows[some]))

    with ThreadPoolExecutor(4) as pool:
        shifts, scores = zip(*pool.map(match, range(0, len(centres), _AT_ONCE)), strict=True)
    return np.concatenate(shifts), np.concatenate(scores)


def _correlations(blocks: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """Of each block with every place in its window."""
    blocks = blocks - blocks.mean(_AXES, keepdims=True)
    windows = windows - windows.mean(_AXES, keepdims=True)
    side, width = blocks.shape[-1], windows.shape[-1]
    shape, span = [fft.next_fast_len(width, real=True)] * 3, width - side + 1
    spectrum = fft.rfftn(blocks, shape, _AXES).conj() * fft.rfftn(windows, shape, _AXES)
    products = fft.irfftn(spectrum, shape, _AXES)[:, :span, :span, :span]
    spread = (_box_sums(windows**2, side) - _box_sums(windows, side) ** 2 / side**3).clip(1e-3)
    return products / np.sqrt(spread * (blocks**2).sum(_AXES, keepdims=True).clip(1e-3))


def _cubes(volume: np.ndarray, radius: int) -> np.ndarray:
    """A view of the cube around every voxel."""
    return sliding_window_view(np.pad(volume, radius, mode="edge"), [2 * radius + 1] * 3)


def _box_sums(cubes: np.ndarray, side: int) -> np.ndarray:
    offsets = np.subtract.outer(np.arange(cubes.shape[-1]), np.arange(cubes.shape[-1] - side + 1))
    band = ((offsets >= 0) & (offsets < side)).astype(cubes.dtype)
    for _ in _AXES:
        cubes = np.tensordot(cubes, band, (1, 0))
    return cubes


def _peaks(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each peak, refined by a parabola along each axis. A peak on the rim may lie beyond it, so it scores 0."""
    each, span = np.arange(len(scores)), scores.shape[-1]
    peak = np.stack(np.unravel_index(scores.reshape(len(scores), -1).argmax(1), scores.shape[1:]), -1)
    inner = peak.clip(1, span - 2)
    top, shifts = scores[each, *inner.T], inner - span // 2.0
    for axis, step in enumerate(np.eye(3, dtype=int)):
        below, above = scores[each, *(inner - step).T], scores[each, *(inner + step).T]
        shifts[:, axis] += ((above - below) / (2 * (2 * top - below - above).clip(1e-6))).clip(-0.5, 0.5)
    return shifts, np.where((peak == inner).all(1), top, 0)
