"""Saves each change of a batch's readings, so that the reader need not remember to."""

import logging
from functools import cache
from pathlib import Path

import slicer
from LungNoduleCADLib.install import InstallError
from LungNoduleCADLib.logic import folders
from LungNoduleCADLib.logic.case import Case
from LungNoduleCADLib.logic.job import Job
from LungNoduleCADLib.logic.registry import cases
from LungNoduleCADLib.logic.worker import background
from LungNoduleCADLib.timers import one_shot
from nodulecad.errors import InputError

_SAVE_MS = 300  # a drag of the sensitivity makes many readings
_CATCH_UP_MS = 1000
_RETRY_MS = 5000


class Autosave:
    def __init__(self) -> None:
        self._cases: list[Case] = []  # held, since a closing scene drops its cases before it tells us
        self._behind: dict[Path, set[Path]] = {}  # by batch, the readings whose other files are yet to be written
        self._job: Job | None = None
        self._problems: dict[object, str] = {}
        self._save_timer, self._catch_up_timer = one_shot(self._save_idle), one_shot(self._catch_up)
        cases().listeners.append(self._on_change)
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.StartCloseEvent, lambda *event: self.flush())
        slicer.app.connect("aboutToQuit()", self.flush)

    @property
    def problems(self) -> list[str]:
        return list(self._problems.values())

    @property
    def busy(self) -> bool:
        """Whether a batch's tables or other files still lag behind its readings."""
        return bool(self._behind or (self._job and self._job.running))

    def flush(self) -> None:
        """Saves now, in Slicer's own process: a closing scene or application cannot wait for the worker."""
        for case in self._cases:
            self._save(case)

    def catch_up_soon(self, batch: Path, *reviewed: Path) -> None:
        self._behind.setdefault(batch, set()).update(reviewed)
        self._catch_up_timer.start(_CATCH_UP_MS)

    def _on_change(self) -> None:
        present = [case for case in cases().all() if folders.batch_of(case)]
        self._cases = present + [case for case in self._cases if case.unsaved and case not in present]
        if any(case.unsaved for case in self._cases):
            self._save_timer.start(_SAVE_MS)

    def _save_idle(self) -> None:
        """A busy case may be having an earlier reading written. Its job's end brings us back here."""
        for case in self._cases:
            if not case.busy:
                self._save(case)

    def _save(self, case: Case) -> None:
        if not case.unsaved:
            return
        batch, folder = folders.batch_of(case), folders.folder_of(case)
        assert batch and folder
        try:
            folders.save_alone(case, folder)
        except (InputError, OSError) as error:
            self._rescue(case, folder, error)
            return
        self._report(case.record.node.GetID(), None)
        if folder.is_relative_to(batch):
            self.catch_up_soon(batch, folder)

    def _rescue(self, case: Case, folder: Path, cause: Exception) -> None:
        """Neither this reader's work nor another's may be lost, so it goes on in a new folder."""
        key = case.record.node.GetID()
        try:
            folders.save_alone(case, spare := folders.new_folder())
        except (InputError, OSError) as error:
            self._report(key, f"A review is NOT saved; keep Slicer open. {cause} {error}")
            self._save_timer.start(_RETRY_MS)
        else:
            self._report(key, None)
            self._report(spare, f"Your review is saved in {spare}, and not in {folder}. {cause}")

    def _catch_up(self) -> None:
        if not self._behind or (self._job and self._job.running):
            return
        batch, reviewed = self._behind.popitem()

        def on_end(error: Exception | None) -> None:
            late = error and reviewed and f"The reviews are saved, but other files of {batch} lag behind. {error}"
            self._report(batch, late or None)
            self._catch_up_timer.start(0)

        try:
            job = background("upkeep").submit("nodulecad.remote.batch:catch_up", batch, sorted(reviewed))
            self._job = job.on_end(lambda job: on_end(job.error))
        except (InputError, InstallError) as error:
            on_end(error)

    def _report(self, key: object, problem: str | None) -> None:
        if self._problems.pop(key, None) == problem is None:
            return
        if problem:
            self._problems[key] = problem
            logging.warning("LungNoduleCAD: %s", problem)
        cases().notify_soon()


@cache
def autosave() -> Autosave:
    return Autosave()
