"""Trains one method, scores it on the held-out patients, and saves it."""

import shutil
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from nodulecad.errors import InputError
from nodulecad.methods.base import Method
from nodulecad.methods.catalogue import address
from nodulecad.methods.saving import save_method
from nodulecad.methods.trainer import Budget, Trainer
from nodulecad.nets.weights import read_weights
from nodulecad.progress import Progress, part, silent
from nodulecad.settings import MethodSize
from nodulecad.training.pack import Volume
from nodulecad.training.run import write_curve


def budget_for(size: MethodSize, steps: int | None, batch: int | None, seed: int) -> Budget:
    """With what is not given, the usual: minutes a net on two cores at the reduced size."""
    if batch == 1:
        raise InputError("The batch is 1. Give at least 2, for a nodule and something else.")
    return Budget(steps or (20_000 if size == "paper" else 400), batch or 16, seed)


def train_method(
    kind: type[Method],
    training: list[Volume],
    held: list[Volume],
    out: Path,
    budget: Budget,
    *,
    size: MethodSize = "reduced",
    device: torch.device,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Gives the saved method's card, which holds its score. The same call resumes a run, or finds it done."""
    if not held:
        raise InputError("No patient is held out, and a method's probabilities are fitted to some. Use --hold-out.")
    run = {"method": address(kind), "size": size, "budget": asdict(budget)}
    run |= {"patients": _patients(training), "held_out": _patients(held)}
    if (saved := out / f"{kind.slot}.safetensors").exists():
        card = read_weights(saved)[1]
        if changed := [key for key in run if card.get(key) != run[key]]:
            raise InputError(f"{saved} is from a run with other {', '.join(changed)}. Use another --out, or delete it.")
        return card

    torch.manual_seed(budget.seed)
    method, checkpoints = kind(size).placed(device).eval(), out / f"{kind.name}-{size}-checkpoints"
    trainer, resumed = Trainer(training, budget, device, checkpoints, part(progress, 0, 0.8)), checkpoints.exists()
    started = time.perf_counter()
    method.learn(trainer)
    seconds = None if resumed else time.perf_counter() - started  # the rest of a broken run would flatter it
    score = method.validate(held, part(progress, 0.8, 1))
    card = run | {"score": asdict(score), "parameters": method.parameter_count(), "training_seconds": seconds}
    card |= {"trained_on": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type}
    out.mkdir(parents=True, exist_ok=True)
    if trainer.curves:
        write_curve(out / f"{kind.slot}-learning", [loss for curve in trainer.curves for loss in curve])
    save_method(method, out, card)
    shutil.rmtree(checkpoints, ignore_errors=True)
    return read_weights(saved)[1]


def _patients(volumes: list[Volume]) -> list[str]:
    return sorted({volume.patient_id for volume in volumes})
