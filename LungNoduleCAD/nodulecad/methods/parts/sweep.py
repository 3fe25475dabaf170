"""Finders that slide a net over the lungs, in windows of the size that it learnt from."""

import math
from collections.abc import Iterator
from itertools import batched

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nodulecad.candidates.volume import SearchVolume
from nodulecad.ct.resample import Block
from nodulecad.methods.parts.finder import Finder, blobs, peaks
from nodulecad.methods.parts.layers import device_of, middle, running
from nodulecad.methods.parts.looks import Box, level_turn, scaled
from nodulecad.methods.parts.spots import places
from nodulecad.methods.trainer import Trainer
from nodulecad.nets.patches import lattice
from nodulecad.training.pack import IGNORED, NODULE, Volume

type Triple = tuple[int, int, int]

_MARKS_A_WINDOW = 6
_NO_MARK = [999, 0, 0, 1, IGNORED]


def cube(side: int) -> tuple[Triple, Triple]:
    """A window, and its core, which leaves a sixth all round for context."""
    core = side - side // 6 * 2
    return (side, side, side), (core, core, core)


def slab(side: int, depth: int = 6, core_depth: int = 2) -> tuple[Triple, Triple]:
    """The same for a net that looks at slices."""
    core = cube(side)[1][0]
    return (depth, side, side), (core_depth, core, core)


class Sweep(Finder):
    """The net sees a `window` of 1 mm voxels and answers for its middle, the `core`. Cores tile the lungs."""

    rate = 3e-3

    def __init__(self, window: Triple, core: Triple) -> None:
        super().__init__()
        self.window, self.core = window, core

    def loss(self, x: Tensor, place: Tensor, marks: Tensor) -> Tensor:
        """`marks` (windows, marks, 5) are z, y, x from the window's middle, diameter and kind."""
        raise NotImplementedError

    def learn(self, trainer: Trainer, share: float = 1) -> None:
        cases, look = trainer.cases, Box(self.window)
        others = cases.anywhere(20_000, trainer.rng)

        def loss(batch: int, rng: np.random.Generator) -> Tensor:
            windows, where, truth = [], [], []
            for on_nodule in np.arange(batch) < batch / 2:
                among = cases.nodules if on_nodule else others
                spot = among[rng.integers(len(among))]
                turn, reach = level_turn(rng), np.maximum(np.divide(self.core, 2) + 0.5, 0.35 * spot.diameter)
                shift = turn @ (rng.uniform(-1, 1, 3) * reach)
                seen, place = cases.alike(spot, rng)
                windows.append(look(seen.moved(shift), turn))
                where.append(place)
                truth.append(_marks_around(spot.source, spot.center + shift, turn))  # type: ignore[arg-type]
            parts = (
                torch.stack(windows),
                *(torch.tensor(np.array(rows), dtype=torch.float32) for rows in (where, truth)),
            )
            hu, place_of, marks = (part.to(device_of(self)) for part in parts)
            return self.loss(scaled(hu), place_of, marks)

        trainer.fit(self, loss, self.rate, share)

    def tiling(self, volume: SearchVolume) -> tuple[np.ndarray, np.ndarray]:
        """The voxel at which the first core starts, and which cores touch the region.

        Cores are fixed to the scanner's axes, so a crop's nodule lies no nearer a core's middle than a scan's does.
        """
        start, wanted = -(np.rint(volume.block.origin).astype(int) % self.core), volume.region
        for axis, (first, count, core) in enumerate(zip(start, volume.block.voxels.shape, self.core, strict=True)):
            wanted = np.logical_or.reduceat(wanted, np.arange(first, count, core).clip(0) // 2, axis)
        return start, wanted

    def answers(self, volume: SearchVolume) -> Iterator[tuple[np.ndarray, np.ndarray, Tensor]]:
        """Batches of cores' indices, their middles in the volume's voxels, and what the net gives for them."""
        (start, wanted), core = self.tiling(volume), np.array(self.core)
        margin = (self.window - core) // 2
        beyond = start + wanted.shape * core - volume.block.voxels.shape
        padded = np.pad(volume.block.voxels, np.transpose([margin - start, margin + beyond]), "symmetric")
        windows = torch.from_numpy(padded).to(device := device_of(self))
        for axis in range(3):
            windows = windows.unfold(axis, self.window[axis], self.core[axis])
        cores, at_once = np.argwhere(wanted), (1 if device.type == "cpu" else 16) * 600_000 // math.prod(self.window)
        for rows in batched(range(len(cores)), max(1, at_once)):
            tiles = cores[rows[0] : rows[-1] + 1]
            middles = start + tiles * core + (core - 1) / 2
            place = torch.tensor(places(volume.block, middles), dtype=torch.float32, device=device)
            with running(self):
                out = self(scaled(windows[*torch.from_numpy(tiles.T).to(device)][:, None]), place).float()
            yield tiles, middles, out


class MapSweep(Sweep):
    """Its net gives a logit for each cell of the core: (windows, depth, height, width)."""

    def scores(self, volume: SearchVolume) -> Block:
        """The map, placed in the volume's voxels."""
        (start, wanted), grid = self.tiling(volume), None
        for tiles, _, out in self.answers(volume):
            if grid is None:
                grid = np.full(np.column_stack([wanted.shape, out.shape[1:]]).ravel().tolist(), -np.inf, np.float32)
            grid[tiles[:, 0], :, tiles[:, 1], :, tiles[:, 2]] = out.cpu().numpy()
        assert grid is not None  # a region is never empty
        cell = np.divide(self.core, grid.shape[1::2])
        return Block(grid.reshape(np.multiply(wanted.shape, grid.shape[1::2])), start + (cell - 1) / 2, cell)

    def propose(self, volume: SearchVolume, floor: float) -> np.ndarray:
        return peaks(self.scores(volume), floor)


class MaskSweep(MapSweep):
    """Segments nodules, taught as balls, by Dice's loss. A mark is a piece of the mask."""

    level, smallest_mm3 = 0.0, 0.0  # the mask's logit, and the least piece

    def segment(self, x: Tensor) -> Tensor:
        """Logits (windows, depth, height, width) at 1 mm, centred on the window and at least as large as the core."""
        raise NotImplementedError

    def forward(self, x: Tensor, place: Tensor) -> Tensor:
        return middle(self.segment(x), self.core)

    def loss(self, x: Tensor, place: Tensor, marks: Tensor) -> Tensor:
        logits = self.segment(x).float()
        voxels = lattice(tuple(logits.shape[1:])).to(x.device, non_blocking=True)
        depth = marks[:, None, :, 3] / 2 - torch.cdist(voxels.expand(len(x), -1, -1), marks[..., :3])
        is_nodule = marks[:, None, :, 4] == NODULE
        truth = ((depth > -0.5) & is_nodule).any(2).float()
        counts = 1 - ((depth > -1) & ~is_nodule).any(2).float() * (1 - truth)
        logits, sizes = logits.flatten(1), truth.sum(1)
        found = logits.sigmoid() * counts
        dice = 2 * (found * truth).sum(1) / (found.square().sum(1) + sizes + 1)
        # Dice says nothing of a window without a nodule, so cross-entropy stands beside it.
        errors = F.binary_cross_entropy_with_logits(logits, truth, counts, reduction="none").sum(1)
        return ((1 - dice) * (sizes > 0) + 0.5 * errors / (sizes + 0.02 * truth.shape[1])).mean()

    def propose(self, volume: SearchVolume, floor: float) -> np.ndarray:
        scores = self.scores(volume)
        return blobs(scores, scores.voxels > self.level, self.smallest_mm3)


class BoxSweep(Sweep):
    """Its net gives boxes (windows, boxes, 5): z, y, x from the window's middle, diameter and logit."""

    def propose(self, volume: SearchVolume, floor: float) -> np.ndarray:
        marks = []
        for _, middles, boxes in self.answers(volume):
            reach = torch.tensor(self.core, device=boxes.device) / 2 + 1
            boxes[..., 4].masked_fill_((boxes[..., :3].abs() > reach).any(2), -torch.inf)
            best = boxes[..., 4].topk(min(boxes.shape[1], 4 + math.prod(self.core) // 200)).indices
            rows = boxes.take_along_dim(best[..., None], 1).cpu().numpy()
            rows[..., :3] += middles[:, None]
            marks.append(rows[rows[..., 4] > floor])
        return np.concatenate(marks)


def _marks_around(volume: Volume, center: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """The nearest findings, as a window at `center` sees them."""
    marks = volume.marks.copy()
    marks[:, :3] = (marks[:, :3] - center) @ np.linalg.inv(turn).T
    marks[:, 3] /= np.cbrt(abs(np.linalg.det(turn)))
    nearest = np.argsort(np.linalg.norm(marks[:, :3], axis=1) - 20 * (marks[:, 4] == NODULE))
    return np.vstack([marks[nearest], np.tile(_NO_MARK, (_MARKS_A_WINDOW, 1))])[:_MARKS_A_WINDOW]


def three_slices(x: Tensor, zoom: int) -> Tensor:
    """A window 6 mm deep as a picture whose channels are slices of 2 mm."""
    return F.interpolate(x[:, 0].unflatten(1, (3, 2)).mean(2), scale_factor=zoom, mode="bilinear")
