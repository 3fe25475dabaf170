"""A reading's folder: which files are ours, and how they are replaced together."""

import os
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from nodulecad.ct import Scan, ScanSource, scan_of
from nodulecad.errors import InputError
from nodulecad.export import slicer_files, tables
from nodulecad.export.pictures import KeyImages, key_images
from nodulecad.files import AnyPath, staged
from nodulecad.progress import Progress, silent
from nodulecad.reading import Reading
from nodulecad.store import READING_FILE, load_reading, to_json

TABLE, SEGMENTATION, MARKUPS = "nodules.csv", "nodules.seg.nrrd", "nodules.mrk.json"
LUNA16, DECISIONS, REPORT = "luna16.csv", "decisions.csv", "report.html"
DICOM = ("seg.dcm", "sr.dcm", "calipers.dcm")
_OURS = (REPORT, *DICOM, READING_FILE, TABLE, SEGMENTATION, MARKUPS, LUNA16, DECISIONS)
_PICTURE = re.compile(r"nodule-\d+\.png")


@dataclass(frozen=True)
class Written:
    files: tuple[str, ...]  # full paths, the report first
    notes: tuple[str, ...] = ()  # what was left out, and why


def check_folder(folder: AnyPath, overwrite: bool = False) -> None:
    """Raises InputError if results cannot go there. For callers that would rather hear it before a long job."""
    folder = Path(folder).absolute()
    existing = next(path for path in (folder, *folder.parents) if path.exists() or path == path.parent)
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{existing} is not a folder that you may write to. Choose another.")
    if not overwrite and (found := our_files(folder)):
        what = "a reading, which may hold a reader's work" if (folder / READING_FILE).exists() else found[0].name
        raise InputError(f"{folder} already holds {what}. Choose another folder, or ask to overwrite it (--overwrite).")


def write_results(
    reading: Reading,
    scan: ScanSource | None,
    folder: AnyPath,
    overwrite: bool = False,
    *,
    pictures: bool = True,
    luna16_series: str | None = None,
) -> Written:
    """The reading, with its table, outlines, marks and pictures. With no `scan`, the reading's own is reopened.

    `luna16_series` adds the marks in LUNA16's format, under that series UID.
    """
    unchanged = _holds(folder, reading)
    check_folder(folder, overwrite or unchanged)
    ct = scan_of(reading, scan)
    with _replacing(folder, keep=_OURS if unchanged else ()) as staging:
        (staging / READING_FILE).write_bytes(to_json(reading).encode())
        _write_views(reading, ct, staging)
        if pictures:
            _write_pictures(((nodule.number, key_images(ct, nodule)) for nodule in reading.reported), staging)
        if luna16_series:
            tables.write_luna16(reading, luna16_series, staging / LUNA16)
    return Written(tuple(map(str, our_files(folder))))


def write_report(
    reading: Reading,
    scan: ScanSource | None,
    folder: AnyPath,
    overwrite: bool = False,
    *,
    prior_scan: ScanSource | None = None,
    anonymous: bool = False,
    decisions: bool = False,
    save_reading: bool = True,
    progress: Progress = silent,
) -> Written:
    """All that `write_results` writes, the report and, if the scan was DICOM, a SEG and structured reports.

    `anonymous` leaves out the patient's name, id and exam dates, and with them the DICOM files. `prior_scan` is the
    prior's scan if it has moved. Without `save_reading`, the folder's reading.json is left as it is.
    """
    from nodulecad.export import dicom, report  # Jinja2 is slow to import

    if reading.context is None:
        raise InputError("A report needs the exam's context, which is never guessed. Choose screening or incidental.")
    unchanged = _holds(folder, reading)
    check_folder(folder, overwrite or unchanged)
    progress(0, "Reading the scan")
    ct = scan_of(reading, scan)
    keep = (READING_FILE, LUNA16) if unchanged or not save_reading else ()
    with _replacing(folder, keep) as staging:
        if save_reading:
            (staging / READING_FILE).write_bytes(to_json(reading).encode())
        if decisions or (Path(folder) / DECISIONS).exists():
            tables.write_decisions(reading, staging / DECISIONS)
        _write_views(reading, ct, staging)
        progress(0.2, "Drawing key images")
        drawn = {nodule.number: key_images(ct, nodule) for nodule in reading.reported}
        _write_pictures(drawn.items(), staging)
        notes = report.write_page(reading, ct, drawn, staging / REPORT, prior_scan, anonymous)
        if anonymous:
            notes += ["No DICOM files were written, since they must name the patient."] if ct.dicom_files else []
        else:
            progress(0.6, "Writing DICOM")
            notes += dicom.write_dicom(reading, ct, *(staging / name for name in DICOM))
        progress(1, "Saving")
    return Written(tuple(map(str, our_files(folder))), tuple(notes))


def _write_views(reading: Reading, scan: Scan, folder: Path) -> None:
    tables.write_nodules(reading, folder / TABLE)
    slicer_files.write_segmentation(reading, scan.image, folder / SEGMENTATION)
    slicer_files.write_markups(reading, folder / MARKUPS)


def _write_pictures(numbered: Iterable[tuple[int, KeyImages]], folder: Path) -> None:
    """Packing one takes as long as drawing the next."""
    with ThreadPoolExecutor(4) as pool:
        for saving in [pool.submit(images.save, folder / f"nodule-{number}.png") for number, images in numbered]:
            saving.result()


@contextmanager
def _replacing(folder: AnyPath, keep: tuple[str, ...]) -> Iterator[Path]:
    """Once all new files are in place, removes those of ours that describe an older reading."""
    with staged(folder) as staging:
        yield staging
        current = {*keep, *(path.name for path in staging.iterdir())}
        stale = [path for path in our_files(folder) if path.name not in current]
        for path in stale:
            path.open("r+b").close()  # one that is locked must stop the write before anything has changed
    for path in stale:
        path.unlink(missing_ok=True)


def our_files(folder: AnyPath) -> list[Path]:
    folder = Path(folder).absolute()
    pictures = [path for path in sorted(folder.glob("nodule-*.png")) if _PICTURE.fullmatch(path.name)]
    return [path for path in (*(folder / name for name in _OURS), *pictures) if path.is_file()]


def _holds(folder: AnyPath, reading: Reading) -> bool:
    try:
        return load_reading(Path(folder) / READING_FILE) == reading
    except InputError:
        return False
