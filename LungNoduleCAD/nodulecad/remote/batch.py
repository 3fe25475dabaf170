"""The worker's side of the worklist. These run in processes of their own, so that a review never waits for them."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from nodulecad import batch, export
from nodulecad.files import staged
from nodulecad.progress import Progress
from nodulecad.remote import wire
from nodulecad.store import READING_FILE, load_reading


def run(inputs: list[str], out: str, progress: Progress, **options: Any) -> batch.Outcome:
    """At a low priority, which the batch's own processes inherit: the reader comes first."""
    with suppress(psutil.AccessDenied):  # it is lower still already
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS if sys.platform == "win32" else 5)
    return batch.run_batch(inputs, out, progress=progress, **options)


def list_scans(folder: Path, scratch: Path) -> Path:
    return wire.write_pages(batch.worklist(folder), scratch)


def catch_up(folder: Path, reviewed: list[Path]) -> None:
    """Rewrites a batch's tables, and the files beside those of its readings that were saved alone."""
    batch.refresh_tables(folder)
    for each in reviewed:
        _write_views(each)


def _write_views(folder: Path) -> None:
    """Never writes the reading itself, which the reader may be saving."""
    reading = load_reading(folder)
    with suppress(_Superseded), staged(folder) as staging:
        export.write_results(reading, None, staging)
        (staging / READING_FILE).unlink()
        if load_reading(folder) != reading:
            raise _Superseded


class _Superseded(Exception):
    """A newer reading was saved meanwhile, and its own request follows."""
