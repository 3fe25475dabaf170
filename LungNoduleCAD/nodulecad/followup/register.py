"""Registers a prior to the current scan within the lungs, allowing for a different breath.

One shift for the whole chest comes first. Then, from coarse to fine, small cubes of lung are sought in the prior as
it is warped so far, and a smooth field is fitted through them.
"""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from nodulecad.ct.resample import Block
from nodulecad.errors import InputError
from nodulecad.followup.alignment import Alignment
from nodulecad.followup.blocks import best_shift, match_blocks
from nodulecad.followup.field import fit_alignment
from nodulecad.measure.grid import bounds
from nodulecad.progress import Progress, silent

# All that is denser looks the same, so the ribs, which the lungs slide along, do not hold them back.
AIR_HU, TISSUE_HU = -1000.0, -200.0
FINEST_MM, SHIFT_MM, MARGIN_MM = 2.0, 8.0, 24.0
ALIKE = 0.7  # the correlation above which two cubes show the same vessels
FEWEST_PLACES = 12


@dataclass(frozen=True)
class Level:
    spacing_mm: float
    radius: int  # of a cube, in voxels
    reach: int  # of the search, in voxels
    places: int
    smooth_mm: float


LEVELS = (Level(6.0, 4, 6, 300, 90.0), Level(4.0, 4, 5, 500, 55.0), Level(2.0, 5, 4, 900, 32.0))


def register(
    prior: sitk.Image,
    prior_lungs: sitk.Image,
    current: sitk.Image,
    current_lungs: sitk.Image,
    progress: Progress = silent,
) -> Alignment:
    """The scans are upright and in HU; the lungs are label images on any grid."""
    moving, fixed = _lung_box(prior, prior_lungs), _lung_box(current, current_lungs)
    alignment = _shift(_coarser(fixed, SHIFT_MM), _coarser(moving, SHIFT_MM))
    for done, level in enumerate(LEVELS, 1):
        progress(done / (len(LEVELS) + 1), "Aligning the lungs")
        images = _coarser(fixed, level.spacing_mm), _coarser(moving, level.spacing_mm)
        alignment = _refine(alignment, *images, current_lungs, level)
    return alignment


def _lung_box(scan: sitk.Image, lungs: sitk.Image) -> sitk.Image:
    """The lungs and a margin at the finest level, from 0 (air) to 1 (tissue)."""
    first, beyond = bounds(sitk.GetArrayViewFromImage(lungs))
    corners = [lungs.TransformIndexToPhysicalPoint(index.tolist()) for index in (first, beyond - 1)]
    low, high = np.min(corners, 0) - MARGIN_MM, np.max(corners, 0) + MARGIN_MM
    start, stop = (np.clip(scan.TransformPhysicalPointToIndex(lps.tolist()), 0, scan.GetSize()) for lps in (low, high))
    box = scan[tuple(map(slice, start.tolist(), stop.tolist()))]
    return sitk.IntensityWindowing(_coarser(box, FINEST_MM), AIR_HU, TISSUE_HU, 0, 1)


def _coarser(image: sitk.Image, spacing_mm: float) -> sitk.Image:
    binned = sitk.BinShrink(image, [max(1, round(spacing_mm / step)) for step in image.GetSpacing()])
    extent = np.subtract(binned.GetSize(), 1) * binned.GetSpacing()
    size = (extent // spacing_mm + 1).astype(int).tolist()
    grid = {"outputOrigin": binned.GetOrigin(), "outputSpacing": [spacing_mm] * 3, "outputPixelType": sitk.sitkFloat32}
    return sitk.Resample(binned, size, **grid)


def _shift(fixed: sitk.Image, moving: sitk.Image) -> Alignment:
    here, there = Block.view(fixed), Block.view(moving)
    shift = there.lps(best_shift(here.voxels, there.voxels)) - here.lps(0)
    return Alignment.of(np.c_[np.eye(3), shift], np.zeros(3), 1.0, np.zeros((3, 1, 1, 1)))


def _refine(alignment: Alignment, fixed: sitk.Image, moving: sitk.Image, lungs: sitk.Image, level: Level) -> Alignment:
    here, warped = Block.view(fixed), _warp(moving, alignment, fixed)
    scanned = warped >= 0
    usable = sitk.GetArrayFromImage(sitk.Resample(lungs, fixed, sitk.Transform(), sitk.sitkNearestNeighbor)) > 0
    centres = _spread(usable & scanned, level.places)
    _require_overlap(len(centres))
    texture = _texture(here.voxels, scanned), _texture(warped, scanned)
    shifts, scores = match_blocks(*texture, centres, level.radius, level.reach)
    found = scores > 0.2
    _require_overlap(int(found.sum()))
    current, prior = here.lps(centres[found]), alignment.to_prior(here.lps((centres + shifts)[found]))
    error_mm = level.spacing_mm * (0.25 + 1.5 * (1 - scores[found]) ** 2)
    return replace(fit_alignment(current, prior, error_mm, level.smooth_mm), agreement=float(np.mean(scores > ALIKE)))


def _require_overlap(places: int) -> None:
    if places < FEWEST_PLACES:
        raise InputError(
            f"The two scans cannot be aligned: only {places} places in the lungs are found on both. "
            "Give two scans of the same chest that cover the same part of it."
        )


def _warp(moving: sitk.Image, alignment: Alignment, grid: sitk.Image) -> np.ndarray:
    """-1 where the prior does not reach."""
    step = 8.0
    axes = [np.arange(0, (size + 1) * grid.GetSpacing()[0] + step, step) for size in grid.GetSize()]
    points = np.stack(np.meshgrid(*axes[::-1], indexing="ij")[::-1], -1) + grid.GetOrigin()
    field = sitk.GetImageFromArray(alignment.to_prior(points) - points, isVector=True)
    field.SetOrigin(grid.GetOrigin())
    field.SetSpacing([step] * 3)
    return sitk.GetArrayFromImage(
        sitk.Resample(moving, grid, sitk.DisplacementFieldTransform(field), sitk.sitkLinear, -1)
    )


def _spread(usable: np.ndarray, count: int) -> np.ndarray:
    """About `count` voxels on a lattice."""
    step = max(1.0, (usable.sum() / count) ** (1 / 3))
    lattice = np.stack(np.meshgrid(*(np.arange(step / 2, size, step) for size in usable.shape)), -1).astype(int)
    return lattice[usable[*np.moveaxis(lattice, -1, 0)]]


def _texture(values: np.ndarray, scanned: np.ndarray) -> np.ndarray:
    """Evens out contrast: otherwise the pleura, which cannot show a slide along itself, drowns the vessels."""
    values = np.where(scanned, values, np.float32(0))
    detail = (
        values - ndimage.uniform_filter(values, 5) / ndimage.uniform_filter(np.float32(scanned), 5).clip(0.01)
    ) * scanned
    return detail / np.sqrt(ndimage.uniform_filter(detail**2, 3).clip(0) + 0.03**2)
