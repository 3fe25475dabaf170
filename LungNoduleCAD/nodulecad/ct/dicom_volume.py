"""Reads a DICOM series as one volume."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from nodulecad.ct.dicom_pixels import pixels_of
from nodulecad.ct.dicom_series import Series, choose_series, find_series
from nodulecad.ct.dicom_slices import Slice, quiet_pydicom
from nodulecad.ct.dicom_stack import stack
from nodulecad.ct.geometry import place
from nodulecad.ct.hounsfield import writable_voxels
from nodulecad.errors import InputError


@dataclass(frozen=True)
class DicomVolume:
    image: sitk.Image  # not yet checked, and sheared if the gantry was tilted
    files: tuple[Path, ...]
    facts: dict[str, Any]  # fields of ScanInfo
    warnings: tuple[str, ...]


@quiet_pydicom()
def read_dicom(path: Path, wanted: str | None, files: Sequence[Path] | None = None) -> DicomVolume:
    found, damaged = find_series(path, files)
    if not found:
        seen = f"only {damaged} DICOM file(s) that are damaged or lack pixels" if damaged else "no DICOM images"
        raise InputError(
            f"This is not a 3D volume: {path} holds {seen}. Give the folder of a DICOM series, or a "
            ".nrrd, .nhdr, .nii, .nii.gz, .mha or .mhd file."
        )
    series = choose_series(found, wanted)
    slices, axes = stack(series.slices)
    image = sitk.Image((*slices[0].size, len(slices)), sitk.sitkInt16)
    place(image, np.array(slices[0].position), axes)
    pixels_of(slices, out=writable_voxels(image))
    warnings = []
    if len(found) > 1 and wanted is None:
        warnings.append(f"Of {len(found)} series, the only CT volume was read: {series}.")
    if damaged:
        warnings.append(f"{damaged} damaged DICOM file(s) were skipped: slices may be missing at either end.")
    return DicomVolume(image, tuple(each.path for each in slices), _facts(series, slices), tuple(warnings))


def _facts(series: Series, slices: list[Slice]) -> dict[str, Any]:
    return {
        "series_uid": series.uid or None,
        "study_uid": series.study_uid or None,
        "study_date": _iso_date(series.study_date),
        "slice_thickness_mm": slices[0].thickness,
        "kernel": slices[0].kernel,
        "image_numbers": tuple(each.number for each in slices),
    }


def _iso_date(text: str) -> str | None:
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:  # anonymisers blank or scramble it
        return None
