"""Sorts the files of a folder into series, and picks the CT volume among them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydicom.dataset import Dataset
from pydicom.uid import UID

from nodulecad.ct.dicom_slices import Slice, is_dicom, read_header, slices_of
from nodulecad.ct.hounsfield import check_modality
from nodulecad.ct.limits import MIN_SLICES, check_size
from nodulecad.errors import InputError


@dataclass
class Series:
    uid: str
    number: str
    modality: str
    study_uid: str
    study_date: str
    slices: list[Slice] = field(default_factory=list)

    @classmethod
    def of(cls, header: Dataset) -> Self:
        keywords = ("SeriesNumber", "Modality", "StudyInstanceUID", "StudyDate")
        number, modality, study_uid, study_date = (str(header.get(keyword) or "") for keyword in keywords)
        return cls(str(header.SeriesInstanceUID), number, modality, study_uid, study_date)

    @property
    def places(self) -> int:
        """Bolus tracking takes many images in one place."""
        return len({each.position for each in self.slices})

    def __str__(self) -> str:
        first = self.slices[0] if self.slices else None
        parts = [
            self.number and f"number {self.number}",
            self.modality,
            f"{len(self.slices)} slices",
            first and first.thickness and f"{first.thickness:g} mm",
            first and first.kernel,
            f"UID {self.uid}",
        ]
        return ", ".join(str(part) for part in parts if part)


def find_series(path: Path, files: Sequence[Path] | None = None) -> tuple[list[Series], int]:
    """The series in a file, below a folder or in its `files`, and how many DICOM files were too damaged to tell."""
    found: dict[str, Series] = {}
    damaged = 0
    for file in filter(is_dicom, _files(path) if files is None else files):
        try:
            header = read_header(file)
            if "DirectoryRecordSequence" in header:
                continue
            if "Image Storage" in UID(header.get("SOPClassUID", "")).name and "PixelData" not in header:
                raise EOFError
            series, slices = Series.of(header), slices_of(header, file)
        except InputError:
            raise
        except Exception:  # pydicom has no one error for a damaged file
            damaged += 1
        else:
            found.setdefault(series.uid, series).slices.extend(slices)
    return list(found.values()), damaged


def _files(path: Path) -> Iterator[Path]:
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    return (file for file in files if file.is_file())


def choose_series(found: list[Series], wanted: str | None) -> Series:
    if wanted is not None:
        matching = [each for each in found if str(wanted) in (each.uid, each.number)]
        if not matching:
            raise InputError(f"There is no series {wanted} here. Choose one of these:{_listed(found)}")
        found = matching
    ct = [each for each in found if each.modality in ("CT", "")]
    volumes = [each for each in ct if each.places >= MIN_SLICES]
    if len(volumes) > 1:
        raise InputError(
            f"There are {len(volumes)} CT volumes here. Choose a series by its number or UID (--series), "
            f"best the thinnest:{_listed(volumes)}"
        )
    if volumes:
        return volumes[0]
    nearest = max(ct or found, key=lambda each: each.places)
    check_modality(nearest.modality)
    if nearest.slices:
        check_size((*nearest.slices[0].size, nearest.places))
    raise InputError(
        "This is not a 3D volume: it has no slices with a position, orientation and pixel spacing, only scouts, "
        f"screenshots or reports. Give the folder of the axial series. Found:{_listed(found)}"
    )


def _listed(found: list[Series]) -> str:
    return "".join(f"\n  {each}" for each in found)
