"""A reading in the panel's words."""

from collections.abc import Iterator
from functools import lru_cache

from LungNoduleCADLib.logic import Case
from LungNoduleCADLib.logic.case import MOVED
from nodulecad.guidelines import Assessment, NoduleAssessment, size_of
from nodulecad.lungs import volumes_ml
from nodulecad.mask import Mask
from nodulecad.reading import Measurements, Nodule, Reading

COLUMNS = {
    "#": "",
    "Decision": "",
    "Site": "The patient's side, and the lobe where it is known",
    "Image": "The DICOM image number; in brackets, the slice's index where the scan has no numbers",
    "mm": "Mean of the long and the short axis",
    "Type": "",
    "Nodule": "The probability that this is a nodule at all",
    "Suspicion": "How likely LIDC-IDRI's radiologists would be to rate it suspicious. Not a probability of cancer.",
}


def cells(nodule: Nodule) -> list[str]:
    measured = nodule.measurements
    return [
        str(nodule.number),
        str(nodule.state),
        " ".join(filter(None, [nodule.side, nodule.lobe])) or "?",
        f"({measured.slice_index})" if measured.image_number is None else str(measured.image_number),
        str(size_of(measured).mean),
        str(nodule.type),
        str(nodule.origin) if nodule.probability is None else percent(nodule.probability),
        "" if nodule.suspicion is None else percent(nodule.suspicion),
    ]


def next_step(case: Case) -> str:
    reading = case.reading
    if not case.fits_volume:
        return MOVED
    if reading.marks_hidden:
        return "Search the lungs yourself and add what you find. Then show the marks."
    if left := len(reading.unreviewed):
        return f"Accept or reject: {left} of {len(reading.nodules)} to review."
    done = "All marks are reviewed." if reading.nodules else "No mark reaches the threshold."
    return f"{done} " + ("Write the report." if reading.context else "Choose screening or incidental.")


def scan_facts(reading: Reading) -> str:
    scan = reading.scan
    thickness = f"{scan.slice_thickness_mm or scan.spacing[2]:.3g} mm slices"
    facts = ["Synthetic scan" if scan.synthetic else None, thickness, scan.kernel and f"kernel {scan.kernel}"]
    return f"{', '.join(filter(None, facts))}. {_searched(reading.lungs)}"


@lru_cache(1)  # asked for at every key
def _searched(lungs: Mask | None) -> str:
    if lungs is None:
        return "Only a region was searched."
    sides = ", ".join(f"{side} {ml / 1000:.1f} l" for side, ml in volumes_ml(lungs.image()).items())
    return f"Lung searched: {sides}."


def nodule_facts(nodule: Nodule) -> Iterator[str]:
    yield f"Nodule {nodule.number}, {nodule.site}: {_size(nodule.measurements)}, {nodule.measurements.mean_hu:.0f} HU."
    if nodule.solid_part:
        yield f"Solid part: {_size(nodule.solid_part)}."
    if nodule.automatic and nodule.outline_edited:
        yield f"Before your edit: {_size(nodule.automatic.measurements)}."
    if ratings := nodule.ratings:
        scores = (
            f"{name} {getattr(ratings, name):.1f}" for name in ("spiculation", "lobulation", "margin", "subtlety")
        )
        yield f"Estimated ratings, 1 to 5: {', '.join(scores)}. Calcification: {ratings.calcification}."


def advice(assessed: NoduleAssessment) -> Iterator[str]:
    if assessed.growth:
        yield assessed.growth.summary
    yield from (f"{each.scheme}: {each.result}. {each.reason}" for each in assessed.advice)
    yield from assessed.notes


def headline(reading: Reading, assessment: Assessment) -> str:
    signature = reading.signature
    state = f"signed by {signature.reader}, {signature.time.replace('T', ' ')}" if signature else "draft"
    return f"{assessment.headline} ({state})"


def verdict(assessment: Assessment) -> Iterator[str]:
    yield assessment.reason
    yield f"{assessment.recommendation.rstrip('.')}."
    if settled := assessment.accepted_only:
        yield f"From accepted nodules alone: {settled.label or settled.recommendation.rstrip('.')}."
    if assessment.deciding and (deciding := assessment.of(assessment.deciding)):
        yield from deciding.notes
    yield from assessment.notes


def percent(probability: float) -> str:
    """Never 0% or 100%: no model is certain."""
    return ">99%" if probability > 0.99 else "<1%" if probability < 0.01 else f"{probability:.0%}"


def _size(measured: Measurements) -> str:
    size = size_of(measured)
    return f"{size}, by calipers" if measured.by_calipers else f"{size}, {size.volume} mm³"
