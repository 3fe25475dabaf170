"""Structured reports on template 1500: measurements of each segment, and the calipers alone."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from nodulecad import __version__
from nodulecad.export import wording
from nodulecad.export.dicom.document import comment, report_of
from nodulecad.export.dicom.seg import references
from nodulecad.export.dicom.source import PRODUCT, Plane, Source, new_instance
from nodulecad.guidelines import Assessment, NoduleAssessment, Scheme, size_of
from nodulecad.reading import Lobe, Nodule, Reading, Side

# OHIF finds the axes by these very meanings, and their calipers by this identifier.
_LONG, _SHORT = Code("103339001", "SCT", "Long Axis"), Code("103340004", "SCT", "Short Axis")
_OHIF_CALIPERS = "Cornerstone3DTools@^0.1.0:Bidirectional"
_MM, _MM3 = codes.UCUM.Millimeter, codes.UCUM.CubicMillimeter
_HU, _PERCENT = Code("[hnsf'U]", "UCUM", "Hounsfield unit"), Code("%", "UCUM", "Percent")
_LOBES = {
    Lobe.UPPER: codes.SCT.UpperLobeOfLung,
    Lobe.MIDDLE: codes.SCT.MiddleLobeOfRightLung,
    Lobe.LOWER: codes.SCT.LowerLobeOfLung,
    None: codes.SCT.Lung,
}
_SIDES = {Side.RIGHT: codes.SCT.Right, Side.LEFT: codes.SCT.Left, None: None}


def measurement_report(reading: Reading, assessment: Assessment, source: Source, seg: Dataset | None) -> Dataset:
    """A volumetric group for each segment, in the segments' order, and the impression."""
    rows = [_measurements(each, reading) for each in assessment.nodules]
    # Slicer's QuantitativeReporting takes its columns from the first group, so a score is a number only if all have
    # it. The groups' comments give it in any case.
    shared = [name for name in rows[0] if all(name in row for row in rows)] if rows else []
    groups = [
        _volumetric_group(each, segment, [row[name] for name in shared])
        for each, row, segment in zip(assessment.nodules, rows, [] if seg is None else references(seg), strict=True)
    ]
    comments = [wording.impression(reading, assessment), *reading.warnings, *assessment.notes]
    evidence = [*source.headers, *([] if seg is None else [seg])]
    return report_of(reading, source, groups, comments, evidence, new_instance(reading, 9002, "report"))


def caliper_report(reading: Reading, source: Source) -> Dataset | None:
    """Apart, because one group with coordinates makes QuantitativeReporting skip the segments."""
    groups = [group for nodule in reading.reported if (group := _caliper_group(nodule, source)) is not None]
    if not groups:
        return None
    comments = [wording.status_of(reading)]
    return report_of(reading, source, groups, comments, source.headers, new_instance(reading, 9003, "calipers"))


def _measurements(each: NoduleAssessment, reading: Reading) -> dict[str, hd.sr.Measurement]:
    size, measured = each.size, each.nodule.measurements
    ours = hd.sr.AlgorithmIdentification(PRODUCT, __version__)
    counted = None if measured.by_calipers else codes.DCM.SumOfSegmentedVoxelMethodForVolume

    def number(name: Code, value: float | Decimal, unit: Code, by: Any = ours, **details: Any) -> hd.sr.Measurement:
        # Each names its algorithm, also because older OHIF fails on a number that has no child item.
        return hd.sr.Measurement(name, float(value), unit, algorithm_id=by, **details)

    row = {
        "long": number(_LONG, size.long, _MM),
        "short": number(_SHORT, size.short, _MM),
        "mean": number(codes.SCT.Diameter, size.mean, _MM, derivation=codes.SCT.Mean),
        "volume": number(codes.SCT.Volume, size.volume, _MM3, method=counted),
        "density": number(codes.DCM.AttenuationCoefficient, round(measured.mean_hu), _HU, derivation=codes.SCT.Mean),
    }
    if (probability := each.nodule.probability) is not None:
        detector = hd.sr.AlgorithmIdentification(PRODUCT, reading.model, [f"threshold {reading.threshold:g}"])
        row["certainty"] = number(codes.DCM.CertaintyOfFinding, round(100 * probability, 1), _PERCENT, detector)
    for scheme, year in (Scheme.BROCK, "2013"), (Scheme.MAYO, "1997"):
        if (risk := each.by(scheme).probability) is not None:
            model = hd.sr.AlgorithmIdentification(str(scheme), year)
            row[scheme] = number(codes.DCM.ProbabilityOfCancer, round(100 * risk, 2), _PERCENT, model)
    return row


def _volumetric_group(
    each: NoduleAssessment, segment: hd.sr.ReferencedSegment, measurements: Sequence[hd.sr.Measurement]
) -> hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations:
    nodule = each.nodule
    group = hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        tracking_identifier=hd.sr.TrackingIdentifier(nodule.uid, wording.name_of(nodule)),
        referenced_segment=segment,
        finding_type=codes.SCT.Nodule,
        finding_sites=[_site(nodule)],
        measurements=measurements,
    )
    advice = [f"{advice.scheme}: {advice.result}. {advice.reason}" for advice in each.advice if advice.applies]
    lines = [wording.finding_of(each), f"{wording.source_of(nodule)}.", *advice, *each.notes]
    group[0].ContentSequence.append(comment("\n".join(lines)))
    return group


def _caliper_group(nodule: Nodule, source: Source) -> hd.sr.MeasurementsAndQualitativeEvaluations | None:
    """None where the axial calipers do not lie in one of the source's images, as in a coronal series."""
    measured, size = nodule.measurements, size_of(nodule.measurements)
    ends = (*measured.long_axis_lps, *measured.short_axis_lps)
    indices = [source.scan.image.TransformPhysicalPointToContinuousIndex(end)[2] for end in ends]
    index = round(indices[0])
    if not (0 <= index < len(source.planes) and np.allclose(indices, index, rtol=0, atol=0.5)):
        return None
    plane = source.planes[index]
    return hd.sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=hd.sr.TrackingIdentifier(nodule.uid, _OHIF_CALIPERS),
        finding_type=codes.SCT.Nodule,
        finding_sites=[_site(nodule)],
        measurements=[
            hd.sr.Measurement(name, float(length), _MM, referenced_coordinates=[_line(line, plane)])
            for name, length, line in ((_LONG, size.long, ends[:2]), (_SHORT, size.short, ends[2:]))
        ],
    )


def _line(ends_lps: Any, plane: Plane) -> hd.sr.CoordinatesForMeasurement:
    frames = [plane.frame_number] if plane.frame_number else None
    image = hd.sr.SourceImageForRegion(plane.header.SOPClassUID, plane.header.SOPInstanceUID, frames)
    return hd.sr.CoordinatesForMeasurement("POLYLINE", plane.pixel(ends_lps) + 0.5, image)  # 0 is a pixel's edge here


def _site(nodule: Nodule) -> hd.sr.FindingSite:
    return hd.sr.FindingSite(_LOBES[nodule.lobe], laterality=_SIDES[nodule.side])
