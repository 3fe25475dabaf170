"""The ways in which nets look at a spot."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from nodulecad.methods.parts.spots import Spot
from nodulecad.nets.patches import Shape, cut
from nodulecad.training.augment import random_turn

UPRIGHT = np.eye(3)
_HALF = np.sqrt(0.5)
_AXIAL = [UPRIGHT, UPRIGHT[:, [1, 0, 2]], UPRIGHT[:, [2, 0, 1]]]
_DIAGONAL = [np.array([[_HALF, lean, 0], [-lean, _HALF, 0], [0, 0, 1]]) for lean in (_HALF, -_HALF)]
# Turns that make the axial plane each of a cube's planes of symmetry: axial, coronal, sagittal, then six diagonal.
PLANES = (*_AXIAL, *(np.roll(turn, by, 0) for by in range(3) for turn in _DIAGONAL))


class Look(Protocol):
    def __call__(self, spot: Spot, turn: np.ndarray = UPRIGHT) -> Tensor:
        """Hounsfield units, channels first. `turn` takes the patch's axes to the scan's."""


@dataclass(frozen=True)
class Box:
    """One channel of `shape` voxels, each `mm` in size."""

    shape: Shape
    mm: float | tuple[float, float, float] = 1.0

    def __call__(self, spot: Spot, turn: np.ndarray = UPRIGHT) -> Tensor:
        return cut(spot.block.voxels, spot.center, turn * self.mm, self.shape)


@dataclass(frozen=True)
class Planes:
    """A channel for each of the first `count` of `PLANES`: squares of `pixels`, `field_mm` wide."""

    count: int
    pixels: int
    field_mm: float

    def __call__(self, spot: Spot, turn: np.ndarray = UPRIGHT) -> Tensor:
        plane = Box((1, self.pixels, self.pixels), self.field_mm / self.pixels)
        return torch.cat([plane(spot, turn @ own)[0] for own in PLANES[: self.count]])


def level_turn(rng: np.random.Generator) -> np.ndarray:
    """The usual augmentation: any turn about z, mirrored, and stretched by up to a tenth."""
    return random_turn(rng, tumble=0)


def scaled(hu: Tensor) -> Tensor:
    """Air to bone, at about unit scale."""
    return (hu.float().clamp(-1000, 600) + 500) / 500


def unscaled(x: Tensor) -> Tensor:
    return 500 * x - 500
