"""From whatever the user has to a checked scan."""

import math
import os
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import SimpleITK as sitk

from nodulecad.ct.geometry import ROUNDING_SHEAR, axes_of, shear_of, unsheared
from nodulecad.ct.hounsfield import as_hounsfield, check_hounsfield, check_modality, sample_of
from nodulecad.ct.identity import scan_difference
from nodulecad.ct.limits import check_grid, check_size
from nodulecad.ct.quality import quality_warnings
from nodulecad.ct.scan import SYNTHETIC_KEY, Scan
from nodulecad.ct.volume_file import read_volume, volume_suffix
from nodulecad.errors import InputError
from nodulecad.reading import Reading, ScanInfo

type ScanSource = str | os.PathLike[str] | sitk.Image | Scan


def load_scan(source: ScanSource, series: str | None = None, *, files: Sequence[Path] | None = None) -> Scan:
    """Reads a DICOM folder, a multi-frame DICOM, NRRD, NIfTI or MetaImage file, or checks an image in memory.

    `series` picks one of several DICOM series, by its number or UID, and `files` are those to read of a DICOM folder
    that holds many. Raises InputError for anything that is not a 3D CT in Hounsfield units. An image passed in is
    never changed.
    """
    if isinstance(source, Scan):
        return source
    if isinstance(source, sitk.Image):
        return _checked(source, owned=False)
    path = Path(source).expanduser().absolute()
    try:
        return _read(path, series, files)
    except OSError as error:
        raise InputError(f"Cannot open {error.filename or path}: {error.strerror}. Check the path.") from error
    except MemoryError as error:
        raise InputError("The scan does not fit in this computer's memory. Crop it to the chest.") from error


def scan_of(reading: Reading, path: ScanSource | None = None) -> Scan:
    """Reopens the scan that a reading was made from. `path` says where it is now, if it has moved."""
    known = reading.scan
    if path is None:
        if known.path is None or not Path(known.path).exists():
            where = f"is no longer at {known.path}" if known.path else "was not read from a file"
            raise InputError(f"This reading's scan {where}. Say where the scan is now.")
        path = known.path
    scan = load_scan(path, known.series_uid)
    if difference := scan_difference(known, scan.info):
        raise InputError(f"This is not the scan that the reading was made from: {difference}. Give that scan.")
    return scan


def _read(path: Path, series: str | None, files: Sequence[Path] | None) -> Scan:
    path.stat()
    if path.is_file() and (suffix := volume_suffix(path)):
        return _checked(read_volume(path, suffix), owned=True, path=str(path))
    from nodulecad.ct.dicom_volume import read_dicom  # pydicom is slow to import

    volume = read_dicom(path, series, files)
    scan = _checked(volume.image, owned=True, path=str(path), **volume.facts)
    return replace(scan, warnings=volume.warnings + scan.warnings, dicom_files=volume.files)


def _checked(image: sitk.Image, *, owned: bool, **facts: Any) -> Scan:
    synthetic = image.HasMetaDataKey(SYNTHETIC_KEY)
    if image.HasMetaDataKey("0008|0060"):
        check_modality(image.GetMetaData("0008|0060").strip())
    if image.GetSize()[3:] == (1,):
        image = image[:, :, :, 0]
    check_size(image.GetSize())
    check_grid(image.GetSize(), image.GetSpacing())
    check_hounsfield(image)
    shear = shear_of(axes_of(image))
    image = as_hounsfield(image, in_place=owned)  # first, or resampling would smear padding into the scan
    fingerprint = f"{zlib.crc32(sample_of(image).tobytes()):08x}"
    image = unsheared(image)
    info = ScanInfo(
        size=image.GetSize(),
        origin=image.GetOrigin(),
        spacing=image.GetSpacing(),
        direction=image.GetDirection(),
        synthetic=synthetic,
        fingerprint=fingerprint,
        **facts,
    )
    warnings = quality_warnings(info)
    if shear > ROUNDING_SHEAR:
        angle = math.degrees(math.asin(shear))
        warnings.append(f"The slices are sheared by {angle:.1f} degrees, as from a tilted gantry, and were resampled.")
    return Scan(image, info, tuple(warnings))
