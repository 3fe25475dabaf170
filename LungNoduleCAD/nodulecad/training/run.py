"""Trains one net from a pack, and writes its weights and learning curve."""

from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from nodulecad.nets.weights import NETS, Models, laid_out, load_net, read_weights, write_weights
from nodulecad.progress import Progress, silent
from nodulecad.tables import write_table
from nodulecad.training.calibrate import calibrate, search_volumes
from nodulecad.training.centre_task import CentreTask
from nodulecad.training.loop import Schedule, Task, fit
from nodulecad.training.outline_task import OutlineTask
from nodulecad.training.pack import read_pack, split_pack
from nodulecad.training.ratings_fit import fit_rater

WIDTHS = {"screen": 16, "classifier": 32, "outline": 32}


def train_net(
    name: str,
    pack: Path,
    out: Path,
    schedule: Schedule,
    *,
    device: torch.device,
    start: Path | None = None,
    hold_out: Collection[str] = ("validation",),
    progress: Progress = silent,
) -> Path:
    """From scratch, or from the weights in `start`. Run again with the same arguments to resume."""
    volumes = read_pack(pack, hold_out)
    task: Task = OutlineTask(volumes) if name == "outline" else CentreTask(volumes)
    torch.manual_seed(schedule.seed)
    net = load_net(name, start) if start else NETS[name](WIDTHS[name])
    card: dict[str, Any] = {"width": WIDTHS[name], "patients": [], "stages": []}
    card |= read_weights(start)[1] if start else {}
    out.mkdir(parents=True, exist_ok=True)
    losses = fit(laid_out(net, device), task, schedule, out / f"{name}.checkpoint", progress)
    # A fine-tuned net has also seen the patients of the net that it started from.
    card |= {"patients": sorted({*card["patients"], *task.patients}), "stages": [*card["stages"], asdict(schedule)]}
    tensors = {key: t.half() if t.is_floating_point() else t for key, t in net.state_dict().items()}
    write_weights(out / f"{name}.safetensors", tensors, card)
    write_curve(out / f"{name}-learning", losses)
    return out / f"{name}.safetensors"


def train_head(
    name: str,
    pack: Path,
    out: Path,
    *,
    device: torch.device,
    hold_out: Collection[str] = ("validation",),
    progress: Progress = silent,
) -> Path:
    """Fits `ratings` or `calibration` to the nets in `out`, or else to the shipped ones. Takes minutes at most."""
    training, held = split_pack(pack, hold_out)
    models = Models(device, out if any(out.glob("*.safetensors")) else None)
    if name == "ratings":
        volumes = [volume for volume in training if len(volume.outlined)]
        tensors = fit_rater(models.net("outline"), volumes, progress)
    else:
        volumes, tensors = held, calibrate(search_volumes(models, held, progress))
    out.mkdir(parents=True, exist_ok=True)
    write_weights(out / f"{name}.safetensors", tensors, {"patients": sorted({v.patient_id for v in volumes})})
    return out / f"{name}.safetensors"


def write_curve(stem: Path, losses: list[float]) -> None:
    write_table(stem.with_suffix(".csv"), ["step", "loss"], enumerate(losses, 1))
    span = max(1, len(losses) // 40)
    figure = Figure(figsize=(6, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(range(1, len(losses) + 1), losses, color="0.8", linewidth=0.5)
    axes.plot(range(span, len(losses) + 1), np.convolve(losses, np.ones(span) / span, "valid"))
    axes.set(xlabel="Step", ylabel="Training loss", yscale="log", title=stem.name.replace("-", ": ") + " curve")
    figure.savefig(stem.with_suffix(".png"), dpi=120)
