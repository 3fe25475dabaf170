"""Candidates from a tiny U-Net that sweeps the lungs at 1 mm, and again at 2 and 4 mm for masses."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from nodulecad.candidates import Candidate
from nodulecad.candidates.merge import distinct
from nodulecad.candidates.volume import SearchVolume
from nodulecad.nets.centre import CELL, SMALLEST_MM, decode
from nodulecad.progress import Progress, silent

FLOOR = -1.0  # the lowest logit that makes a candidate
_HALO = 12  # voxels of context around a tile; what the net sees beyond is too faint to change a candidate
_TILE_VOXELS = 3_000_000


@dataclass(frozen=True)
class UNetCandidates:
    net: nn.Module
    floor: float = FLOOR
    most: float = np.inf  # marks at each scale; only training limits them, as a young net fires everywhere

    def __call__(self, volume: SearchVolume, progress: Progress = silent) -> list[Candidate]:
        candidates = []
        for step, smallest in SMALLEST_MM.items():
            volume = volume.halved() if step > 1 else volume
            marks = sweep(self.net, volume, progress if step == 1 else silent, self.floor, self.most)
            for *center, diameter, logit in marks.tolist():
                if diameter * step >= smallest:
                    x, y, z = volume.block.lps(center).tolist()
                    candidates.append(Candidate((x, y, z), diameter * step, logit))
        return sorted(candidates, key=lambda candidate: -candidate.score)


@torch.inference_mode()
def sweep(
    net: nn.Module, volume: SearchVolume, progress: Progress = silent, floor: float = FLOOR, most: float = np.inf
) -> np.ndarray:
    """Every distinct mark in the region, best first: rows of z, y, x, diameter (voxels) and logit."""
    device, found = next(net.parameters()).device, [np.empty((0, 5), np.float32)]
    tiles = list(volume.tiles(_TILE_VOXELS))
    for done, (low, high) in enumerate(tiles):
        progress(done / len(tiles), "Searching the lungs")
        start = np.maximum(low * CELL - _HALO, 0) // 4 * 4
        hu = volume.block.voxels[*map(slice, start, (high * CELL + _HALO + 3) // 4 * 4)]
        core = tuple(map(slice, (low - start // CELL).tolist(), (high - start // CELL).tolist()))
        out = net(torch.tensor(hu, device=device)[None, None], core)[0]
        cells = ((out[0] > floor).cpu() & torch.from_numpy(volume.region[*map(slice, low, high)])).nonzero()
        found.append(decode(out[:, *cells.T], cells + torch.from_numpy(low)))
    marks = np.concatenate(found)
    return marks[distinct(marks[:, :3], marks[:, 3], marks[:, 4], most)]
