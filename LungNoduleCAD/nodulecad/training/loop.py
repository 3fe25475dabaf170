"""The one training loop: seeded, and resumable from its checkpoint."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from nodulecad.errors import InputError
from nodulecad.nets.runtime import fast_bfloat16
from nodulecad.progress import Progress

_CHECKPOINT_STEPS = 100


class Task(Protocol):
    patients: set[str]

    def loss(self, net: nn.Module, batch: int, rng: np.random.Generator) -> Tensor: ...

    def review(self, net: nn.Module, done: float) -> None:
        """Called before each step with the fraction done, so that a task can look at the net's mistakes."""


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    rate: float
    seed: int = 0

    def rate_at(self, step: int) -> float:
        """A short warm-up, then half a cosine."""
        done = step / self.steps
        return self.rate * min(0.04 + done / 0.03, (1 + math.cos(math.pi * done)) / 2)


def fit(net: nn.Module, task: Task, schedule: Schedule, checkpoint: Path, progress: Progress) -> list[float]:
    """Trains `net` in place, and gives the loss of each step."""
    device = next(net.parameters()).device
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.1, fused=True)
    losses: list[float] = []
    # A task's `memory` is what its reviews found.
    parts: dict[str, Any] = {"net": net, "optimiser": optimiser}
    run = asdict(schedule) | {"patients": sorted(task.patients)}
    if checkpoint.exists():
        losses = _resume(checkpoint, run, parts, task)
    for step in range(len(losses), schedule.steps):
        # Each step has its own seed, so that a resumed run repeats an unbroken one.
        rng = np.random.default_rng([schedule.seed, step])
        torch.manual_seed(int(rng.integers(2**62)))
        task.review(net, step / schedule.steps)
        optimiser.param_groups[0]["lr"] = schedule.rate_at(step)
        with torch.autocast(device.type, torch.bfloat16, enabled=fast_bfloat16(device)):
            loss = task.loss(net.train(), schedule.batch, rng)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(net.parameters(), 5)
        optimiser.step()
        losses.append(loss.item())
        if not math.isfinite(losses[-1]):
            raise InputError(
                f"The loss is {losses[-1]} at step {step + 1}. Train again with a lower rate or another seed."
            )
        if len(losses) % _CHECKPOINT_STEPS == 0 or len(losses) == schedule.steps:
            state = {name: part.state_dict() for name, part in parts.items()}
            _save(checkpoint, state | {"run": run, "losses": losses, "memory": getattr(task, "memory", {})})
        progress(len(losses) / schedule.steps, f"Step {len(losses)}, loss {np.mean(losses[-100:]):.3f}")
    return losses


def _save(path: Path, state: dict[str, Any]) -> None:
    torch.save(state, path.with_suffix(".part"))
    path.with_suffix(".part").replace(path)


def _resume(path: Path, run: dict[str, Any], parts: dict[str, Any], task: Task) -> list[float]:
    state = torch.load(path, "cpu", weights_only=True)
    if changed := [key for key in run if state["run"][key] != run[key]]:
        raise InputError(f"{path} is from a run with other {', '.join(changed)}. Use another --out, or delete it.")
    for name, part in parts.items():
        part.load_state_dict(state[name])
    getattr(task, "memory", {}).update(state["memory"])
    return state["losses"]
