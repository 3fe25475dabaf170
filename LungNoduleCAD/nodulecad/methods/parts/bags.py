"""A patient as a bag of spots, and nets that learn from the bag's label alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor, nn
from torch.nn import functional as F

from nodulecad.ct.resample import Block
from nodulecad.errors import InputError
from nodulecad.methods.parts.batches import some
from nodulecad.methods.parts.layers import running
from nodulecad.methods.parts.spots import Spot
from nodulecad.methods.trainer import Trainer

_CUBE_MM = 50
_NO_SPOT = -20.0  # a logit
_STEP = 8


@dataclass(frozen=True)
class Bag:
    spots: list[Spot]
    cancer: bool = False
    patient_id: str = ""
    detected: bool = True  # False: the spots are the readers' nodules
    scan: Callable[[], Block] | None = None  # called late, as a block holds its file open. None: cubes stand for it
    earlier: Callable[[Spot], Spot] | None = None  # gives the same place in the prior scan


def in_cube(spot: Spot) -> Spot:
    """With no more around it than a cube shows, and so with no known place in the lungs."""
    block = spot.block
    low = (np.rint(spot.center).astype(int) - _CUBE_MM // 2).clip(0, np.subtract(block.voxels.shape, 1))
    cube = Block(block.voxels[*map(slice, low, low + _CUBE_MM)].copy(), block.origin + low, block.spacing)
    return replace(spot, source=cube, center=spot.center - low)


def spots_in(bags: Sequence[Bag]) -> list[Spot]:
    return [spot for bag in bags for spot in bag.spots]


def by_bag(logits: Tensor, bags: Sequence[Bag]) -> Tensor:
    """Each spot's logit, in a row for each bag."""
    rows = logits.float().flatten().split([len(bag.spots) for bag in bags])
    return nn.utils.rnn.pad_sequence(list(rows), batch_first=True, padding_value=_NO_SPOT)


def perceptron(inputs: int) -> nn.Sequential:
    """A spot's logit for `noisy_or`. It starts low, or every bag of a few spots would start as cancer."""
    last = nn.Linear(64, 1)
    nn.init.constant_(last.bias, -2)
    return nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), last)


def noisy_or(rows: Tensor) -> Tensor:
    """The logit that any in a row is cancer, if each is so independently."""
    surprise = F.softplus(rows).sum(1) + 1e-7
    return surprise + (-(-surprise).expm1()).log()


class BagJudge(nn.Module):
    """`forward(bags, rng)` gives a logit for each bag. `rng` is None but in training."""

    def choose(self, spots: list[Spot], rng: np.random.Generator | None) -> list[Spot]:
        """Which of a detector's spots, given best first, it looks at."""
        return spots

    def loss(self, logits: Tensor, truth: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(logits, truth)

    def of_nothing(self) -> float:
        """The logit of a scan in which nothing was found."""
        return -10

    def logits(self, bags: Sequence[Bag]) -> np.ndarray:
        with running(self):
            return np.array(
                [self([self._chosen(b, None)], None).item() if b.spots else self.of_nothing() for b in bags]
            )

    def learn(self, trainer: Trainer, bags: list[Bag], false: list[Spot], rate: float = 3e-3, share: float = 1) -> None:
        """A few of `false` join each batch's bags, as a detector's own will hold false marks."""
        kinds = [[bag for bag in bags if bag.spots and bag.cancer == cancer] for cancer in (False, True)]
        if not all(kinds):
            raise InputError("The detector found nothing in the patients with cancer, or without. Train it for longer.")

        def loss(batch: int, rng: np.random.Generator) -> Tensor:
            drawn = [self._chosen(bag, rng) for kind in kinds for bag in some(kind, max(1, batch // 4), rng)]
            # They round the count up, as each new size of batch has its kernels compiled afresh.
            for spot in some(false, _STEP - len(spots_in(drawn)) % _STEP, rng) if false else ():
                row = rng.integers(len(drawn))
                drawn[row] = replace(drawn[row], spots=[*drawn[row].spots, in_cube(spot)])
            logits = self(drawn, rng)
            return self.loss(logits, logits.new_tensor([bag.cancer for bag in drawn]))

        trainer.fit(self, loss, rate, share)

    def _chosen(self, bag: Bag, rng: np.random.Generator | None) -> Bag:
        return replace(bag, spots=self.choose(bag.spots, rng)) if bag.detected else bag
