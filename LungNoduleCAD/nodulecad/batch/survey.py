"""Which DICOM series a folder's own files belong to. Runs on the workers, and is remembered for the next run."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nodulecad.batch.entry import Entry, digest
from nodulecad.batch.folder import STATE
from nodulecad.errors import InputError
from nodulecad.files import write_text

if TYPE_CHECKING:
    from nodulecad.ct.dicom_series import Series


@dataclass(frozen=True, kw_only=True, slots=True)
class Part:
    """What one folder holds of one series."""

    folder: str
    uid: str
    study_uid: str
    number: str
    modality: str
    places: int
    starts: list[str]  # its first place and image number, which a copy shares and the rest of the series does not
    stamp: str


@dataclass(frozen=True, slots=True)
class Survey:
    parts: list[Part]
    damaged: int = 0


def survey(batch: Path, folder: str) -> Survey:
    index = _index(batch, folder)
    return Survey([Part(**part) for part in index["parts"]], len(index["damaged"]))


def files_of(entry: Entry) -> list[Path]:
    """A series' own files, and those beside them that are too damaged to tell, of which the reading must warn."""
    indexes = {folder: json.loads(_index_file(entry.batch, folder).read_bytes()) for folder in entry.parts}
    return [
        Path(folder, name)
        for folder, index in indexes.items()
        for name in (*index["files"].get(entry.series or "", ()), *index["damaged"])
    ]


def stamp_of(files: Iterable[Path]) -> str:
    """Changes when the files do. Empty if one has gone."""
    try:
        return digest([(file.name, (stat := file.stat()).st_size, stat.st_mtime_ns) for file in files])
    except OSError:
        return ""


def _index_file(batch: Path, folder: str) -> Path:
    key = digest(folder)
    return batch / STATE / "index" / key[:2] / f"{key}.json"


def _index(batch: Path, folder: str) -> dict[str, Any]:
    with os.scandir(folder) as listing:
        files = sorted(Path(each) for each in listing if each.is_file() and not each.name.startswith("._"))
    saved, stamp = _index_file(batch, folder), stamp_of(files)
    with suppress(OSError, ValueError):
        index = json.loads(saved.read_bytes())
        if stamp and index["stamp"] == stamp and not index["damaged"]:  # unreadable files mend with no new stamp
            return index
    index = {"stamp": stamp, **_sorted_into_series(folder, files)}
    write_text(saved, json.dumps(index))
    return index


def _sorted_into_series(folder: str, files: list[Path]) -> dict[str, Any]:
    found: dict[str, Series] = {}
    members: dict[str, list[Path]] = {}
    damaged = []
    for file in files:
        if (series := _series_of(file)) is None:
            damaged += [file.name] if _should_be_dicom(file) else []
            continue
        if (first := found.setdefault(series.uid, series)) is not series:
            first.slices.extend(series.slices)
        members.setdefault(series.uid, []).append(file)
    return {
        "parts": [asdict(_part(folder, series, members[uid])) for uid, series in found.items()],
        "files": {uid: [file.name for file in own] for uid, own in members.items()},
        "damaged": damaged,
    }


def _series_of(file: Path) -> "Series | None":
    from nodulecad.ct.dicom_series import find_series
    from nodulecad.ct.dicom_slices import quiet_pydicom

    with suppress(InputError, OSError), quiet_pydicom():
        return next(iter(find_series(file)[0]), None)
    return None


def _should_be_dicom(file: Path) -> bool:
    from pydicom.misc import is_dicom

    try:
        return file.name.upper() != "DICOMDIR" and (file.suffix.lower() in (".dcm", ".ima") or is_dicom(file))
    except OSError:
        return True


def _part(folder: str, series: "Series", files: list[Path]) -> Part:
    numbers = {each.number for each in series.slices if each.number is not None}
    starts = [f"at {min(each.position for each in series.slices)}"] if series.slices else []
    return Part(
        folder=folder,
        uid=series.uid,
        study_uid=series.study_uid,
        number=series.number,
        modality=series.modality,
        places=series.places,
        starts=starts + ([f"image {min(numbers)}"] if len(numbers) > 1 else []),
        stamp=stamp_of(files),
    )
