"""What a worker does for a batch, wherever it runs."""

import faulthandler
import gc
import shutil
import uuid
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from nodulecad.batch.entry import Entry
from nodulecad.batch.survey import Survey, files_of, survey
from nodulecad.errors import InputError
from nodulecad.files import WriteError, move
from nodulecad.store import READING_FILE, load_reading

_NEVER_REPLACED = "A batch never replaces a reading: move its folder away, and run again."


@dataclass(frozen=True, kw_only=True)
class Job:
    """Its methods are the tasks. A scan's fault is part of their result; only the set-up's is raised."""

    batch: Path
    staging: Path  # this run's own
    options: dict[str, Any]  # of `detect`
    pictures: bool
    timeout_s: float
    weights: str | None = None

    def load_models(self, threads: int) -> str:
        """Names the weights. They stay loaded for the worker's life."""
        import SimpleITK as sitk
        import torch

        from nodulecad.pipeline import warm_up

        self._check_shared()
        torch.set_num_threads(threads)
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(threads)
        stages = warm_up(self.options["device"], self.options["models"])
        stages.finder(self.options["candidates"])  # an unknown method is refused once, not for each scan
        weights = stages.models.version()
        if self.weights not in (None, weights):
            raise InputError(
                f"A worker has the weights {weights}, but the batch has {self.weights}. "
                "Give every machine the same version and models, and run again."
            )
        return weights

    def survey(self, folder: str, threads: int) -> Survey | str:
        self._check_shared()
        try:
            return survey(self.batch, folder)
        except WriteError:
            raise
        except OSError as error:
            return f"The folder cannot be opened by a worker: {error.strerror}. Check its permissions and its mount."

    def read(self, entry: Entry, threads: int) -> Entry:
        self.load_models(threads)
        _spare_the_imports()
        faulthandler.dump_traceback_later(self.timeout_s, exit=True, file=2)  # works even when native code hangs
        try:
            self._read(entry)
        except WriteError:
            raise
        except InputError as error:
            return replace(entry, failure=" ".join(str(error).split()))
        except Exception as error:
            return replace(entry, failure=f"Unexpected {type(error).__name__}: {' '.join(str(error).split()):.500}")
        finally:
            faulthandler.cancel_dump_traceback_later()
            gc.collect()  # the collector counts objects, not bytes, and would let whole scans pile up in cycles
        return entry.current()

    def _read(self, entry: Entry) -> None:
        from nodulecad import export, pipeline
        from nodulecad.ct import load_scan, scan_of
        from nodulecad.ct.volume_file import read_region

        scan = load_scan(entry.source, entry.series, files=files_of(entry) if entry.parts else None)
        if (entry.folder / READING_FILE).exists():  # the last run was killed before it took note, or files changed
            reading = load_reading(entry.folder)
            try:
                scan_of(reading, scan)
            except InputError:
                raise InputError(f"The scan has changed since its reading was made. {_NEVER_REPLACED}") from None
            return
        if any(entry.folder.glob("*")):
            raise InputError(f"Its reading's folder holds files, but no {READING_FILE}. {_NEVER_REPLACED}")
        region = read_region(Path(entry.region)) if entry.region else None
        reading = pipeline.detect(scan, region=region, **self.options)
        written = self.staging / uuid.uuid4().hex[:8]
        try:
            export.write_results(reading, scan, written, pictures=self.pictures)
            _publish(written, entry.folder)
        finally:
            shutil.rmtree(written, ignore_errors=True)

    def _check_shared(self) -> None:
        if not self.staging.is_dir():
            raise InputError(f"A worker cannot see {self.batch}. Mount it at that path on every machine.")


@cache
def _spare_the_imports() -> None:
    """Takes torch's many lasting objects out of every later collection."""
    gc.collect()
    gc.freeze()


def _publish(written: Path, folder: Path) -> None:
    """One rename, which no system lets replace a folder with files in it: a reading is whole or absent, and stays."""
    try:
        move(written, folder)
    except OSError as error:
        if not (folder / READING_FILE).exists():  # else a worker that was given up for lost got there first
            raise WriteError(error.errno, error.strerror, str(folder)) from error
