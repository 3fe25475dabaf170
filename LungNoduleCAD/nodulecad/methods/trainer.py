"""Gives a method its data and its budget, and runs the one training loop for it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from nodulecad.methods.parts.cases import Cases
from nodulecad.progress import Progress, silent
from nodulecad.training.loop import Schedule, Task, fit
from nodulecad.training.pack import Volume

type Loss = Callable[[int, np.random.Generator], Tensor]
"""Draws a batch of the given size, and gives a net's loss on it."""


@dataclass(frozen=True)
class Budget:
    """What each net of a method gets. Rounds, cascades and fine-tuning share one net's steps."""

    steps: int
    batch: int
    seed: int = 0

    @property
    def searches(self) -> int:
        """How many scans one search for false marks covers: one for each 1,600 patches."""
        return int(np.clip(self.steps * self.batch // 1600, 2, 100))


class Trainer:
    def __init__(
        self, volumes: list[Volume], budget: Budget, device: torch.device, folder: Path, progress: Progress = silent
    ) -> None:
        """`folder` takes a checkpoint for each net, from which the same run resumes."""
        self.cases, self.budget, self.device = Cases(volumes, budget.searches), budget, device
        self.rng = np.random.default_rng(budget.seed)
        self.curves: list[list[float]] = []  # the losses of each net trained so far
        self._folder, self._progress = folder, progress

    def fit(self, net: nn.Module, loss: Loss, rate: float = 3e-3, share: float = 1) -> None:
        """Trains `net` for `share` of the budget's steps, and leaves it ready for use."""
        self.fit_task(net, _Plain(self.cases.patients, loss), rate, share)

    def fit_task(self, net: nn.Module, task: Task, rate: float = 3e-3, share: float = 1) -> None:
        number = len(self.curves) + 1
        steps = max(1, round(share * self.budget.steps))
        schedule = Schedule(steps, self.budget.batch, rate, 100 * self.budget.seed + number)
        self._folder.mkdir(parents=True, exist_ok=True)

        def progress(fraction: float, step: str) -> None:
            self._progress(fraction, f"Net {number}. {step}")

        self.curves.append(fit(net, task, schedule, self._folder / f"{number}.checkpoint", progress))
        net.eval().zero_grad()


@dataclass
class _Plain:
    patients: set[str]
    draw: Loss

    def loss(self, net: nn.Module, batch: int, rng: np.random.Generator) -> Tensor:
        return self.draw(batch, rng)

    def review(self, net: nn.Module, done: float) -> None:
        """Methods seek their mistakes between nets, not within one."""
