"""A batch from start to end: find the scans, read those that are left, and keep the tables up to date."""

import os
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from nodulecad.batch.claim import claimed, settle
from nodulecad.batch.cluster import ClusterPool
from nodulecad.batch.entry import Entry, Status
from nodulecad.batch.folder import append_to_journal, read_journal
from nodulecad.batch.inputs import Request, requests_in
from nodulecad.batch.job import Job
from nodulecad.batch.local import LocalPool
from nodulecad.batch.meter import Meter
from nodulecad.batch.options import check_options, recorded
from nodulecad.batch.plan import plan
from nodulecad.batch.pool import Pool, run_tasks
from nodulecad.batch.tables import refresh_tables
from nodulecad.errors import InputError
from nodulecad.files import AnyPath, WriteError, absolute
from nodulecad.progress import Progress, part, silent
from nodulecad.settings import DEFAULT_THRESHOLD, CandidateMethod, Device

_REFRESH_S = 10
_LOST = "Its worker ended twice while reading it: it crashed, ran out of memory"


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """Counts over the whole folder, but for `new`: the scans that this run got done."""

    done: int
    failed: int
    skipped: int
    new: int


def run_batch(
    inputs: AnyPath | Iterable[AnyPath],
    out: AnyPath,
    *,
    threshold: float | None = None,
    series: str | int | None = None,
    candidates: CandidateMethod = "unet",
    device: Device = "auto",
    models: AnyPath | None = None,
    pictures: bool = True,
    paths: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    timeout_minutes: float = 30,
    progress: Progress = silent,
    **stages: Any,
) -> Outcome:
    """Reads scans, trees of scans and manifests into the folder `out`. Call it again to finish or extend a batch.

    `paths` puts the scans' paths, which may name patients, in the tables. `scheduler` is the address of a Dask
    scheduler, to use in place of `workers` processes here. The rest is as for `detect`; a stage of your own must be
    in a module that the workers can import.
    """
    threshold = DEFAULT_THRESHOLD if threshold is None else float(threshold)
    options: dict[str, Any] = {"threshold": threshold, "candidates": candidates, **stages}
    check_options(options, workers, scheduler, timeout_minutes)
    detection = {name: recorded(name, value) for name, value in options.items()}
    options |= {"device": device, "models": absolute(models) if models else None}
    requests = requests_in(
        [inputs] if isinstance(inputs, str | os.PathLike) else inputs, None if series is None else str(series)
    )
    batch = absolute(out)
    with claimed(batch) as staging, closing(ClusterPool(scheduler) if scheduler else LocalPool(workers)) as pool:
        job = Job(batch=batch, staging=staging, options=options, pictures=pictures, timeout_s=60 * timeout_minutes)
        job = replace(job, weights=_load_models(pool, job, part(progress, 0, 0)))
        settle(batch, detection | {"weights": job.weights}, paths)
        found = _find(pool, job, requests, part(progress, 0, 0.05))
        work = plan(batch, found, {request.origin for request in requests})
        try:
            new = _read(pool, job, work, part(progress, 0.05, 1))
        finally:
            refresh_tables(batch)
        counts = Counter(entry.status for entry in read_journal(batch).values())
    progress(1, "Done")
    return Outcome(done=counts[Status.DONE], failed=counts[Status.FAILED], skipped=counts[Status.SKIPPED], new=new)


def _load_models(pool: Pool, job: Job, progress: Progress) -> str:
    meter = Meter(progress, "Loading the models")
    ((_, weights),) = run_tasks(pool, {None: job.load_models}, meter.show)
    if weights is None:
        raise InputError("Two workers ended while loading the models. Check that they have memory, and can run detect.")
    return weights


def _find(pool: Pool, job: Job, requests: list[Request], progress: Progress) -> list[Entry]:
    from nodulecad.batch.discover import entries_of, list_files

    tick = partial(Meter(progress, "Listing the files").show, 1)
    listings = [list_files(request, tick) for request in requests]
    tasks = {folder: partial(job.survey, folder) for listing in listings for folder in listing.folders}
    meter, surveys = Meter(progress, "Looked through {} of {} folders", len(tasks)), {}
    for folder, survey in run_tasks(pool, tasks, meter.show):
        surveys[folder] = survey or f"{_LOST} or was killed."
        meter.count()
    return [entry for listing in listings for entry in entries_of(listing, surveys, job.batch)]


def _read(pool: Pool, job: Job, work: list[Entry], progress: Progress) -> int:
    lost = f"{_LOST} or took over {job.timeout_s / 60:g} minutes. Try this scan alone with `nodulecad detect`."
    meter, due = Meter(progress, "Read {} of {} scans", len(work)), _refresh(job)
    tasks = {number: partial(job.read, entry) for number, entry in enumerate(work)}
    unread, new = {entry.name for entry in work if not entry.current().summary}, 0
    for number, result in run_tasks(pool, tasks, meter.show):
        entry = result or replace(work[number], failure=lost)
        append_to_journal(entry)
        meter.count(failed=entry.status == Status.FAILED)
        new += entry.name in unread and entry.status == Status.DONE
        if time.monotonic() > due:
            due = _refresh(job)
    return new


def _refresh(job: Job) -> float:
    """Returns when the next is due: a large cohort's tables are written less often, at 2% of the time."""
    start = time.monotonic()
    with suppress(WriteError):  # a table that is open in Excel must not stop the work; the last refresh reports it
        refresh_tables(job.batch)
    return start + max(_REFRESH_S, 50 * (time.monotonic() - start))
