"""`nodulecad batch`: from many scans to a folder of readings and tables."""

import sys
from pathlib import Path

from nodulecad.cli.terminal import Switch, progress_bar
from nodulecad.settings import DEFAULT_THRESHOLD, RESEARCH_NOTICE, CandidateMethod, Device

SOME_FAILED = 3  # the exit status; 1 is for a batch that could not run to its end
_FAILURES_SHOWN = 20


def batch(
    inputs: list[Path],
    /,
    *,
    out: Path,
    threshold: float = DEFAULT_THRESHOLD,
    series: str | None = None,
    candidates: CandidateMethod = "unet",
    device: Device = "auto",
    models: Path | None = None,
    pictures: bool = True,
    paths: Switch = False,
    workers: int | None = None,
    scheduler: str | None = None,
    timeout: float = 30,
) -> None:
    """Read many scans, here or on a cluster. Run it again to finish, to retry what failed, or to add scans.

    Parameters
    ----------
    inputs
        Scans, folders with any number of scans below them, or manifests: tables with a column `path`.
    out
        The folder for the readings, scans.csv and nodules.csv.
    threshold
        The lowest probability to list. The default gives about one false mark a scan.
    series
        Read only the DICOM series with this number or UID, in place of every CT volume.
    candidates
        How candidates are found: the U-Net, the Laplacian of Gaussian, or both.
    device
        Where the nets run; cpu forces the processor.
    models
        A folder of weights from `nodulecad train`.
    pictures
        Write a picture of each nodule.
    paths
        Put each scan's path in the tables. Paths often name the patient.
    workers
        How many scans to read at once here. By default one a core, as far as there are 2 GB free for each.
    scheduler
        The address of a Dask scheduler whose workers read the scans, such as tcp://head:8786.
    timeout
        The minutes after which a scan is given up.
    """
    from nodulecad.batch import run_batch

    try:
        with progress_bar() as progress:
            outcome = run_batch(
                inputs,
                out,
                threshold=threshold,
                series=series,
                candidates=candidates,
                device=device,
                models=models,
                pictures=pictures,
                paths=paths,
                workers=workers,
                scheduler=scheduler,
                timeout_minutes=timeout,
                progress=progress,
            )
    except KeyboardInterrupt:
        print("Stopped. Run the same command again to carry on.", file=sys.stderr)
        raise
    if outcome.failed:
        _print_failures(out)
    print(f"{outcome.done} done ({outcome.new} in this run), {outcome.failed} failed.")
    if outcome.skipped:
        print(f"{outcome.skipped} other DICOM series, such as scouts, are listed in skipped.csv.")
    print(f"Results are in {out}: see scans.csv and nodules.csv. {RESEARCH_NOTICE}")
    if outcome.failed:
        sys.exit(SOME_FAILED)


def _print_failures(out: Path) -> None:
    from nodulecad.batch import Status, worklist

    failed = [entry for entry in worklist(out) if entry.status == Status.FAILED]
    for entry in failed[:_FAILURES_SHOWN]:
        print(f"Failed: {entry.name}, {entry.source}: {entry.reason}", file=sys.stderr)
    if len(failed) > _FAILURES_SHOWN:
        print(f"Failed: {len(failed) - _FAILURES_SHOWN} more, which scans.csv lists.", file=sys.stderr)
