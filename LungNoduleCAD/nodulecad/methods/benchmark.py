"""Trains, scores and times a set of methods under one budget."""

import json
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from nodulecad.ct import load_scan
from nodulecad.ct.resample import Block
from nodulecad.errors import InputError
from nodulecad.files import write_text
from nodulecad.methods.base import Method
from nodulecad.methods.catalogue import catalogue
from nodulecad.methods.results import Row, write_results
from nodulecad.methods.run import train_method
from nodulecad.methods.tasks.detection import Reducer
from nodulecad.methods.trainer import Budget
from nodulecad.pipeline import detect, warm_up
from nodulecad.progress import Progress, part, silent
from nodulecad.settings import MethodSize
from nodulecad.training.pack import Volume

_WORTH_REPEATING_S = 3  # a shorter run is timed three times


@dataclass(frozen=True)
class Benchmark:
    """Each method has a folder in `out`, which `detect` takes as its models. What is there is not done again."""

    training: list[Volume]
    held: list[Volume]
    out: Path
    budget: Budget
    size: MethodSize
    device: torch.device

    def run(self, kinds: Sequence[type[Method]], progress: Progress = silent) -> tuple[list[Row], list[str]]:
        """The rows, with those already in `out`, and why any method has none. Results are written after each row."""
        earlier = [
            kind for kind in catalogue().values() if (self.out / kind.name / f"{kind.slot}.safetensors").exists()
        ]
        kinds, rows, failures = [*dict.fromkeys([*earlier, *kinds])], list[Row](), []
        for done, kind in enumerate(kinds):
            try:
                card = self.train(kind, part(progress, done / len(kinds), (done + 1) / len(kinds)))
                rows.append(Row(kind, card, self.seconds(kind)))
            except (InputError, torch.OutOfMemoryError) as error:
                failures.append(f"{kind.name}: {error}")
                continue
            write_results(rows, self.out)
        return rows, failures

    def train(self, kind: type[Method], progress: Progress = silent) -> dict[str, Any]:
        def named(fraction: float, step: str) -> None:
            progress(fraction, f"{kind.name}: {step}")

        options: dict[str, Any] = {"size": self.size, "device": self.device, "progress": named}
        return train_method(kind, self.training, self.held, self.out / kind.name, self.budget, **options)

    def seconds(self, kind: type[Method]) -> float | None:
        """A warm `detect` on the CPU, with the method in its slot, of the lungs of the first held-out scan."""
        folder, scans = self.out / kind.name, [volume for volume in self.held if volume.whole]
        if not scans:
            return None
        weights = warm_up("cpu", folder).models.version()
        kept = json.loads(path.read_bytes()) if (path := folder / "seconds.json").exists() else {}
        if weights not in kept:
            kept = {weights: _time_detect(scans[0], folder, by_log=issubclass(kind, Reducer))}
            write_text(path, json.dumps(kept))
        return kept[weights]


def _time_detect(volume: Volume, models: Path, by_log: bool) -> float:
    searched, times = volume.searched(), list[float]()
    cells = searched.cells
    scan, region = load_scan(searched.block.image()), Block(cells.voxels.view(np.uint8), cells.origin, cells.spacing)
    while len(times) < 3 and min(times, default=0) < _WORTH_REPEATING_S:
        started = time.perf_counter()
        detect(scan, region=region.image(), candidates="log" if by_log else "unet", device="cpu", models=models)
        times.append(time.perf_counter() - started)
    return statistics.median(times)
