"""A net that judges one spot at a time, with the way it looks at it and the loss it learns by."""

from collections.abc import Callable, Sequence
from itertools import batched

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.special import expit
from torch import Tensor, nn
from torch.nn import functional as F

from nodulecad.ct.resample import Block
from nodulecad.methods.parts.layers import device_of, running
from nodulecad.methods.parts.looks import UPRIGHT, Look, level_turn, scaled
from nodulecad.methods.parts.spots import Spot
from nodulecad.methods.trainer import Trainer

type JudgeLoss = Callable[[Tensor, Tensor], Tensor]
"""Of a net's outputs and the truth. Its rows are: the label; z, y, x from the patch's middle to the spot, and its
diameter, in mm; then the spot's facts."""

_VOXELS_A_BATCH = 1_000_000


def cross_entropy(out: Tensor, truth: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(out[:, 0], truth[:, 0])


def fused(logits: ArrayLike, weights: Sequence[float] | None = None) -> np.ndarray:
    """The logit of the weighted mean of several nets' probabilities."""
    rows = np.asarray(logits, float)
    return np.subtract(*(np.log(np.average(expit(side), 0, weights) + 1e-30) for side in (rows, -rows)))


class Judge(nn.Module):
    """`net` gives a row for each patch, a logit first. Its lazy layers get their sizes here."""

    def __init__(self, look: Look, net: nn.Module, loss: JudgeLoss = cross_entropy) -> None:
        super().__init__()
        self.look, self.net, self.loss = look, net, loss
        blank = look(Spot(Block(np.zeros((8, 8, 8), np.int16), np.zeros(3), np.ones(3)), np.full(3, 4.0)))
        self._batch = max(1, _VOXELS_A_BATCH // blank.numel())
        with torch.no_grad():
            self.width = self.eval()(blank[None], torch.zeros(1, 3)).shape[1]

    def forward(self, hu: Tensor, place: Tensor) -> Tensor:
        """`place` is where in the lungs each patch lies, for the few nets that ask."""
        return self.net(scaled(hu)).flatten(1).float()

    def outputs(self, spots: Sequence[Spot], turn: np.ndarray = UPRIGHT) -> np.ndarray:
        rows = [np.empty((0, self.width), np.float32)]
        with running(self) as device:
            for batch in batched(spots, self._batch):
                hu = torch.stack([self.look(spot, turn) for spot in batch]).to(device)
                place = torch.tensor(np.array([spot.place for spot in batch]), dtype=torch.float32, device=device)
                rows.append(self(hu, place).cpu().numpy())
        return np.concatenate(rows)

    def logits(self, spots: Sequence[Spot], turns: Sequence[np.ndarray] = (UPRIGHT,)) -> np.ndarray:
        """The mean over some looks."""
        return np.mean([self.outputs(spots, turn)[:, 0] for turn in turns], axis=0)

    def learn(
        self,
        trainer: Trainer,
        positives: Sequence[Spot],
        negatives: Sequence[Spot],
        *,
        jitter: float | tuple[float, float, float] = 1.0,
        turn: Callable[[np.random.Generator], np.ndarray] = level_turn,
        positive_share: float = 0.5,
        rate: float = 1e-3,
        share: float = 1,
    ) -> None:
        """`jitter` is the standard deviation, in mm, of each patch's distance from its spot."""
        # A finder may have made no mistake to learn from.
        negatives = negatives or trainer.cases.anywhere(1000, trainer.rng)

        def loss(batch: int, rng: np.random.Generator) -> Tensor:
            patches, rows = [], []
            for label in np.arange(batch) < max(1, round(positive_share * batch)):
                among = positives if label else negatives
                spot, place = trainer.cases.alike(among[int(rng.integers(len(among)))], rng)
                matrix, offset = turn(rng), rng.normal(0, jitter, 3)
                patches.append(self.look(spot.moved(-matrix @ offset), matrix))
                rows.append([*place, label, *offset, spot.diameter / np.cbrt(abs(np.linalg.det(matrix))), *spot.facts])
            table = torch.tensor(rows, dtype=torch.float32).to(device := device_of(self))
            return self.loss(self(torch.stack(patches).to(device), table[:, :3]), table[:, 3:])

        trainer.fit(self, loss, rate, share)
