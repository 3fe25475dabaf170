"""The jobs that the panel and the console give the worker, where no engine function fits as it is."""

from contextlib import suppress
from typing import Any

from nodulecad import pipeline
from nodulecad.candidates import Candidate
from nodulecad.ct import Scan
from nodulecad.describe import NoOutline
from nodulecad.errors import InputError
from nodulecad.lungs import find_lungs
from nodulecad.mask import Mask, Point
from nodulecad.progress import Progress
from nodulecad.reading import Nodule, Reading, ScanInfo
from nodulecad.remote.volume import as_read


def detect(
    scan: Scan,
    threshold: float | None,
    region: Mask | None,
    earlier: ScanInfo | None,
    progress: Progress,
    **options: Any,
) -> Reading:
    """`earlier` is the scan of the volume's reading. While the voxels are the same, the new run is of that scan."""
    if earlier:
        with suppress(InputError):
            scan = as_read(scan, earlier)
    return pipeline.detect(scan, threshold, region.image() if region else None, progress=progress, **options)


def lungs(scan: Scan) -> Mask:
    return Mask.of(find_lungs(scan).labels)


def candidates(scan: Scan, region: Mask | None, **options: Any) -> list[Candidate]:
    return pipeline.find_candidates(scan, region.image() if region else None, **options)


def outline_at(scan: Scan, center_lps: Point, **options: Any) -> Nodule | None:
    try:
        return pipeline.characterize(scan, center_lps, **options)
    except NoOutline:
        return None


def hold(scan: Scan) -> None:
    """Being an argument is what gets a scan transferred and kept, ready for the first edit."""


def warm_up(scan: Scan, **options: Any) -> None:
    """A whole run at the scan's middle, since the first one is the slow one."""
    middle = scan.image.TransformContinuousIndexToPhysicalPoint([(count - 1) / 2 for count in scan.image.GetSize()])
    outline_at(scan, middle, **options)
