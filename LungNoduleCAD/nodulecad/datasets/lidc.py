"""LIDC-IDRI: DICOM series, and XML files with up to four radiologists' marks on each."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import SimpleITK as sitk

from nodulecad.ct import load_scan
from nodulecad.datasets.case import Case, Finding
from nodulecad.datasets.contours import Contour, outlines
from nodulecad.datasets.series import Series, find_series, read_each
from nodulecad.errors import InputError
from nodulecad.mask import Mask, Point
from nodulecad.measure.size import as_point, ball_diameter
from nodulecad.progress import Progress, silent

RATINGS = (
    *("subtlety", "internalStructure", "calcification", "sphericity", "margin"),
    *("lobulation", "spiculation", "texture", "malignancy"),
)


@dataclass(frozen=True)
class _Annotation:
    """One reader's outline of a nodule of 3 mm or more."""

    reader: int
    center_lps: Point
    diameter_mm: float
    contours: list[Contour] = field(repr=False)
    ratings: dict[str, int]


def read(folder: Path, min_readers: int = 3, progress: Progress = silent) -> list[Case]:
    """Nodules that fewer than `min_readers` outlined count neither way, as do small nodules and non-nodules."""
    if not 1 <= min_readers <= 4:
        raise InputError(f"min_readers is {min_readers}. LIDC-IDRI has four readers: give 1 to 4.")
    files = {uid: path for path in sorted(folder.rglob("*.xml")) if (uid := _series_uid(path))}
    all_series = find_series(folder)
    scans_of = Counter(series.patient_id for series in all_series)

    def read_case(series: Series) -> Case:
        if series.uid not in files:
            raise InputError(f"no XML file under {folder} is for it. Unpack LIDC-XML-only.zip there.")
        return Case(
            name=series.patient_id if scans_of[series.patient_id] == 1 else f"{series.patient_id}-{series.uid[-8:]}",
            patient_id=series.patient_id,
            path=series.folder,
            series_uid=series.uid,
            findings=read_findings(files[series.uid], load_scan(series.folder, series.uid).image, min_readers),
        )

    return read_each(all_series, read_case, progress)


def read_findings(xml: Path, image: sitk.Image, min_readers: int = 3) -> tuple[Finding, ...]:
    """Nodules first. As in LUNA16, position and diameter are the means over the readers' outlines."""
    try:
        sessions = ElementTree.parse(xml).findall("{*}readingSession")
        annotations = [found for reader, session in enumerate(sessions) for found in _outlined(session, reader, image)]
        points = [point for session in sessions for point in _points(session, image)]
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{xml} cannot be used: {error}. Download it and its scan again.") from None
    findings = [_finding(group, image, min_readers) for group in _group(annotations)]
    findings += [Finding(center_lps=point, diameter_mm=None, is_nodule=False) for point in points]
    return tuple(sorted(findings, key=lambda finding: not finding.is_nodule))


def _series_uid(xml: Path) -> str | None:
    """None for the radiographs' files, which lie among the CTs', and for any other XML."""
    with xml.open("rb") as file:
        try:
            # Only the CTs' files spell it so; the radiographs' have SeriesInstanceUID.
            elements = (element for _, element in ElementTree.iterparse(file))
            return next(((e.text or "").strip() for e in elements if e.tag.endswith("}SeriesInstanceUid")), None)
        except ElementTree.ParseError:
            return None


def _outlined(session: Element, reader: int, image: sitk.Image) -> Iterator[_Annotation]:
    for nodule in session.findall("{*}unblindedReadNodule"):
        contours = _contours(nodule, image)
        if not _is_outline(contours):
            continue
        (mask,) = _masks([contours], image)
        voxels = np.argwhere(mask.array())[:, ::-1]
        middle = voxels.mean(axis=0) if len(voxels) else (np.array(mask.size) - 1) / 2
        center = as_point(mask.points(middle))
        diameter = ball_diameter(max(len(voxels), 1) * math.prod(mask.spacing))
        votes = {name: nodule.findtext(f"{{*}}characteristics/{{*}}{name}", "").strip() for name in RATINGS}
        # An empty element or a 0 stands where a reader gave no rating.
        ratings = {name: int(vote) for name, vote in votes.items() if vote and int(vote)}
        yield _Annotation(reader, center, diameter, contours, ratings)


def _points(session: Element, image: sitk.Image) -> Iterator[Point]:
    """Nodules under 3 mm and non-nodules, which the readers marked with one click."""
    small = (_contours(nodule, image) for nodule in session.findall("{*}unblindedReadNodule"))
    marks = [contours[0] for contours in small if contours and not _is_outline(contours)]
    marks += [_contour(mark, "locus", image) for mark in session.findall("{*}nonNodule")]
    for mark in marks:
        for x, y in mark.pixels[:1].tolist():
            yield image.TransformIndexToPhysicalPoint((x, y, mark.slice_index))


def _is_outline(contours: Sequence[Contour]) -> bool:
    return any(len(contour.pixels) > 1 for contour in contours)


def _contours(nodule: Element, image: sitk.Image) -> list[Contour]:
    return [_contour(roi, "edgeMap", image) for roi in nodule.findall("{*}roi") if roi.find("{*}edgeMap") is not None]


def _contour(element: Element, point_tag: str, image: sitk.Image) -> Contour:
    z = float(element.findtext("{*}imageZposition", ""))
    slice_index = round((z - image.GetOrigin()[2]) / (image.GetDirection()[8] * image.GetSpacing()[2]))
    if not 0 <= slice_index < image.GetDepth():
        raise ValueError(f"it has a mark at z = {z:g} mm, outside the scan")
    points = element.findall(f"{{*}}{point_tag}")
    pixels = [[round(float(point.findtext(f"{{*}}{axis}Coord", ""))) for axis in "xy"] for point in points]
    return Contour(slice_index, element.findtext("{*}inclusion", "").strip().upper() != "FALSE", np.array(pixels))


def _group(annotations: Sequence[_Annotation]) -> list[list[_Annotation]]:
    """Joins outlines that lie closer than the sum of their radii, nearest first, but never two by one reader."""
    group_of = [[annotation] for annotation in annotations]
    pairs = combinations(range(len(annotations)), 2)
    for distance, i, j in sorted(
        (math.dist(annotations[i].center_lps, annotations[j].center_lps), i, j) for i, j in pairs
    ):
        first, second = group_of[i], group_of[j]
        touch = distance < (annotations[i].diameter_mm + annotations[j].diameter_mm) / 2
        if touch and not {a.reader for a in first} & {a.reader for a in second}:
            first.extend(second)
            group_of = [first if group is second else group for group in group_of]
    return [sorted(group, key=lambda a: a.reader) for group in {id(group): group for group in group_of}.values()]


def _finding(group: Sequence[_Annotation], image: sitk.Image, min_readers: int) -> Finding:
    x, y, z = np.mean([annotation.center_lps for annotation in group], axis=0).tolist()
    votes = {name: tuple(a.ratings[name] for a in group if name in a.ratings) for name in RATINGS}
    return Finding(
        center_lps=(x, y, z),
        diameter_mm=float(np.mean([annotation.diameter_mm for annotation in group])),
        is_nodule=len(group) >= min_readers,
        outlines=_masks([annotation.contours for annotation in group], image),
        ratings={name: given for name, given in votes.items() if given},
    )


def _masks(readers: Sequence[Sequence[Contour]], image: sitk.Image) -> tuple[Mask, ...]:
    return outlines(readers, image.GetOrigin(), image.GetSpacing(), image.GetDirection())
