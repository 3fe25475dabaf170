"""A method's first stage, and how maps of scores become marks."""

from itertools import product

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn

from nodulecad.candidates import Candidate
from nodulecad.candidates.log import log_candidates
from nodulecad.candidates.merge import distinct
from nodulecad.candidates.volume import SearchVolume
from nodulecad.ct.resample import Block
from nodulecad.methods.parts.spots import Spot
from nodulecad.methods.trainer import Trainer

MOST_PROPOSALS = 20_000  # a young net fires everywhere
_MOST_CELLS = 200_000
_NEIGHBOURS = np.array([step for step in product((-1, 0, 1), repeat=3) if any(step)])


class Finder(nn.Module):
    """Marks are rows of z, y, x in the volume's voxels, diameter and score.

    It keeps every mark above its `floor`, never the best so many, so that a nodule fares alike in a crop and a scan.
    """

    floor: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("floor", torch.tensor(-1e9))

    def propose(self, volume: SearchVolume, floor: float) -> np.ndarray:
        """Marks in any order. They may overlap, lie outside the region, or score below `floor`."""
        raise NotImplementedError

    def find(self, volume: SearchVolume, most: float = np.inf) -> np.ndarray:
        """Distinct marks in the region, best first."""
        marks = self.propose(volume, floor := float(self.floor))
        marks = marks[(marks[:, 4] > floor) & volume.cells.nearest(volume.block.lps(marks[:, :3]))]
        marks = marks[np.argsort(-marks[:, 4], kind="stable")[:MOST_PROPOSALS]]
        return marks[distinct(marks[:, :3], marks[:, 3], marks[:, 4], most)]

    def settle(self, trainer: Trainer, a_scan: int = 150) -> list[Spot]:
        """Sets the floor at which training scans get `a_scan` false marks each, and gives those and crops' own."""
        self.floor.fill_(-1e9)

        def find(volume: SearchVolume) -> np.ndarray:
            return self.find(volume, 2 * a_scan + 50 if volume.region.size > 50**3 else 12)

        false = trainer.cases.false_marks(find, trainer.rng)
        ranked = sorted((spot.score for spot in false if getattr(spot.source, "whole", False)), reverse=True)
        count = a_scan * min(len(trainer.cases.scans), trainer.cases.searches)
        if len(ranked) > count:  # just below, as scores may tie
            self.floor.fill_(ranked[count] - 1e-4 * (1 + abs(ranked[count])))
        return [spot for spot in false if spot.score > self.floor.item()]


class LogFinder(Finder):
    """The product's LoG candidates. They also stand for the CAD systems that some papers took candidates from."""

    def propose(self, volume: SearchVolume, floor: float) -> np.ndarray:
        return marks_of(log_candidates(volume), volume.block)

    def find(self, volume: SearchVolume, most: float = np.inf) -> np.ndarray:
        return self.propose(volume, -np.inf)

    def settle(self, trainer: Trainer, a_scan: int = 150) -> list[Spot]:
        """Otsu's threshold is its floor."""
        return trainer.cases.false_marks(self.find, trainer.rng)


def marks_of(candidates: list[Candidate], block: Block) -> np.ndarray:
    return np.reshape([(*block.index(c.center_lps), c.diameter_mm, c.score) for c in candidates], (-1, 5))


def peaks(scores: Block, floor: float, diameter: float = 5) -> np.ndarray:
    """The local maxima of a map whose origin and spacing are in a volume's voxels, each leaning to its better side."""
    grid = np.pad(scores.voxels, 1, constant_values=-np.inf)
    cells = np.flatnonzero(grid > floor)
    if len(cells) > _MOST_CELLS:
        cells = cells[np.argpartition(-grid.flat[cells], _MOST_CELLS)[:_MOST_CELLS]]
    steps = _NEIGHBOURS @ np.array(grid.strides) // grid.itemsize
    for step in steps:
        cells = cells[grid.flat[cells] >= grid.flat[cells + step]]
    best = grid.flat[cells]
    weights = np.exp(grid.flat[cells[:, None] + steps] - best[:, None])
    index = (
        np.transpose(np.unravel_index(cells, grid.shape)) - 1 + weights @ _NEIGHBOURS / (1 + weights.sum(1))[:, None]
    )
    return np.column_stack([scores.origin + scores.spacing * index, np.full(len(best), diameter), best])


def blobs(scores: Block, inside: np.ndarray, smallest_mm3: float = 0) -> np.ndarray:
    """Each connected piece of `inside`, at its centroid, with its highest score."""
    labels, count = ndimage.label(inside)
    index, own = np.argwhere(inside), labels[inside] - 1
    cells, best = np.bincount(own, minlength=count), np.full(count, -np.inf)
    np.maximum.at(best, own, scores.voxels[inside])
    centers = np.transpose([np.bincount(own, along, count) for along in index.T]) / cells[:, None]
    mm3 = cells * scores.spacing.prod()
    diameters = np.cbrt(6 * mm3 / np.pi).clip(3, 30)
    return np.column_stack([scores.origin + scores.spacing * centers, diameters, best])[mm3 >= smallest_mm3]
