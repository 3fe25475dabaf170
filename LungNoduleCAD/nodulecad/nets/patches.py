"""Cuts cubic patches out of a block of voxels, at any centre, turn and scale."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nodulecad.ct.resample import Block, millimetre_block

type Shape = int | tuple[int, int, int]  # a cube's side, or depth, height and width

MIRRORS = ((), (2, 3), (2, 4), (3, 4))  # axes of a batch; a net's mean over these is steadier than one look


@cache
def lattice(size: Shape, step: int = 1) -> Tensor:
    """The centres of a patch's voxels, or of its cells of `step` voxels, relative to its middle: rows of z, y, x."""
    return torch.cartesian_prod(*(torch.arange(0, n, step) + (step - n) / 2 for n in np.full(3, size).tolist()))


def cut(voxels: np.ndarray, center: np.ndarray, matrix: np.ndarray, size: Shape, outside: str = "reflection") -> Tensor:
    """A patch (1, depth, height, width) whose voxel at p, from its middle, is `voxels` at index `center + matrix @ p`.

    Reads only the voxels that it needs, so `voxels` may be mapped from disk.
    """
    shape = np.full(3, size)
    reach = np.abs(matrix) @ shape / 2 + 1
    low = (center - reach).astype(int).clip(0, np.subtract(voxels.shape, 1))
    part = voxels[tuple(map(slice, low, (center + reach + 1).astype(int).clip(low + 1)))]
    first = center - low - (shape - 1) / 2
    if (matrix == np.eye(3)).all() and np.allclose(first, first.round()) and (first >= 0).all():
        whole = part[*map(slice, first.round().astype(int), first.round().astype(int) + shape)]
        if whole.size == shape.prod():  # nothing to interpolate
            return torch.from_numpy(whole.astype(np.float32))[None]
    half = np.divide(part.shape, 2)
    turn = torch.tensor(matrix / half[:, None], dtype=torch.float32).flip(0)
    shift = torch.tensor((center - low + 0.5) / half - 1, dtype=torch.float32).flip(0)
    grid = torch.addmm(shift, lattice(size), turn.T).view(1, *shape.tolist(), 3)
    source = torch.from_numpy(part.astype(np.float32))[None, None]
    return F.grid_sample(source, grid, padding_mode=outside, align_corners=False)[0]


def patch_of_scan(ct: Block, center_lps: np.ndarray, step_mm: float, size: int) -> Tensor:
    """An upright patch of a scan. It goes by way of the 1 mm grid, as the nets' training patches did."""
    reach = step_mm * size / 2
    block = millimetre_block(ct, center_lps - reach, center_lps + reach)
    return cut(block.voxels, block.index(center_lps), np.eye(3) * step_mm, size, "border")
