"""The stages in a row: lungs, candidates, classifier, description."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import numpy as np
import SimpleITK as sitk

from nodulecad import __version__
from nodulecad.candidates import Candidate, CandidateFinder
from nodulecad.candidates.volume import search_volume
from nodulecad.classify import Classifier
from nodulecad.ct import Scan, ScanSource, load_scan
from nodulecad.describe import Describer
from nodulecad.describe.lesions import describe_lesions
from nodulecad.errors import InputError
from nodulecad.lungs import LungSegmenter, find_lungs
from nodulecad.mask import Mask, Point
from nodulecad.measure import locate
from nodulecad.progress import Progress, part, silent
from nodulecad.reading import Nodule, Origin, Reading
from nodulecad.settings import DEFAULT_THRESHOLD, LOWEST_THRESHOLD, CandidateMethod, Device

if TYPE_CHECKING:
    from nodulecad.stages import Stages

type Folder = Path | str | None


def detect(
    scan: ScanSource,
    threshold: float | None = None,
    region: sitk.Image | None = None,
    *,
    lungs: LungSegmenter = find_lungs,
    candidates: CandidateMethod | CandidateFinder = "unet",
    classifier: Classifier | None = None,
    describer: Describer | None = None,
    device: Device = "auto",
    models: Folder = None,
    series: str | None = None,
    progress: Progress = silent,
) -> Reading:
    """Finds, outlines, measures and rates the nodules of a chest CT.

    The default `threshold` gives about one false mark a scan; 0 gives every candidate. `region` is a mask that is
    searched in place of the lungs. `models` is a folder from `nodulecad train`. Any stage may be one of your own.
    """
    threshold = DEFAULT_THRESHOLD if threshold is None else threshold
    if not 0 <= threshold <= 1:
        raise InputError(f"The threshold is {threshold}. Give a probability from 0 to 1.")
    progress(0, "Reading the scan")
    ct = load_and_warm_up(scan, series, device, models)
    progress(0.15, "Finding the lungs")
    found = lungs(ct) if region is None else None
    volume, stages = search_volume(ct, found.search if found else region), warm_up(device, models)

    def search(stages: "Stages") -> list[Nodule]:
        proposed = stages.finder(candidates)(volume, part(progress, 0.25, 0.75))
        classified = (classifier or stages.classifier)(ct, proposed, part(progress, 0.75, 0.9))
        likely = [c for c in classified if (c.probability or 0) >= min(threshold, LOWEST_THRESHOLD)]
        return describe_lesions(ct, likely, describer or stages.describer, part(progress, 0.9, 1))

    nodules, notes = stages.run(search)
    labels = Mask.of(found.labels) if found else None
    methods = "".join(f", {method.slot} {method.name}" for method in stages.methods)
    progress(1, "Done")
    return Reading(
        scan=ct.info,
        model=f"nodulecad {__version__}, weights {stages.models.version()}{methods}",
        threshold=threshold,
        findings=tuple(_placed(nodule, number, labels) for number, nodule in enumerate(nodules, 1)),
        lungs=labels,
        warnings=(*ct.warnings, *(found.warnings if found else ()), *notes),
    )


def characterize(scan: ScanSource, center_lps: Point, *, device: Device = "auto", models: Folder = None) -> Nodule:
    """Outlines, measures and rates the nodule at a point. For many points, pass the `Scan` from `load_scan`."""
    ct = load_scan(scan)
    point = _inside(ct, center_lps)

    def describe(stages: "Stages") -> Nodule:
        return stages.describer(ct, stages.cnn.lesion_at(ct, point) or Candidate(point, 5, 0))

    return replace(warm_up(device, models).run(describe)[0], origin=Origin.ADDED)


def find_candidates(
    scan: ScanSource,
    region: sitk.Image | None = None,
    *,
    candidates: CandidateMethod = "unet",
    device: Device = "auto",
    models: Folder = None,
) -> list[Candidate]:
    """The second stage alone: in a region, or else in the lungs."""
    ct = load_scan(scan)
    volume = search_volume(ct, find_lungs(ct).search if region is None else region)
    return warm_up(device, models).run(lambda stages: stages.finder(candidates)(volume, silent))[0]


def classify_candidates(
    scan: ScanSource, candidates: Sequence[Candidate], *, device: Device = "auto", models: Folder = None
) -> list[Candidate]:
    """The third stage alone: the same candidates, in the same order, with their probabilities."""
    ct = load_scan(scan)
    for candidate in candidates:
        _inside(ct, candidate.center_lps, slack=4)
    return warm_up(device, models).run(lambda stages: stages.classifier(ct, candidates))[0]


def warm_up(device: Device = "auto", models: Folder = None) -> "Stages":
    """Imports torch and loads the nets, which then stay loaded."""
    if device not in get_args(Device.__value__):
        raise InputError(f"The device is {device!r}. Choose from {', '.join(get_args(Device.__value__))}.")
    from nodulecad.stages import Stages

    return Stages.load(device, Path(models) if models else None)


def load_and_warm_up(scan: ScanSource, series: str | None, device: Device, models: Folder) -> Scan:
    """Reads a scan while torch is imported, which the first time takes longer."""
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(load_scan, scan, series)
        if wait([loading], timeout=0.03).done:  # a wrong path or header is refused without waiting for torch
            loading.result()
        warm_up(device, models)
        return loading.result()


def _placed(nodule: Nodule, number: int, lungs: Mask | None) -> Nodule:
    side, lobe = locate(nodule.center_lps, lungs)
    return replace(nodule, number=number, side=side, lobe=lobe)


def _inside(scan: Scan, center_lps: Point, slack: float = 0) -> Point:
    point = np.asarray(center_lps, float)
    if point.shape != (3,) or not np.isfinite(point).all():
        raise InputError(f"The point is {center_lps}. Give three numbers: x, y and z in LPS mm.")
    x, y, z = point.tolist()
    index = np.array(scan.image.TransformPhysicalPointToContinuousIndex((x, y, z)))
    half = np.divide(scan.image.GetSize(), 2)
    if (np.abs(index + 0.5 - half) > half + np.divide(slack, scan.image.GetSpacing())).any():
        raise InputError(f"LPS {x:.1f}, {y:.1f}, {z:.1f} is outside the scan. From Slicer's RAS, negate x and y.")
    return x, y, z
