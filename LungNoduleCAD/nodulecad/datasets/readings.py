"""Readings from this product as training cases: what a reader accepted is a nodule, what they rejected is not."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nodulecad.batch import Review, is_batch, worklist
from nodulecad.batch.entry import READINGS
from nodulecad.ct import Scan, load_scan, patient_of, scan_of
from nodulecad.datasets.case import Case, Finding
from nodulecad.datasets.series import find_series, name_for
from nodulecad.errors import InputError
from nodulecad.reading import Nodule, Reading, State
from nodulecad.store import READING_FILE, load_reading


@dataclass(frozen=True, kw_only=True)
class Reviewed(Case):
    reading: Path

    def scan(self) -> Scan:
        """Refuses another scan at the same path, which the reader's labels would not fit."""
        return scan_of(load_reading(self.reading))


def read(path: Path) -> list[Case]:
    """Every reading under `path`. Only a signed one vouches that its scan holds no other nodule."""
    return [_case(file) for file in ([path] if path.is_file() else sorted(_files(path)))]


def _files(root: Path) -> Iterator[Path]:
    if root.name == READINGS and is_batch(root.parent):
        root = root.parent
    for folder, below, names in root.walk():
        if is_batch(folder):
            below.clear()
            yield from _reviewed(folder, required=folder == root)
        elif READING_FILE in names:
            yield folder / READING_FILE


def _reviewed(batch: Path, required: bool) -> list[Path]:
    """Most of a cohort is the model's word alone, which would teach it nothing."""
    files = [each.folder / READING_FILE for each in worklist(batch) if each.review not in (None, Review.UNREVIEWED)]
    if required and not files:
        raise InputError(f"No reading of the batch in {batch} has been reviewed. Accept or reject marks, or sign some.")
    return files


def _patient_id(reading: Reading, path: Path) -> str | None:
    if not path.is_dir():
        return None
    # A folder's first file is quick to read, but in an archive's export it may be another patient's.
    if quick := [series.patient_id for series in find_series(path) if series.uid == reading.scan.series_uid]:
        return quick[0]
    patient = patient_of(load_scan(path, reading.scan.series_uid))
    return (patient and patient.id) or reading.scan.series_uid


def _case(file: Path) -> Case:
    reading = load_reading(file)
    scan = reading.scan
    if scan.path is None or not Path(scan.path).exists():
        where = f"at {scan.path}" if scan.path else "in a file"
        raise InputError(f"The scan of {file} is not {where}. Put it back, or take this reading out of the folder.")
    return Reviewed(
        reading=file,
        name=name_for(file),
        patient_id=_patient_id(reading, Path(scan.path)) or name_for(Path(scan.path)),
        path=Path(scan.path),
        series_uid=scan.series_uid,
        findings=tuple(map(_finding, reading.reported)),
        fully_marked=not reading.is_draft and reading.lungs is not None,
    )


def _finding(nodule: Nodule) -> Finding:
    # The ratings stay out: they are the model's own, and it would learn nothing from them.
    accepted = nodule.state == State.ACCEPTED
    outlined = accepted and not nodule.measurements.by_calipers
    return Finding(
        center_lps=nodule.center_lps,
        diameter_mm=nodule.diameter_mm,
        is_nodule=accepted,
        outlines=(nodule.measurements.outline,) if outlined else (),
    )
