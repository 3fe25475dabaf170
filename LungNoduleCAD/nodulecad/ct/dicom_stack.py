"""Stacks slices by their positions alone: file names, Instance Number and the spacing tags often mislead."""

from collections import Counter

import numpy as np

from nodulecad.ct.dicom_pixels import pixels_of
from nodulecad.ct.dicom_slices import Slice, place_of
from nodulecad.ct.limits import MIN_SLICES, by, check_size
from nodulecad.errors import InputError

SAME_PLACE_MM = 0.01


def stack(slices: list[Slice]) -> tuple[list[Slice], np.ndarray]:
    """The slices in order, each once, and the grid's axes. A tilted gantry gives a sheared third axis."""
    slices = _on_common_grid(slices)
    row, column = np.reshape(slices[0].orientation, (2, 3))
    normal = np.cross(row, column)
    if not abs(np.linalg.norm(normal) - 1) < 0.01 or not all(step > 0 for step in slices[0].pixel_spacing):
        raise InputError(
            f"The slices' geometry is damaged: orientation {list(slices[0].orientation)}, pixel spacing "
            f"{by(slices[0].pixel_spacing)} mm. Export the series again."
        )
    slices = _without_copies(sorted(slices, key=lambda each: float(normal @ each.position)), normal)
    check_size((*slices[0].size, len(slices)))
    in_plane = np.column_stack([row, column])
    in_plane *= slices[0].pixel_spacing / np.linalg.norm(in_plane, axis=0)
    return slices, np.column_stack([in_plane, _even_step(slices)])


def _on_common_grid(slices: list[Slice]) -> list[Slice]:
    """Some scanners put a reference picture into the series; it is left out."""
    grids = np.array([(*each.size, *each.pixel_spacing, *each.orientation) for each in slices])
    commonest = Counter(map(tuple, grids)).most_common(1)[0][0]
    fits = np.abs(grids - commonest).max(axis=1) < 1e-3
    if np.count_nonzero(~fits) >= MIN_SLICES or not fits.any():
        raise InputError(
            f"The series is not one volume: {np.count_nonzero(~fits)} of its {len(slices)} slices differ from the "
            "rest in size, pixel spacing or orientation. Put the axial slices of one reconstruction in a folder."
        )
    return [each for each, fit in zip(slices, fits, strict=True) if fit]


def _without_copies(slices: list[Slice], normal: np.ndarray) -> list[Slice]:
    kept = slices[:1]
    for each in slices[1:]:
        if normal @ np.subtract(each.position, kept[-1].position) > SAME_PLACE_MM:
            kept.append(each)
        elif not np.array_equal(*pixels_of([kept[-1], each])):
            raise InputError(
                f"Two different slices lie at {place_of(each)}: the series holds several phases, or an edited copy. "
                "Put the slices of one phase in a folder."
            )
    return kept


def _even_step(slices: list[Slice]) -> np.ndarray:
    positions = np.array([each.position for each in slices])
    step = (positions[-1] - positions[0]) / (len(slices) - 1)
    even: np.ndarray = np.linspace(positions[0], positions[-1], len(slices))  # inline, it costs mypy a minute
    drift = np.linalg.norm(positions - even, axis=1)
    if drift.max() <= max(0.11, 0.05 * float(np.linalg.norm(step))):  # positions may be rounded to 0.1 mm
        return step
    gaps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    widest = int(gaps.argmax())
    raise InputError(
        f"Slices are missing or unevenly spaced: there is a gap of {gaps[widest]:.3g} mm between "
        f"{place_of(slices[widest])} and {place_of(slices[widest + 1])}, where others are {gaps.min():.3g} mm apart. "
        "Copy or export the whole series again."
    )
