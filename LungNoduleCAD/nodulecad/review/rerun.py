"""Running detection again without losing a reader's work."""

import itertools
import math
from dataclasses import replace

from nodulecad.ct.identity import same_scan
from nodulecad.errors import InputError
from nodulecad.reading import Nodule, Origin, Reading, ScanInfo, worked_on
from nodulecad.review.editing import automatic, edited, next_number, same_lesion


def merge(reading: Reading, rerun: Reading) -> Reading:
    """`reading` with the marks of a new run.

    Nodules that a reader worked on, or that are paired with a prior, stay as they are. Other marks follow the new run:
    those found again keep their number and UID, and new ones get numbers never used before.
    """
    if not same_scan(reading.scan, rerun.scan):
        raise InputError(
            f"The new run is of another scan ({_described(rerun.scan)}) than the reading ({_described(reading.scan)}). "
            "Start a new reading for it."
        )
    again = _found_again(reading, rerun)
    paired = {pair.uid for pair in reading.prior.pairs} if reading.prior else set()
    kept = {nodule.uid: nodule for nodule in reading.findings if worked_on(nodule) or nodule.uid in paired}
    numbers, findings = itertools.count(next_number(reading)), []
    for index, mark in enumerate(rerun.findings):
        old = again.get(index)
        if old is None:
            findings.append(replace(mark, number=next(numbers)))
        elif old.uid not in kept:
            findings.append(_renewed(old, mark))
        elif old.origin == Origin.ADDED:
            kept[old.uid] = replace(
                old, mark=replace(mark, number=old.number, uid=old.mark.uid if old.mark else mark.uid)
            )
    return _with_run(reading, rerun, [*kept.values(), *findings])


def _described(scan: ScanInfo) -> str:
    size, origin = " x ".join(map(str, scan.size)), ", ".join(f"{value:.1f}" for value in scan.origin)
    return f"{size} voxels from {origin} mm" + (f", series {scan.series_uid}" if scan.series_uid else "")


def _found_again(reading: Reading, rerun: Reading) -> dict[int, Nodule]:
    """The old nodule of each new mark that has one, by the mark's index. One to one, nearest first."""
    # While the marks are hidden they stay apart from the reader's own, which they meet when they are revealed.
    olds = [nodule for nodule in reading.findings if not (reading.marks_hidden and nodule.origin == Origin.ADDED)]
    twins = sorted(
        (math.dist(automatic(old).measurements.center_lps, mark.measurements.center_lps), index, place)
        for (place, old), (index, mark) in itertools.product(enumerate(olds), enumerate(rerun.findings))
        if same_lesion(old, mark)
    )
    again: dict[int, Nodule] = {}
    taken = set()
    for _, index, place in twins:
        if index not in again and place not in taken:
            again[index] = olds[place]
            taken.add(place)
    return again


def _renewed(old: Nodule, mark: Nodule) -> Nodule:
    """The lobe may have come from the user's segmentation, which the new run does not know."""
    side, lobe = (old.side, old.lobe) if old.lobe else (mark.side or old.side, mark.lobe)
    return replace(mark, number=old.number, uid=old.uid, side=side, lobe=lobe)


def _with_run(reading: Reading, rerun: Reading, findings: list[Nodule]) -> Reading:
    findings.sort(key=lambda nodule: (nodule.probability is None, -(nodule.probability or 0), nodule.number))
    staying = {nodule.number for nodule in findings}
    dropped = [nodule.number for nodule in reading.findings if nodule.number not in staying]
    lowest = min(rerun.threshold, rerun.lowest_threshold)
    return edited(
        reading,
        findings=tuple(findings),
        last_number=max([reading.last_number, *dropped]),
        threshold=max(reading.threshold, lowest) if reading.detected else rerun.threshold,
        lowest_threshold=lowest,
        model=rerun.model,
        lungs=rerun.lungs,
        warnings=rerun.warnings,
        detected=rerun.detected,
    )
