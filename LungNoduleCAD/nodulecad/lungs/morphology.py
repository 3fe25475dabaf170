"""Binary morphology on small arrays. Shifted numpy views beat ITK's filters here, and spare importing scipy."""

import itertools
from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

from nodulecad.measure.grid import bounds

type Box = tuple[slice, ...]

AXES = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
IN_PLANE = AXES[1:]
DIAGONALS = ((0, 1, 1), (0, 1, -1), (1, 0, 1), (1, 0, -1), (1, 1, 0), (1, -1, 0))


def _overlap(step: Sequence[int]) -> tuple[Box, Box]:
    """The voxels that have a neighbour `step` behind them, and those neighbours."""
    ahead, behind = ([slice(d, None) if d >= 0 else slice(d) for d in np.multiply(step, sign)] for sign in (1, -1))
    return tuple(ahead), tuple(behind)


def dilated(mask: np.ndarray, steps: Sequence[Sequence[int]] = AXES) -> np.ndarray:
    grown = mask.copy()
    for ahead, behind in map(_overlap, steps):
        grown[ahead] |= mask[behind]
        grown[behind] |= mask[ahead]
    return grown


def eroded(mask: np.ndarray, steps: Sequence[Sequence[int]] = AXES) -> np.ndarray:
    """The array's edge does not erode."""
    return ~dilated(~mask, steps)


def components(mask: np.ndarray) -> np.ndarray:
    """A number for each face-connected piece; 0 outside the mask."""
    return sitk.GetArrayFromImage(sitk.ConnectedComponent(sitk.GetImageFromArray(mask.view(np.uint8))))


def components_in_slices(mask: np.ndarray) -> np.ndarray:
    """As `components`, but no piece reaches from one slice into the next."""
    parted = np.pad(mask, ((0, 0), (0, 1), (0, 0)))
    return components(parted.reshape(-1, mask.shape[2])).reshape(parted.shape)[:, :-1]


def box_of(mask: np.ndarray, margin: int = 0) -> Box:
    start, stop = (end[::-1].tolist() for end in bounds(mask))
    return tuple(slice(max(0, first - margin), beyond + margin) for first, beyond in zip(start, stop, strict=True))


def flooded(seeds: Sequence[np.ndarray], within: np.ndarray, reach: int) -> list[np.ndarray]:
    """Each seed grown through `within` by up to `reach` voxels; a voxel goes to the seed that gets there first."""
    # Flat arrays shift several times faster, and a rim that is never free keeps rows from running into each other.
    padded = np.pad([*seeds, within & ~np.logical_or.reduce(seeds)], ((0, 0), (1, 1), (1, 1), (1, 1)))
    *grown, free = padded.reshape(len(padded), -1, copy=False)
    steps = [(stride,) for stride in padded.strides[1:]]
    for _, each in itertools.product(range(reach), grown):
        won = dilated(each, steps) & free
        each |= won
        free ^= won
    return list(padded[:-1, 1:-1, 1:-1, 1:-1])


def bridged(mask: np.ndarray, gap: int, votes: int) -> np.ndarray:
    """Adds voxels that lie in a gap of at most `gap` (under 64) voxels along at least `votes` of nine lines."""
    far = ~mask * np.uint8(64)
    count = np.zeros(mask.shape, np.uint8)
    for step in AXES + DIAGONALS:
        longest = int(gap / np.linalg.norm(step))
        across = _distance(far, np.array(step), longest) + _distance(far, -np.array(step), longest)
        count += across <= longest + 1
    return count >= votes


def _distance(far: np.ndarray, step: np.ndarray, longest: int) -> np.ndarray:
    """Steps back to the nearest zero, exact up to `longest`. The stride doubles, so a few passes do."""
    distance = far.copy()
    for stride in (2**power for power in range(longest.bit_length())):
        ahead, behind = _overlap(step * stride)
        stepped: np.ndarray = distance[behind] + np.uint8(stride)
        np.minimum(distance[ahead], stepped, out=distance[ahead])
    return distance
