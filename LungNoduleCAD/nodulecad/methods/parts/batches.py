"""Patches for the nets that do not learn one labelled spot at a time."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from nodulecad.methods.parts.looks import Look, level_turn, scaled
from nodulecad.methods.parts.spots import Spot


def some[T](among: Sequence[T], count: int, rng: np.random.Generator) -> list[T]:
    return [among[row] for row in rng.integers(len(among), size=count).tolist()]


def patches(
    look: Look, spots: Sequence[Spot], device: torch.device, rng: np.random.Generator | None, jitter: float = 0.7
) -> Tensor:
    """A net's input. With `rng`, each patch is turned and moved for training."""
    cuts = [look(spot.moved(rng.normal(0, jitter, 3)), level_turn(rng)) if rng else look(spot) for spot in spots]
    return scaled(torch.stack(cuts).to(device))
