"""A reading's folder, which the command line reads and writes too."""

import hashlib
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import slicer
from LungNoduleCADLib.logic.case import Case
from LungNoduleCADLib.logic.job import Job
from LungNoduleCADLib.logic.registry import cases
from LungNoduleCADLib.logic.worker import worker
from LungNoduleCADLib.scene.frame import Frame, Node
from LungNoduleCADLib.scene.volumes import TRANSIENT, add_volume, volumes_on
from nodulecad import review, store
from nodulecad.errors import InputError
from nodulecad.export import Written, check_folder
from nodulecad.export.folder import our_files
from nodulecad.reading import Reading
from nodulecad.remote.wire import Volume


def home() -> Path:
    return Path(slicer.app.defaultScenePath, "LungNoduleCAD")


def new_folder() -> Path:
    """Named by the time, since a volume's name may be a patient's."""
    stamp = f"{datetime.now():%Y-%m-%d %H.%M.%S}"
    taken = len(list(home().glob(f"{stamp}*")))
    return home() / (f"{stamp} ({taken + 1})" if taken else stamp)


def folder_of(case: Case) -> Path | None:
    """Where the reading was opened from or last saved."""
    return Path(folder) if (folder := case.record.note("folder")) else None


def batch_of(case: Case) -> Path | None:
    """The batch whose worklist opened the reading. Its changes are then saved as they are made."""
    return Path(batch) if (batch := case.record.note("batch")) else None


def changed_elsewhere(case: Case, folder: Path) -> bool:
    """Whether the folder's reading is not the one that this case opened or last saved."""
    return _digest(folder) != (case.record.note("saved") or None)


def holds_other_work(case: Case, folder: Path) -> bool:
    """Whether saving would replace anything but the reading that this case opened or last saved."""
    check_folder(folder, overwrite=True)
    try:
        check_folder(folder, overwrite=not changed_elsewhere(case, folder))
    except InputError:
        return True
    return False


def save(
    case: Case,
    folder: str | Path | None = None,
    overwrite: bool = False,
    *,
    report: bool = False,
    anonymous: bool = False,
    decisions: bool = False,
) -> Job:
    """Writes the reading and its files, by default to its own folder or a new one. The job gives `Written`."""
    case.settle()
    target = Path(folder or folder_of(case) or new_folder()).expanduser().absolute()
    if not overwrite and holds_other_work(case, target):
        raise InputError(
            f"{target} holds other results, or ones changed elsewhere. Choose another folder, or overwrite."
        )

    def remember(written: Written) -> Written:
        if not batch_of(case) or target == folder_of(case):  # a copy elsewhere must not take reviews from the batch
            _remember(case, target, reading)
        return written

    reading = case.reading
    prior = _prior_case(case) if report else None
    options = {"report": report, "anonymous": anonymous, "decisions": decisions, "prior_scan": prior and prior.scan}
    job = worker().submit("nodulecad.remote.folders:write", reading, case.scan, str(target), **options)
    return case.track(job.then(remember))


def save_alone(case: Case, folder: Path) -> None:
    """Writes `reading.json` at once, without the worker, and removes the files that describe an earlier reading."""
    if holds_other_work(case, folder):
        raise InputError("The reading there has been changed elsewhere since you opened it.")
    file = store.save_reading(case.reading, folder, overwrite=True)
    _remember(case, folder, case.reading)
    for stale in set(our_files(folder)) - {file}:
        with suppress(OSError):  # open in another program; rewriting it will fail and say so
            stale.unlink()


def open_reading(path: str | Path, batch: Path | None = None) -> Job:
    """Opens a reading on its scan, which is loaded unless the scene has it. The job gives a `Case`."""
    reading = store.load_reading(path)
    folder = (Path(path) if Path(path).is_dir() else Path(path).parent).absolute()
    digest = _digest(folder)
    loaded = volumes_on(reading.scan)

    def volume_of(found: int | Volume) -> Node | Job:
        return (
            loaded[found] if isinstance(found, int) else Job.in_steps(add_volume(found, folder.name if batch else "CT"))
        )

    def take(volume: Node) -> Case:
        case = cases().add(Frame.of(volume), reading)
        _remember(case, folder, reading, digest)
        if batch:
            case.record.set_note("batch", str(batch))
            if volume not in loaded:
                volume.SetAttribute(TRANSIENT, "1")
        return case

    return worker().submit("nodulecad.remote.folders:scan_for", reading, *loaded).then(volume_of).then(take)


def _prior_case(case: Case) -> Case | None:
    prior = case.reading.prior
    found = (each for each in cases().all() if prior and review.same_scan(each.reading.scan, prior.scan))
    return next((each for each in found if each.fits_volume and each.volume is not case.volume), None)


def _remember(case: Case, folder: Path, reading: Reading, digest: str | None = None) -> None:
    case.saved = reading
    case.record.set_note("folder", str(folder))
    case.record.set_note("saved", digest or _digest(folder))


def _digest(folder: Path) -> str:
    file = folder / store.READING_FILE
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else ""
