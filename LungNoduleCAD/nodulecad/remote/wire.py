"""The messages between Slicer and its worker: one to a line, on the worker's own standard input and output.

Both ends run this same source and no one else can write to the pipes, so the values travel pickled.
"""

import base64
import itertools
import pickle
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import SimpleITK as sitk

from nodulecad.mask import Point
from nodulecad.reading import ScanInfo

PREFIX = b"nodulecad "  # a launcher or a start-up script may print lines of its own
_PAGE_ITEMS = 500


@dataclass(frozen=True)
class Request:
    task: str  # "package.module:function"
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


@dataclass(frozen=True)
class ScanKey:
    """Stands for a volume among a request's arguments. The worker asks for the voxels only if it lacks them."""

    key: str
    read_as: ScanInfo | None = None  # the scan of the reading that the request is about


@dataclass(frozen=True)
class Grid:
    """Geometry as SimpleITK gives it (LPS mm)."""

    size: tuple[int, int, int]
    origin: Point
    spacing: Point
    direction: tuple[float, ...]

    @classmethod
    def of(cls, scan: ScanInfo) -> Self:
        return cls(scan.size, scan.origin, scan.spacing, scan.direction)

    def place(self, image: sitk.Image) -> sitk.Image:
        """Gives the image this origin, spacing and direction."""
        image.SetOrigin(self.origin)
        image.SetSpacing(self.spacing)
        image.SetDirection(self.direction)
        return image


@dataclass(frozen=True)
class Warp:
    """A transform that changes sizes, as the way back from the displayed volume to its voxels."""

    displayed: Grid
    field: Grid
    field_file: str  # float64 displacements in LPS mm


@dataclass(frozen=True, kw_only=True)
class Volume:
    """Raw voxels in a private file, which the receiver deletes. It answers `Need`, or is a job's value."""

    file: str
    dtype: str
    grid: Grid
    components: int = 1
    warp: Warp | None = None
    path: str | None = None  # of the image file that Slicer read
    dicom_files: tuple[str, ...] = ()
    synthetic: bool = False


@dataclass(frozen=True)
class Started:
    pid: int


@dataclass(frozen=True)
class Need:
    key: str


@dataclass(frozen=True)
class Step:
    fraction: float
    text: str


@dataclass(frozen=True)
class Done:
    value: Any


@dataclass(frozen=True)
class Failed:
    message: str
    traceback: str | None = None  # None for a refusal, which is no fault of the program


def encode(message: object) -> bytes:
    return PREFIX + base64.b64encode(pickle.dumps(message, protocol=5)) + b"\n"


def decode(line: bytes) -> Any:
    return pickle.loads(base64.b64decode(line.removeprefix(PREFIX)))


def write_pages(items: Iterable[Any], scratch: Path) -> Path:
    """For a list too long for Slicer to take in at once without freezing."""
    with (path := scratch / uuid.uuid4().hex).open("wb") as file:
        for page in itertools.batched(items, _PAGE_ITEMS):
            pickle.dump(page, file)
    return path


def read_pages(path: Path) -> Iterator[tuple[Any, ...]]:
    """Deletes the file."""
    try:
        with path.open("rb") as file:
            while file.peek(1):
                yield pickle.load(file)
    finally:
        path.unlink(missing_ok=True)
