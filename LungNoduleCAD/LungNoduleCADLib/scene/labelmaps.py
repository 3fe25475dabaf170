"""Segments as voxels on a scan's grid."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import SimpleITK as sitk
import vtk
from vtk.util import numpy_support

import slicer
from LungNoduleCADLib.scene.frame import Geometry, grid_from, ijk_to_ras
from nodulecad.mask import Mask

BINARY = "Binary labelmap"

type Labelmap = Any  # vtkOrientedImageData


@dataclass(frozen=True)
class Voxels:
    """A set of a grid's voxels, in their smallest box, so that equal sets compare equal."""

    start: tuple[int, ...] = (0, 0, 0)  # x, y, z
    shape: tuple[int, ...] = (0, 0, 0)  # z, y, x
    inside: bytes = field(default=b"", repr=False)

    def __bool__(self) -> bool:
        return bool(self.inside)

    @classmethod
    def of(cls, inside: np.ndarray, start: Any) -> Self:
        filled = [np.flatnonzero(inside.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
        if not len(filled[0]):
            return cls()
        box = inside[tuple(slice(each[0], each[-1] + 1) for each in filled)].astype(np.uint8)
        return cls(tuple(np.add([each[0] for each in filled[::-1]], start).tolist()), box.shape, box.tobytes())

    @classmethod
    def of_mask(cls, mask: Mask, grid: Geometry) -> Self:
        """`mask` is a crop of `grid`."""
        start = np.linalg.solve(ijk_to_ras(grid), ijk_to_ras(mask)[:, 3])[:3]
        return cls.of(mask.array() != 0, np.rint(start).astype(int))

    def array(self) -> np.ndarray:
        return np.frombuffer(self.inside, np.uint8).reshape(self.shape)

    def image(self, grid: Geometry) -> sitk.Image:
        matrix = ijk_to_ras(grid)
        matrix[:, 3] = matrix @ (*self.start, 1)
        return grid_from(matrix, self.shape[::-1]).place(sitk.GetImageFromArray(self.array()))

    def labelmap(self, grid: Geometry) -> Labelmap:
        labelmap = empty_labelmap(grid, self.start, self.shape[::-1])
        labelmap.GetPointData().SetScalars(numpy_support.numpy_to_vtk(self.array().ravel(), deep=True))
        return labelmap


def empty_labelmap(grid: Geometry, start: Any = (0, 0, 0), size: Any = None) -> Labelmap:
    labelmap = slicer.vtkOrientedImageData()
    labelmap.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(ijk_to_ras(grid)))
    ends = [(first, first + count - 1) for first, count in zip(start, size or grid.size, strict=True)]
    labelmap.SetExtent(*np.ravel(ends).tolist())
    return labelmap


def array_of(labelmap: Labelmap) -> np.ndarray:
    scalars = labelmap.GetPointData().GetScalars()
    if labelmap.IsEmpty() or scalars is None:
        return np.zeros((0, 0, 0), np.uint8)
    return numpy_support.vtk_to_numpy(scalars).reshape(labelmap.GetDimensions()[::-1])


def resampled(labelmap: Labelmap, grid: Geometry, transform: Any = None) -> np.ndarray:
    """The labels on the whole of another grid."""
    result = slicer.vtkOrientedImageData()
    resample = slicer.vtkOrientedImageDataResample.ResampleOrientedImageToReferenceOrientedImage
    if not labelmap.IsEmpty():
        resample(labelmap, empty_labelmap(grid), result, False, False, transform)
    labels = array_of(result)
    return labels.copy() if labels.shape == grid.size[::-1] else np.zeros(grid.size[::-1], np.uint8)


def voxels_by_label(labelmap: Labelmap, grid: Geometry) -> dict[int, Voxels]:
    """What a layer holds within `grid`. Saving a scene packs many segments into one large layer."""
    matrix = vtk.vtkMatrix4x4()
    labelmap.GetImageToWorldMatrix(matrix)
    to_grid = np.linalg.solve(ijk_to_ras(grid), slicer.util.arrayFromVTKMatrix(matrix))
    shift = np.rint(to_grid[:3, 3]).astype(int)
    if np.allclose(to_grid[:3], np.column_stack([np.eye(3), shift]), atol=1e-3):
        labels, start = array_of(labelmap), shift + labelmap.GetExtent()[::2]
    else:
        labels, start = resampled(labelmap, grid), np.zeros(3, int)
    filled = np.flatnonzero(labels != 0)
    values, indices = labels.ravel()[filled], np.transpose(np.unravel_index(filled, labels.shape or 1))[:, ::-1] + start
    within = ((indices >= 0) & (indices < grid.size)).all(axis=1)
    return {label: _voxels_at(indices[within & (values == label)]) for label in set(values[within].tolist())}


def _voxels_at(indices: np.ndarray) -> Voxels:
    low = indices.min(axis=0)
    inside = np.zeros((indices.max(axis=0) - low + 1)[::-1], np.uint8)
    inside[tuple((indices - low).T[::-1])] = 1
    return Voxels(tuple(low.tolist()), inside.shape, inside.tobytes())
