"""A reading as CSV tables."""

from pathlib import Path

from nodulecad.files import AnyPath
from nodulecad.guidelines import size_of
from nodulecad.reading import Nodule, NoduleType, Reading
from nodulecad.review import DECISION_COLUMNS, decisions
from nodulecad.tables import format_table, write_table

_RATED = ("suspicion", "spiculation", "lobulation", "margin", "subtlety")
NODULE_COLUMNS = (
    *("number", "x_lps_mm", "y_lps_mm", "z_lps_mm", "probability", "diameter_mm"),
    *("long_axis_mm", "short_axis_mm", "mean_diameter_mm", "volume_mm3", "mean_hu", "type", "solid_mean_diameter_mm"),
    *("side", "lobe", "slice_index", "image_number", *_RATED, "calcification", "origin", "state", "uid"),
)


def write_nodules(reading: Reading, path: Path) -> None:
    path.write_bytes(format_table(NODULE_COLUMNS, map(nodule_row, reading.reported)).encode())


def write_luna16(reading: Reading, series_uid: str, path: Path) -> None:
    """The detector's marks only: a reader's have no score. Scores keep every digit, since ties bend a FROC curve."""
    rows = [
        (series_uid, *_position(nodule), nodule.probability)
        for nodule in reading.reported
        if nodule.probability is not None
    ]
    path.write_bytes(format_table(("seriesuid", "coordX", "coordY", "coordZ", "probability"), rows).encode())


def write_decisions(reading: Reading, path: AnyPath) -> None:
    """For reader studies. Unlike every other export, it lists rejected marks too."""
    write_table(Path(path), DECISION_COLUMNS, (list(row.values()) for row in decisions(reading)))


def nodule_row(nodule: Nodule) -> tuple[object, ...]:
    measured, size = nodule.measurements, size_of(nodule.measurements)
    solid = nodule.solid_part if nodule.type == NoduleType.PART_SOLID else None
    probability = None if nodule.probability is None else round(nodule.probability, 4)
    return (
        *(nodule.number, *_position(nodule), probability, round(nodule.diameter_mm, 2)),
        *(float(size.long), float(size.short), float(size.mean), size.volume, round(measured.mean_hu)),
        *(nodule.type, float(size_of(solid).mean) if solid else None),
        *(nodule.side, nodule.lobe, measured.slice_index, measured.image_number),
        *(round(getattr(nodule.ratings, name), 3) if nodule.ratings else None for name in _RATED),
        *(nodule.calcification, nodule.origin, nodule.state, nodule.uid),
    )


def _position(nodule: Nodule) -> list[float]:
    return [round(coordinate, 2) for coordinate in nodule.center_lps]
