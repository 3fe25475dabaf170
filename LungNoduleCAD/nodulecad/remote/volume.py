"""From a volume that Slicer has already loaded to a checked scan, and back."""

import math
import uuid
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from nodulecad.ct import Scan, load_scan
from nodulecad.ct.hounsfield import AIR_HU
from nodulecad.ct.limits import check_size
from nodulecad.ct.scan import SYNTHETIC_KEY
from nodulecad.errors import InputError
from nodulecad.reading import ScanInfo
from nodulecad.remote.dicom import Series, read_series, refuse_misplaced_slices
from nodulecad.remote.wire import Grid, Volume, Warp
from nodulecad.review import same_scan

_HARDENED = (
    "The volume is under a transform that changes sizes, so a hardened copy was read. "
    "Positions and sizes are those displayed; there are no image numbers and no DICOM export."
)
_NOT_ITS_FILES = (
    "The volume no longer matches its DICOM files, or they cannot be reached. "
    "It was read as displayed, without image numbers or DICOM export."
)


def scan_from(volume: Volume) -> Scan:
    image = _take(volume.file, volume.dtype, volume.grid, volume.components)
    field = _take(volume.warp.field_file, "float64", volume.warp.field, 3) if volume.warp else None
    if volume.synthetic:
        image.SetMetaData(SYNTHETIC_KEY, "1")
    series = read_series(volume.dicom_files) if volume.dicom_files else Series()
    doubts = [f"Its DICOM files have a fault. {series.refusal}"] if series.refusal else []
    scan = load_scan(image)
    if volume.warp:
        return _warned(_hardened(scan, volume.warp, field), _HARDENED, *doubts)
    if not volume.dicom_files:
        return replace(scan, info=replace(scan.info, path=volume.path))
    if series.scan and same_voxels(scan, series.scan):
        return series.scan
    refuse_misplaced_slices(series, volume.grid)
    return _warned(scan, _NOT_ITS_FILES, *doubts)


def as_read(scan: Scan, info: ScanInfo) -> Scan:
    """The scan as a reading knows it, so that slice indices and image numbers keep their meaning."""
    if scan.info == info:
        return scan
    image = _reordered(scan.image, info)
    if image is None or not same_scan(info, (scan if image is scan.image else load_scan(image)).info):
        raise InputError("The volume's voxels have changed since this reading was made. Detect again.")
    same_files = (scan.info.series_uid, scan.info.image_numbers) == (info.series_uid, info.image_numbers)
    return Scan(image, info, scan.warnings, scan.dicom_files if same_files else ())


def same_voxels(scan: Scan, other: Scan) -> bool:
    image = _reordered(scan.image, other.info)
    return image is not None and np.array_equal(*map(sitk.GetArrayViewFromImage, (image, other.image)))


def volume_of(scan: Scan, scratch: Path) -> Volume:
    info, path = scan.info, scratch / uuid.uuid4().hex
    sitk.GetArrayViewFromImage(scan.image).tofile(path)
    return Volume(file=str(path), dtype="int16", grid=Grid.of(info), synthetic=info.synthetic)


def _take(file: str, dtype: str, grid: Grid, components: int) -> sitk.Image:
    voxels = np.fromfile(file, dtype).reshape((*grid.size[::-1], components) if components > 1 else grid.size[::-1])
    Path(file).unlink()
    try:
        return grid.place(sitk.GetImageFromArray(voxels, isVector=components > 1))
    except RuntimeError as error:
        raise InputError(
            f"The volume's place in the patient is damaged: spacing {grid.spacing}, directions {grid.direction}. "
            "Load it again from the DICOM files."
        ) from error


def _hardened(scan: Scan, warp: Warp, field: sitk.Image) -> Scan:
    grid = warp.displayed
    check_size(grid.size)
    transform = sitk.DisplacementFieldTransform(field)
    geometry = grid.origin, grid.spacing, grid.direction
    return load_scan(sitk.Resample(scan.image, grid.size, transform, sitk.sitkLinear, *geometry, AIR_HU))


def _warned(scan: Scan, *warnings: str) -> Scan:
    return replace(scan, warnings=(*warnings, *scan.warnings))


def _reordered(image: sitk.Image, info: ScanInfo) -> sitk.Image | None:
    """The image in the voxel order of `info`, or None if their voxels lie in different places."""
    if not np.allclose(image.GetDirection(), info.direction, atol=1e-3):
        image = sitk.DICOMOrient(image, sitk.DICOMOrientImageFilter.GetOrientationFromDirectionCosines(info.direction))
    wanted = Grid.of(info).place(sitk.Image((1, 1, 1), sitk.sitkUInt8))
    for corner in (0, 0, 0), *np.diag(info.size).tolist():
        apart = math.dist(image.TransformIndexToPhysicalPoint(corner), wanted.TransformIndexToPhysicalPoint(corner))
        if image.GetSize() != info.size or apart > 0.1:
            return None
    return image if image.IsCongruentImageGeometry(wanted, 1e-7, 1e-7) else Grid.of(info).place(sitk.Image(image))
