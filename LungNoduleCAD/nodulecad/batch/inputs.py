"""What the user asked for: paths from the command line, and the rows of manifests."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from nodulecad.errors import InputError
from nodulecad.files import AnyPath, absolute
from nodulecad.tables import Row, read_table

_MANIFESTS = (".csv", ".tsv", ".txt", ".xlsx")
_PATH = ("path", "file_location", "file_path", "source", "file", "file_name", "folder", "scan")  # the 2nd is TCIA's
_LIKE_A_PATH = re.compile(r"[/\\.\d]")
_OPTIONAL = (("series", "series_uid", "series_instance_uid", "series_number"), ("id", "case_id", "case"), "region")


@dataclass(frozen=True, kw_only=True, slots=True)
class Request:
    """A file, or a folder with any number of scans below it."""

    path: str
    origin: str
    series: str | None = None
    label: str = ""
    region: str | None = None
    refusal: str = ""


def requests_in(inputs: Iterable[AnyPath], series: str | None = None) -> list[Request]:
    requests = []
    for path in map(absolute, inputs):
        if path.suffix.lower() in _MANIFESTS and not path.is_dir():
            requests += _manifest(path, series)
        else:
            requests.append(Request(path=str(path), origin=str(path), series=series))
    if not requests:
        raise InputError("No input was given. Name scans, folders of scans, or a manifest.")
    if not any(os.path.exists(request.path) for request in requests):  # noqa: PTH110 - never raises
        raise InputError(
            f"There is nothing at {requests[0].path}. Check the path; a manifest's start at its own folder."
        )
    return requests


def _manifest(file: Path, series: str | None) -> list[Request]:
    try:
        rows = read_table(file, [_PATH], _OPTIONAL)
    except InputError:
        if not (paths := _bare_paths(file)):
            raise
        return [Request(path=path, origin=str(file), series=series) for path in paths]
    if not rows:
        raise InputError(f"{file} lists no scans. Put a path on each line below its header.")
    return [_request(row, file, series) for row in rows]


def _bare_paths(file: Path) -> list[str]:
    """A path a line and no header, as `find` and `dir /b` write it. Empty if the file is anything else."""
    lines = file.read_text("utf-8-sig", "surrogateescape").splitlines() if file.is_file() else []
    lines = [line for line in lines if line.strip()]
    paths = [_beside(file, line) for line in lines]
    # A first line that is not there and looks like no path is a header, with a name that we do not know.
    candidates = paths if lines and _LIKE_A_PATH.search(lines[0]) else paths[:1]
    return paths if any(map(os.path.exists, candidates)) else []


def _request(row: Row, file: Path, series: str | None) -> Request:
    label = row.text("id") if row.has("id") else ""
    if not row.has("path"):
        refusal = f"Line {row.line} of the manifest has no path. Fill it in, or delete the row."
        return Request(path=f"{file}, line {row.line}", origin=str(file), label=label, refusal=refusal)
    return Request(
        path=_beside(file, row.text("path")),
        origin=str(file),
        series=_series(row) if row.has("series") else series,
        label=label,
        region=_beside(file, row.text("region")) if row.has("region") else None,
    )


def _series(row: Row) -> str:
    try:
        return str(row.integer("series"))  # spreadsheets write 3 as 3.0, and 3000548 as 3,000,548
    except InputError:
        return row.text("series")


def _beside(manifest: Path, cell: str) -> str:
    text = cell.replace("\0", "").strip().strip('"').replace("\\", "/")  # as Windows' "Copy as path" gives it
    return str(absolute(manifest.parent / os.path.expanduser(text)))  # noqa: PTH111
