"""Running a batch from Slicer, in a worker of its own that outlives the scene."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import qt

from LungNoduleCADLib.logic.job import Job
from LungNoduleCADLib.logic.stages import EngineLogic
from LungNoduleCADLib.logic.worker import background
from LungNoduleCADLib.logic.worklist import worklist
from nodulecad.batch import is_batch
from nodulecad.errors import InputError

TASK = "nodulecad.remote.batch:run"
LIST_MS = 2000


class BatchLogic(EngineLogic):
    latest: ClassVar[Job | None] = None

    def start(self, inputs: str | Path | Sequence[str | Path], out: str | Path, **options: Any) -> Job:
        """Returns at once; the worklist fills as scans are done. `options` are those of `nodulecad.batch.run_batch`."""
        if self.latest and self.latest.running:
            raise InputError("A batch is running. Wait for it or cancel it; the same inputs and folder resume it.")
        *sources, folder = (
            Path(path).expanduser().absolute()
            for path in (*([inputs] if isinstance(inputs, str | Path) else inputs), out)
        )
        job = background("batch").submit(TASK, list(map(str, sources)), str(folder), **self.options, **options)
        BatchLogic.latest = job
        _Listing(job, folder)
        worklist().notify()
        return job


class _Listing:
    """Keeps the worklist up with a running batch, until the reader opens another."""

    def __init__(self, job: Job, folder: Path) -> None:
        self._folder, self._followed = folder, {folder, worklist().folder}
        self._job = job.on_end(lambda job: self._list())
        self._list_later()

    def _list_later(self) -> None:
        pause_ms = LIST_MS + 10 * len(worklist().entries)  # a long list takes a while to take in
        qt.QTimer.singleShot(pause_ms, lambda: self._list() if self._job.running else None)

    def _list(self) -> None:
        if worklist().folder not in self._followed:
            return
        if worklist().loading:  # perhaps another batch
            qt.QTimer.singleShot(100, lambda: self._list())
        elif is_batch(self._folder):
            worklist().load(self._folder).on_end(self._go_on)
        else:
            self._list_later()

    def _go_on(self, listed: Job) -> None:
        self._followed = {self._folder}
        self._list_later()
