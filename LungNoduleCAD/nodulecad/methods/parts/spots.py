"""A place in a scan that a net is asked about."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from nodulecad.candidates import Candidate
from nodulecad.ct.resample import Block
from nodulecad.training.pack import Volume

CROP_MM = 100  # a block that is smaller every way is a crop, and does not show where in the chest it lay
_MIDDLE_OF_A_LUNG = np.array([0, 0, 0.5])


@dataclass(frozen=True)
class Spot:
    """`center` is z, y, x in the source's voxels, which are 1 mm. `facts` are further targets for a net."""

    source: Volume | Block
    center: np.ndarray
    diameter: float = 5.0
    score: float = 0.0
    facts: tuple[float, ...] = ()

    @property
    def block(self) -> Block:
        return self.source.block() if isinstance(self.source, Volume) else self.source

    @property
    def place(self) -> np.ndarray:
        return places(self.block, self.center)

    @classmethod
    def of(cls, block: Block, candidate: Candidate) -> Self:
        return cls(block, block.index(candidate.center_lps), candidate.diameter_mm, candidate.score)

    def moved(self, by: ArrayLike) -> Self:
        return replace(self, center=self.center + by)

    def candidate(self, probability: float | None = None) -> Candidate:
        x, y, z = self.block.lps(self.center).tolist()
        return Candidate((x, y, z), float(self.diameter), float(self.score), probability)


def spots_of(source: Volume | Block, marks: np.ndarray) -> list[Spot]:
    """From rows of z, y, x, diameter and score."""
    return [Spot(source, mark[:3], float(mark[3]), float(mark[4])) for mark in marks]


def scored(spots: Sequence[Spot], scores: Iterable[float]) -> list[Spot]:
    return [replace(spot, score=float(score)) for spot, score in zip(spots, scores, strict=True)]


def places(block: Block, centers: np.ndarray) -> np.ndarray:
    """Where in the lungs' box each centre lies, from -1 to 1 on each axis."""
    if max(block.voxels.shape) < CROP_MM:
        return np.zeros_like(centers, float) + _MIDDLE_OF_A_LUNG
    return 2 * centers / np.array(block.voxels.shape) - 1
