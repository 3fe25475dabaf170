"""Decodes DICOM pixels into Hounsfield units."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom.dataset import Dataset
from pydicom.pixels import pixel_array
from pydicom.uid import ImplicitVRLittleEndian

from nodulecad.ct.dicom_slices import Slice, place_of, read_header, slices_of
from nodulecad.ct.hounsfield import check_one_channel, store
from nodulecad.ct.itk_paths import utf8_paths
from nodulecad.errors import InputError


def pixels_of(slices: list[Slice], out: np.ndarray | None = None) -> np.ndarray:
    """The slices as int16, indexed slice, row, column. Each file is decoded once."""
    if out is None:
        out = np.empty((len(slices), *slices[0].size[::-1]), np.int16)
    in_file: dict[Path, list[int]] = defaultdict(list)
    for index, each in enumerate(slices):
        in_file[each.path].append(index)
    for indices in in_file.values():
        for index, values in zip(indices, _decoded([slices[index] for index in indices]), strict=True):
            store(values, out[index], np.iinfo(np.int16).min)
    return out


def _decoded(frames: list[Slice]) -> Iterator[np.ndarray]:
    """Frames of one file."""
    header = read_header(frames[0].path)
    check_one_channel(frames[0].channels)
    syntax = header.file_meta.setdefault("TransferSyntaxUID", ImplicitVRLittleEndian).value
    try:
        stored = _through_gdcm(header, frames[0].path) if syntax.is_compressed else pixel_array(header)
        stored = stored.reshape(-1, *frames[0].size[::-1])
        for each in frames:
            slope, intercept = each.rescale
            yield stored[each.frame] * np.float32(slope) + np.float32(intercept)
    except (AttributeError, ValueError, RuntimeError, IndexError, EOFError) as error:
        raise InputError(
            f"The slice at {place_of(frames[0])} cannot be decoded: its file is cut short or damaged, or its "
            f"transfer syntax, {syntax.name}, is not supported. Export the series again, uncompressed."
        ) from error


def _through_gdcm(header: Dataset, path: Path) -> np.ndarray:
    """SimpleITK brings decoders that pydicom lacks. It rescales every frame as the first, which is undone here."""
    with utf8_paths():
        rescaled = sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO"))
    slope, intercept = slices_of(header, path)[0].rescale
    return (rescaled - np.float32(intercept)) / np.float32(slope)
