"""From files and trees of folders to the scans in them. Nothing that may be a scan is passed over in silence."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nodulecad.batch.entry import READINGS, Entry, digest
from nodulecad.batch.folder import STATE
from nodulecad.batch.inputs import Request
from nodulecad.batch.survey import Part, Survey, stamp_of
from nodulecad.ct.limits import MIN_SLICES
from nodulecad.ct.volume_file import volume_suffix

_PACKED = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".7z", ".rar", ".iso")
_SYSTEM_FOLDERS = ("__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found")


@dataclass
class Listing:
    """What a request's path holds, judged by names alone."""

    request: Request
    files: list[Path] = field(default_factory=list)  # a scan each
    folders: list[str] = field(default_factory=list)  # may hold DICOM files
    refused: dict[str, str] = field(default_factory=dict)


def list_files(request: Request, tick: Callable[[], None]) -> Listing:
    if request.refusal:
        return Listing(request, refused={request.path: request.refusal})
    listing, path = Listing(request), Path(request.path)
    if path.name.upper() == "DICOMDIR":
        path = path.parent
    if not os.path.isdir(path):  # noqa: PTH112 - never raises
        _sort_file(listing, path, named=True)
        return listing
    for folder, names in _walk(path, listing.refused):
        tick()
        others = [name for name in names if not _sort_file(listing, Path(folder, name), named=False)]
        listing.folders += [folder] if others else []
    return listing


def _walk(root: Path, refused: dict[str, str]) -> Iterator[tuple[str, list[str]]]:
    def refuse(error: OSError) -> None:
        refused[error.filename] = f"The folder cannot be opened: {error.strerror}. Check its permissions."

    seen = set()
    for folder, below, names in os.walk(root, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:  # links may form a ring
            below.clear()
            continue
        seen.add(real)
        passed = (*_SYSTEM_FOLDERS, *([READINGS] if STATE in below else []))
        below[:] = sorted(name for name in below if not name.startswith(".") and name not in passed)
        yield folder, sorted(name for name in names if not name.startswith("._"))


def _sort_file(listing: Listing, file: Path, named: bool) -> bool:
    """Whether the name says what the file is."""
    name = file.name.lower()
    if name.endswith(_PACKED):
        listing.refused[str(file)] = "This is a packed archive. Unpack it, and move it out of the inputs."
    elif named or (volume_suffix(file) and not name.endswith(".seg.nrrd")):
        listing.files.append(file)
    else:
        return False
    return True


def entries_of(listing: Listing, surveys: Mapping[str, Survey | str], batch: Path) -> list[Entry]:
    """`surveys` has each of the listing's folders, or the reason why it could not be surveyed."""
    request = listing.request
    entries = [_entry(request, batch, str(file), stamp=stamp_of([file])) for file in listing.files]
    entries = [replace(each, series=request.series) if _is_dicom_file(each) else each for each in entries]
    refused, parts = dict(listing.refused), []
    for folder in listing.folders:
        if isinstance(survey := surveys[folder], str):
            refused[folder] = survey
            continue
        parts += survey.parts
        if survey.damaged and not any(part.places >= MIN_SLICES and _is_ct(part) for part in survey.parts):
            refused[folder] = f"{survey.damaged} DICOM file(s) here are damaged or unreadable. Export them again."
    entries += [_series_entry(request, batch, whole) for whole in _series(parts)]
    if not refused and all(entry.skip for entry in entries):
        wanted = f"CT volume with the series number or UID {request.series}" if request.series else "CT volume"
        refused[request.path] = f"There is no {wanted} here, among {len(entries)} DICOM series. Check the input."
    return entries + [_entry(request, batch, path, failure=reason) for path, reason in refused.items()]


def _is_dicom_file(entry: Entry) -> bool:
    return not volume_suffix(Path(entry.source))


def _entry(request: Request, batch: Path, source: str, series: str | None = None, **facts: Any) -> Entry:
    name = "scan-" + digest(os.path.realpath(source), series, request.region)
    asked: dict[str, Any] = {"origin": request.origin, "label": request.label, "region": request.region}
    return Entry(name=name, batch=batch, source=source, series=series or None, **asked, **facts)


def _series_entry(request: Request, batch: Path, parts: list[Part]) -> Entry:
    folders = tuple(part.folder for part in parts)
    facts = {"parts": folders, "stamp": digest([part.stamp for part in parts]), "skip": _skip(parts, request.series)}
    return _entry(request, batch, os.path.commonpath(folders), parts[0].uid, **facts)


def _skip(parts: list[Part], wanted: str | None) -> str:
    first, places = parts[0], sum(part.places for part in parts)
    if wanted not in (None, first.uid, first.number):
        return "Another series was asked for."
    if not _is_ct(first):
        return f"Its modality is {first.modality}, not CT."
    if places < MIN_SLICES:
        return f"It is no volume, but a scout, screenshot or the like: it has slices in {places} place(s)."
    return ""


def _is_ct(part: Part) -> bool:
    return part.modality in ("CT", "")


def _series(parts: list[Part]) -> Iterator[list[Part]]:
    """Some archives spread a series over folders."""
    by_uid: dict[tuple[str, str], list[Part]] = {}
    for part in parts:
        by_uid.setdefault((part.study_uid, part.uid or part.folder), []).append(part)
    for same_uid in by_uid.values():
        yield from _wholes(same_uid)


def _wholes(parts: list[Part]) -> Iterator[list[Part]]:
    """Parts that start alike are copies, or scans that an anonymiser gave one UID: each subtree is then by itself."""
    starts = [start for part in parts for start in part.starts]
    if len(set(starts)) == len(starts):
        yield parts
        return
    depth = len(Path(os.path.commonpath([part.folder for part in parts])).parts)
    subtrees: dict[tuple[str, ...], list[Part]] = {}
    for part in parts:
        subtrees.setdefault(Path(part.folder).parts[: depth + 1], []).append(part)
    for subtree in subtrees.values():
        yield from _wholes(subtree)
