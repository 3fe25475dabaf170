"""Writes that leave the old files whole when the process is killed, the disk is full or the folder is read-only."""

import errno
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

type AnyPath = str | os.PathLike[str]

_STAGING = ".nodulecad-writing-"
_ABANDONED_AFTER_S = 3600
# Windows cannot replace a file that is open, and virus scanners and indexers open new files for a moment.
_PAUSES_S = (0.05, 0.15, 0.3, 0.5)
_ADVICE = {
    errno.ENOSPC: "Free some space or choose another folder.",
    errno.EACCES: "Close it in any other program, or choose a folder that you may write to.",
}


class WriteError(OSError):
    """A write that failed. The message names the place, the cause and what to do."""

    def __str__(self) -> str:
        advice = _ADVICE.get(self.errno or 0, "Choose another folder.")
        return f"Could not write {self.filename}: {self.strerror}. {advice}"


def absolute(path: AnyPath) -> Path:
    # Not resolved: a link's target may lack the suffix, or the data file beside it.
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


@contextmanager
def staged(folder: AnyPath) -> Iterator[Path]:
    """Yields an empty folder. Its files and subfolders' files move into `folder` once all are written."""
    folder = Path(folder)
    # Not mkdtemp: on Windows, files moved out of such a folder stay unreadable to everyone but their owner.
    staging = folder / f"{_STAGING}{uuid.uuid4().hex[:8]}"
    try:
        staging.mkdir(parents=True)
        _remove_abandoned(folder)
        yield staging
        _publish(staging, folder)
    except OSError as error:
        if error.errno is None or isinstance(error, WriteError) or not _concerns(error, staging):
            raise
        raise WriteError(error.errno, error.strerror, f"to {folder}") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def replacing(path: AnyPath) -> Iterator[Path]:
    """Yields a path of the same name to write to, which takes the place of `path` when the block ends well."""
    path = Path(path)
    with staged(path.parent) as staging:
        yield staging / path.name


def write_bytes(path: AnyPath, data: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(data)


def write_text(path: AnyPath, text: str) -> None:
    """As UTF-8, with line ends as given on every system."""
    write_bytes(path, text.encode())


def _concerns(error: OSError, staging: Path) -> bool:
    """False for an error about some other file, such as an input that the block reads."""
    if not isinstance(error.filename, str | os.PathLike):
        return True
    place = Path(error.filename)
    return place.is_relative_to(staging) or staging.is_relative_to(place)


def _publish(staging: Path, folder: Path) -> None:
    moves = {new: folder / new.relative_to(staging) for new in sorted(staging.rglob("*")) if new.is_file()}
    # Whatever can fail comes before the first move, so that the folder is not left half old and half new.
    for new, target in moves.items():
        with new.open("r+b") as file:  # Windows flushes only a file that is open for writing
            os.fsync(file.fileno())
        with _naming(target):
            _prepare(new, target)
    for new, target in moves.items():
        with _naming(target):
            move(new, target)


@contextmanager
def _naming(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(error.errno, error.strerror, str(target)) from error


def _prepare(new: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.exists():
        target.open("r+b").close()  # fails if it is read-only, or locked as Excel locks a table
        with suppress(OSError):  # some shares keep no modes
            shutil.copymode(target, new)


def move(new: Path, target: Path) -> None:
    """One rename of a file or folder, which waits a moment if another program holds it."""
    for pause in _PAUSES_S:
        try:
            new.replace(target)
            return
        except PermissionError:
            time.sleep(pause)
    new.replace(target)


def _remove_abandoned(folder: Path) -> None:
    """What a killed writer left may name a patient, so it must not stay."""
    for staging in folder.glob(f"{_STAGING}*"):
        with suppress(OSError):  # another writer may just have finished with it
            if time.time() - max(path.stat().st_mtime for path in (staging, *staging.rglob("*"))) > _ABANDONED_AFTER_S:
                shutil.rmtree(staging)
