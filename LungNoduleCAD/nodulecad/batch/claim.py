"""Takes a folder for one run, and keeps one folder's readings alike."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from nodulecad.batch.entry import READINGS
from nodulecad.batch.folder import SETTINGS, STATE, read_settings, write_settings
from nodulecad.batch.tables import NODULES, SCANS, SKIPPED
from nodulecad.errors import InputError


@contextmanager
def claimed(batch: Path) -> Iterator[Path]:
    """Yields the run's staging folder. The lock is the system's, so a killed run leaves none behind."""
    from filelock import FileLock, Timeout

    _check_is_ours(batch)
    (batch / STATE).mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(batch / STATE / "run.lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another batch is running in {batch}. Wait for it, or choose another folder.") from None
    with held:
        _remove_staging(batch)
        staging = _new_staging(batch)
        staging.mkdir()
        try:
            yield staging
        finally:
            _remove_staging(batch)


def _check_is_ours(batch: Path) -> None:
    from nodulecad.export import check_folder

    check_folder(batch, overwrite=True)
    if (batch / SETTINGS).exists():
        read_settings(batch)
    elif found := [name for name in (SCANS, NODULES, SKIPPED, READINGS) if (batch / name).exists()]:
        raise InputError(f"{batch} holds {found[0]}, but is not a batch's folder. Choose another folder.")


def _new_staging(batch: Path) -> Path:
    return batch / STATE / f"unfinished-{uuid.uuid4().hex[:8]}"


def _remove_staging(batch: Path) -> None:
    for staging in list((batch / STATE).glob("unfinished-*")):
        # Renamed first: a cluster's worker may outlive its run, and must not publish a folder that is half removed.
        with suppress(OSError):
            shutil.rmtree(staging.rename(_new_staging(batch)))


def settle(batch: Path, detection: dict[str, Any], paths: bool) -> None:
    """Records what decides the readings, unless the folder has readings that were made otherwise."""
    if (batch / SETTINGS).exists() and any((batch / READINGS).glob("*")):
        before = read_settings(batch).get("detection", {})
        for name in sorted(before.keys() | detection.keys()):
            if before.get(name) != detection.get(name):
                raise InputError(
                    f"The readings in {batch} were made with {name} {before.get(name, 'as shipped')}, not "
                    f"{detection.get(name, 'as shipped')}. Use the same to carry on, or choose another folder."
                )
    write_settings(batch, {"detection": detection, "paths": paths})
    (batch / READINGS).mkdir(exist_ok=True)
