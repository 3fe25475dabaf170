"""Counts a step's tasks, and tells the caller how long the rest will take."""

import math
import time
from datetime import timedelta

from nodulecad.progress import Progress

_STEADY_S = 0.25  # thousands of quick tasks must not flood the caller


class Meter:
    def __init__(self, progress: Progress, step: str, total: int = 0) -> None:
        """`step` may have a place for the count, and one for the total."""
        self.done = self.failed = 0
        self._progress, self._step, self._total = progress, step, total
        self._started = self._counted = time.monotonic()
        self._shown = -math.inf

    def count(self, failed: bool = False) -> None:
        self.done += 1
        self.failed += failed
        self._counted = time.monotonic()

    def show(self, workers: int) -> None:
        if (now := time.monotonic()) - self._shown < _STEADY_S:
            return
        self._shown = now
        words = [self._step.format(self.done, self._total)]
        if self.failed:
            words.append(f"{self.failed} failed")
        if not workers:
            words.append("waiting for a worker to join the scheduler")
        elif self.done > self.failed:  # refusals alone take no time, and say nothing of the pace
            left = (self._counted - self._started) / self.done * (self._total - self.done)
            words.append(f"{timedelta(seconds=round(left))} left")
        self._progress(self.done / (self._total or 1), ", ".join(words))
