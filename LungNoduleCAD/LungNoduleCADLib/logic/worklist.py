"""A batch as a list to work through, with one of its scans in the scene at a time."""

from collections.abc import Callable, Generator
from functools import cache
from operator import itemgetter
from pathlib import Path

from LungNoduleCADLib.logic import folders
from LungNoduleCADLib.logic.autosave import autosave
from LungNoduleCADLib.logic.case import Case
from LungNoduleCADLib.logic.followup import FollowUp
from LungNoduleCADLib.logic.job import Job
from LungNoduleCADLib.logic.registry import cases
from LungNoduleCADLib.logic.worker import background
from LungNoduleCADLib.scene.helpers import remove
from LungNoduleCADLib.scene.volumes import TRANSIENT
from nodulecad.batch import Entry, Review, Status
from nodulecad.errors import InputError
from nodulecad.remote.wire import read_pages

_FINISHED = (Review.REVIEWED, Review.SIGNED)


class Worklist:
    """Get it from `worklist()`. The panels show whatever is done to it."""

    def __init__(self) -> None:
        self.listeners: list[Callable[[], None]] = []
        self.folder: Path | None = None
        self.entries: list[Entry] = []  # replaced, never changed
        self.index: int | None = None  # of the entry last opened
        self._ranks: dict[Path, dict[str, tuple[float, int]]] = {}
        self._loading: Job | None = None
        self._autosave = autosave()

    @property
    def case(self) -> Case | None:
        """The reading last opened, while it is in the scene."""
        return None if self.index is None else _case_of(self.entries[self.index])

    @property
    def loading(self) -> bool:
        return bool(self._loading and self._loading.running)

    def load(self, folder: str | Path) -> Job:
        """Lists a batch's folder, or the same one anew. The job gives this worklist."""
        batch = Path(folder).expanduser().absolute()
        self._autosave.flush()
        job = self._loading = background("upkeep").submit("nodulecad.remote.batch:list_scans", batch)
        job.then(lambda pages: Job.in_steps(self._ranked(batch, pages)))
        return job.then(lambda entries: self._take(batch, entries) if job is self._loading else self)

    def open(self, index: int) -> Job:
        """Shows an entry's scan with its reading, in place of the last. The job gives the `Case`."""
        entry = self.entries[index]
        if entry.status != Status.DONE:
            raise InputError(f"{entry.source} has no reading. {entry.reason or 'The batch has yet to reach it.'}")
        self._update_open_entry()
        self.index = index % len(self.entries)  # even if it will not open, so that `next` goes past it
        self.notify()
        if (case := _case_of(entry)) and not folders.changed_elsewhere(case, entry.folder):
            return Job.of(case).then(self._show)
        return folders.open_reading(entry.folder, batch=entry.batch).then(self._show)

    def next(self) -> Job | None:
        """Opens the next scan that is neither reviewed nor signed, going round at the end. None if there is none."""
        below = range(0 if self.index is None else self.index + 1, len(self.entries))
        return self._open_first([*below, *range(self.index or 0)], lambda entry: entry.review not in _FINISHED)

    def previous(self) -> Job | None:
        """Opens the scan above, reviewed or not. None at the top."""
        return self._open_first(list(range(self.index or 0))[::-1], lambda entry: True)

    def _open_first(self, indices: list[int], wanted: Callable[[Entry], bool]) -> Job | None:
        self._update_open_entry()
        for index in indices:
            if self.entries[index].status == Status.DONE and wanted(self.entries[index]):
                return self.open(index)
        return None

    def _update_open_entry(self) -> None:
        self._autosave.flush()
        if self.index is not None and (now := self.entries[self.index].current()) is not self.entries[self.index]:
            self.entries = [*self.entries[: self.index], now, *self.entries[self.index + 1 :]]

    def _ranked(self, batch: Path, pages: Path) -> Generator[None, None, list[Entry]]:
        """A review changes a scan's suspicion, but rows must not move under the reader: the first rank stays."""
        ranks = self._ranks.setdefault(batch, {})
        done, others = [], []
        for page in read_pages(pages):
            for entry in page:
                if entry.status == Status.DONE:
                    done.append((ranks.setdefault(entry.name, (-(entry.suspicion or 0), len(ranks))), entry))
                else:
                    others.append(entry)
            yield
        return [entry for _, entry in sorted(done, key=itemgetter(0))] + others

    def _take(self, batch: Path, entries: list[Entry]) -> "Worklist":
        if batch != self.folder:
            self.folder, self.index = batch, None
            self._autosave.catch_up_soon(batch)  # Slicer may have quit before it had
        if self.index is not None:
            opened = self.entries[self.index].name
            self.index = next((index for index, entry in enumerate(entries) if entry.name == opened), None)
        self.entries = entries
        self.notify()
        return self

    def _show(self, case: Case) -> Case:
        for other in cases().all():
            if other is not case and folders.batch_of(other):
                self._unload(other)
        cases().show(case)
        self.notify()
        return case

    def _unload(self, case: Case) -> None:
        """Unless that would lose anything."""
        case.take_scene_changes()
        if case.busy:
            return
        self._autosave.flush()
        is_prior = any((pair := FollowUp.of(other)) and pair.prior is case for other in cases().all())
        if case.unsaved or is_prior or case.nodes.hold_users_own:
            return
        volume = case.volume
        cases().remove(case)
        if volume and volume.GetAttribute(TRANSIENT) and not cases().all(volume):
            remove(volume)

    def notify(self) -> None:
        for listener in self.listeners:
            listener()


def _case_of(entry: Entry) -> Case | None:
    newest_first = reversed(cases().all())
    return next((case for case in newest_first if folders.folder_of(case) == entry.folder and case.fits_volume), None)


@cache
def worklist() -> Worklist:
    return Worklist()
