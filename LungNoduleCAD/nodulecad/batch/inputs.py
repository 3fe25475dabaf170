"""What the user asked for: paths from the command line, and the rows of manifests."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from nodulecad.errors import InputError
from nodulecad.files import AnyPath
from nodulecad.tables import Row, read_table

_MANIFESTS = (".csv", ".tsv", ".txt", ".xlsx")
_PATH = ("path", "file_location", "file_path", "source", "file", "file_name", "folder", "scan")  # the 2nd is TCIA's
_OPTIONAL = (("series", "series_uid", "series_instance_uid", "series_number"), ("id", "case_id", "case"), "region")


@dataclass(frozen=True, kw_only=True, slots=True)
class Request:
    """A file, or a folder with any number of scans below it."""

    path: str
    origin: str
    series: str | None = None
    label: str = ""
    region: str | None = None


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


def absolute(path: AnyPath) -> Path:
    # Not resolved: a link's target may lack the suffix, or the data file beside it.
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def _manifest(file: Path, series: str | None) -> list[Request]:
    rows = read_table(file, [_PATH], _OPTIONAL)
    if not rows:
        raise InputError(f"{file} lists no scans. Put a path on each line below its header.")
    return [
        Request(
            path=_path(row, "path"),
            origin=str(file),
            series=row.text("series") if row.has("series") else series,
            label=row.text("id") if row.has("id") else "",
            region=_path(row, "region") if row.has("region") else None,
        )
        for row in rows
    ]


def _path(row: Row, column: str) -> str:
    text = row.text(column).strip('"').replace("\\", "/")  # as Windows' "Copy as path" gives it
    if "\0" in text:
        raise row.error(f"{column} holds a null character. Save the table as 'CSV UTF-8'.")
    return str(absolute(row.sheet.path.parent / os.path.expanduser(text)))  # noqa: PTH111
