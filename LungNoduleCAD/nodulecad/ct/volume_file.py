"""Reads NRRD, NIfTI and MetaImage files."""

import gzip
import math
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from nodulecad.ct.geometry import place, shear_of
from nodulecad.ct.hounsfield import check_one_channel
from nodulecad.ct.itk_paths import utf8_paths
from nodulecad.ct.limits import by, check_size
from nodulecad.errors import InputError

READERS = {
    ".nrrd": "NrrdImageIO",
    ".nhdr": "NrrdImageIO",
    ".nii": "NiftiImageIO",
    ".nii.gz": "NiftiImageIO",
    ".mha": "MetaImageIO",
    ".mhd": "MetaImageIO",
}
DETACHED = (".nhdr", ".mhd")  # their voxels lie in another file
BEST_DEFLATE_RATIO = 1032


def volume_suffix(path: Path) -> str | None:
    return next((suffix for suffix in READERS if path.name.lower().endswith(suffix)), None)


def read_image(path: Path, pixel_type: int = sitk.sitkUnknown) -> sitk.Image:
    """Any image that SimpleITK reads, without the checks that a scan gets."""
    _check_meta_dimensions(path)
    with utf8_paths():
        return sitk.ReadImage(path, pixel_type)


def read_region(path: Path) -> sitk.Image:
    """A mask to search in place of the lungs."""
    suffix = volume_suffix(path) if path.is_file() else None
    if not suffix:
        raise InputError(f"There is no mask image at {path}. Give --region a NRRD, NIfTI or MetaImage file.")
    return read_volume(path, suffix)


def read_volume(path: Path, suffix: str) -> sitk.Image:
    _check_meta_dimensions(path)
    reader = sitk.ImageFileReader()
    reader.SetImageIO(READERS[suffix])
    reader.SetFileName(str(path))
    try:
        with utf8_paths(), _lenient_itk():
            reader.ReadImageInformation()
            _check_header(reader, math.inf if suffix in DETACHED else path.stat().st_size)
            if READERS[suffix] == "NiftiImageIO":
                _check_nifti_is_whole(reader, path)
            image = reader.Execute()
    except (RuntimeError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        if "allocate" in str(error):
            raise MemoryError from error
        raise InputError(
            f"The {suffix} file cannot be read: it is damaged, cut short, or parted from its data file. "
            "Copy or export it again."
        ) from error
    _check_orientation_is_stated(image, READERS[suffix])
    if READERS[suffix] == "NiftiImageIO":
        _apply_sform(image)
    return image


@contextmanager
def _lenient_itk() -> Iterator[None]:
    """ITK would reject a sheared sform before `_apply_sform` can honour it, or print warnings with the file's name."""
    os.environ.setdefault("ITK_NIFTI_SFORM_PERMISSIVE", "ON")
    shown = sitk.ProcessObject.GetGlobalWarningDisplay()
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        yield
    finally:
        sitk.ProcessObject.SetGlobalWarningDisplay(shown)


def _check_meta_dimensions(path: Path) -> None:
    """ITK trusts a MetaImage's NDims: a large one overruns its buffers, and a negative one hangs it."""
    if path.suffix.lower() not in (".mha", ".mhd"):
        return
    with path.open("rb") as file:
        header = file.read(1 << 20).partition(b"ElementDataFile")[0].decode("ascii", "replace")
    for claimed in re.findall(r"(?m)^[ \t]*NDims\s*[=:]\s*(\S{1,20})", header):
        if not re.fullmatch("[1-9]", claimed):
            raise InputError(
                f"The file is damaged or cut short: its header claims {claimed} dimensions. Copy or export it again."
            )


def _check_header(reader: sitk.ImageFileReader, file_bytes: float) -> None:
    size = reader.GetSize()
    check_size(size[:3] if math.prod(size[3:]) == 1 else size)
    check_one_channel(reader.GetNumberOfComponents())
    if math.prod(size) > file_bytes * BEST_DEFLATE_RATIO:
        raise InputError(
            f"The file is damaged or cut short: its header claims {by(size)} voxels, which {file_bytes:,} bytes "
            "cannot hold. Copy or export it again."
        )


def _check_nifti_is_whole(reader: sitk.ImageFileReader, path: Path) -> None:
    """ITK fills the missing part of a NIfTI with zeros, which would pass for soft tissue."""
    voxel_bytes = math.prod(reader.GetSize()) * int(reader.GetMetaData("bitpix")) // 8
    needed = int(float(reader.GetMetaData("vox_offset"))) + voxel_bytes
    with path.open("rb") as file:
        held = file.seek(0, os.SEEK_END)
        if path.suffix.lower() == ".gz":
            file.seek(-4, os.SEEK_END)  # gzip ends with the unpacked length, which usually spares unpacking twice
            if int.from_bytes(file.read(), "little") == needed % 2**32:
                return
            file.seek(0)
            held = gzip.GzipFile(fileobj=file).seek(0, os.SEEK_END)
    if held < needed:
        raise EOFError(f"it holds {held:,} of {needed:,} bytes")


def _check_orientation_is_stated(image: sitk.Image, image_io: str) -> None:
    """Where a file states none, ITK makes one up."""
    if image_io == "NiftiImageIO" and image.GetMetaData("sform_code") == image.GetMetaData("qform_code") == "0":
        cause = "its qform and sform codes are both 0"
    elif image_io == "NrrdImageIO" and not image.HasMetaDataKey("NRRD_space") and not any(image.GetOrigin()):
        cause = "its header names no space"
    else:
        return
    raise InputError(f"The file does not say which side is left: {cause}. Convert it again from the DICOM files.")


def _apply_sform(image: sitk.Image) -> None:
    """ITK drops the shear of a NIfTI's sform."""
    if image.GetMetaData("sform_code") == "0" or image.GetDimension() != 3:
        return
    affine = np.array([image.GetMetaData(f"srow_{axis}").split() for axis in "xyz"], float) * [[-1], [-1], [1]]
    if np.linalg.det(affine[:, :3]) and shear_of(affine[:, :3]) > 1e-5:
        place(image, affine[:, 3], affine[:, :3])
