"""Checks that voxels are Hounsfield units, and stores them as int16."""

import ctypes

import numpy as np
import SimpleITK as sitk

from nodulecad.errors import InputError

AIR_HU = -1024
PADDING_HU = -1500  # scanners fill the corners outside their field of view with values below this
CROP_MM = 120  # a volume no larger than this may lie wholly in tissue
EXPORT_AGAIN = "Give the original DICOM series, or export it again without windowing or rescaling."


def check_modality(modality: str) -> None:
    if modality not in ("CT", ""):
        raise InputError(f"This is not a CT scan: its modality is {modality}. Give a chest CT.")


def check_one_channel(channels: int) -> None:
    if channels != 1:
        raise InputError(
            f"The voxels are not Hounsfield units: each has {channels} values, as in a colour picture or a "
            f"time series. {EXPORT_AGAIN}"
        )


def sample_of(image: sitk.Image) -> np.ndarray:
    """Some 100,000 voxels, spread evenly."""
    voxels = sitk.GetArrayViewFromImage(image)
    return np.array(voxels[tuple(slice(None, None, max(1, count // 40)) for count in voxels.shape)])


def check_hounsfield(image: sitk.Image) -> None:
    check_one_channel(image.GetNumberOfComponentsPerPixel())
    sample = sample_of(image).real
    seen = sample[np.isfinite(sample) & (sample.astype(float) > PADDING_HU)].astype(float)
    if not seen.size:
        raise InputError(f"The scan is empty: every voxel is padding, below {PADDING_HU}. {EXPORT_AGAIN}")
    low, high = np.percentile(seen, [0.1, 99.9], method="nearest")
    is_crop = max(np.multiply(image.GetSize(), image.GetSpacing())) <= CROP_MM
    if not is_crop and seen.size < 0.9 * sample.size and np.median(seen) < -900 and np.mean(seen > -200) < 0.02:
        raise InputError(
            f"The voxels are not Hounsfield units: they range from {np.nanmin(sample):.5g} to {seen.max():.5g}, and "
            f"soft tissue lies near -1000, so the rescale intercept was probably applied twice. {EXPORT_AGAIN}"
        )
    is_tissue = not 0 < high - low < 20 and (low < -30 or high < 200) and sample.itemsize > 1
    if low > -500 and not (is_crop and is_tissue):
        raise InputError(
            f"The voxels are not Hounsfield units: they range from {seen.min():.4g} to {seen.max():.5g}, and air "
            f"should be near -1000. {_likely_cause(seen)}"
        )


def _likely_cause(values: np.ndarray) -> str:
    if np.mean((values > 850) & (values < 1150)) > 0.1 and np.mean(values < 300) > 0.05:
        return (
            "Soft tissue lies near 1000, so an offset of -1024 (the rescale intercept) was probably lost. "
            "Export the scan again with the intercept applied."
        )
    return f"It may be an 8-bit, windowed or normalised export, or MR or PET. {EXPORT_AGAIN}"


def as_hounsfield(image: sitk.Image, *, in_place: bool) -> sitk.Image:
    """As int16, with padding raised to air. `in_place` allows changing `image`, which spares a copy."""
    voxels = sitk.GetArrayViewFromImage(image)
    if voxels.dtype == np.int16 and voxels.min() >= AIR_HU:
        return image
    result = image if in_place and voxels.dtype == np.int16 else sitk.Image(image.GetSize(), sitk.sitkInt16)
    result.CopyInformation(image)
    for source, target in zip(voxels, writable_voxels(result), strict=True):
        store(source, target, AIR_HU)
    return result


def store(values: np.ndarray, target: np.ndarray, lowest: int) -> None:
    """Rounds and clamps values into an int16 array."""
    if values.dtype != np.int16:
        values = np.fmax(np.rint(values.real.astype(np.float32, copy=False)), lowest)  # NaN becomes the lowest
    np.clip(values, lowest, np.iinfo(np.int16).max, out=target, casting="unsafe")


def writable_voxels(image: sitk.Image) -> np.ndarray:
    """An image's own memory, valid while the image lives. SimpleITK's view of it is read-only."""
    image.MakeUnique()  # copies of an image share their voxels until one is changed
    view = sitk.GetArrayViewFromImage(image)
    memory = (ctypes.c_char * view.nbytes).from_address(view.ctypes.data)  # a cast would keep the image in a cycle
    return np.frombuffer(memory, view.dtype).reshape(view.shape)
