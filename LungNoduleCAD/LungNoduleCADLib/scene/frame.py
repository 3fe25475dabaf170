"""Between a reading's LPS and Slicer's RAS, through whatever transforms its volume is under."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import vtk
from numpy.typing import ArrayLike
from vtk.util import numpy_support

import slicer
from nodulecad.mask import Mask, Point
from nodulecad.reading import ScanInfo
from nodulecad.remote.wire import Grid

type Node = Any
type Geometry = Grid | Mask | ScanInfo

FLIP = np.array([-1.0, -1.0, 1.0])
_FLIP_4 = np.diag([*FLIP, 1.0])
TOLERANCE_MM = 0.1


def ras_of(lps: ArrayLike) -> list[float]:
    return (np.asarray(lps, float) * FLIP).tolist()


def as_point(values: ArrayLike) -> Point:
    x, y, z = np.asarray(values, float).tolist()
    return x, y, z


def ijk_to_ras(grid: Geometry) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([np.reshape(grid.direction, (3, 3)) * grid.spacing, grid.origin])
    return _FLIP_4 @ matrix


def grid_from(matrix_ras: np.ndarray, size: ArrayLike) -> Grid:
    matrix = _FLIP_4 @ matrix_ras
    spacing = np.linalg.norm(matrix[:3, :3], axis=0)
    i, j, k = np.asarray(size, int).tolist()
    direction = tuple((matrix[:3, :3] / spacing).ravel().tolist())
    return Grid((i, j, k), as_point(matrix[:3, 3]), as_point(spacing), direction)


def grid_of(volume: Node) -> Grid:
    """The volume's own geometry, before any transform."""
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    image = volume.GetImageData()
    shift = np.eye(4)
    shift[:3, 3] = image.GetExtent()[::2]
    return grid_from(slicer.util.arrayFromVTKMatrix(matrix) @ shift, image.GetDimensions())


def lattice(grid: Geometry, counts: tuple[int, int, int]) -> np.ndarray:
    """Evenly spread RAS points from the first voxel to the last, x running fastest."""
    steps = [np.linspace(0, size - 1, count) for size, count in zip(grid.size, counts, strict=True)]
    k, j, i = np.meshgrid(*steps[::-1], indexing="ij")
    return (np.stack([i, j, k, np.ones_like(i)], -1).reshape(-1, 4) @ ijk_to_ras(grid).T)[:, :3]


def same_places(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two sets of points coincide, in any order: Slicer reverses the slices of a left-handed volume."""
    # In one expression, mypy takes half a minute over numpy's overloads.
    gaps: np.ndarray = first[:, None] - second[None]
    distances: np.ndarray = np.linalg.norm(gaps, axis=2)
    return bool(distances.min(axis=1).max() < TOLERANCE_MM)


def transform_between(source: Node | None, target: Node | None) -> Any:
    """From under one transform node to under another. None is the world."""
    transform = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(source, target, transform)
    return transform


def carry(points: ArrayLike, source: Node | None, target: Node | None) -> np.ndarray:
    """RAS points under the transform node `source`, as points under `target`."""
    before, after = vtk.vtkPoints(), vtk.vtkPoints()
    before.SetData(numpy_support.numpy_to_vtk(np.array(points, float, ndmin=2), deep=True))
    after.SetDataTypeToDouble()
    transform_between(source, target).TransformPoints(before, after)
    return numpy_support.vtk_to_numpy(after.GetData()).copy()


def changes_sizes(volume: Node) -> bool:
    """Whether the volume's transforms do more than shift and turn it.

    Judged by their effect: Slicer's DICOM import adds a grid transform even for positions that are 0.002 mm out.
    """
    if not volume.GetParentTransformNode():
        return False
    grid = grid_of(volume)
    own = lattice(grid, (5, 5, min(grid.size[2], 400)))
    shown = carry(own, volume.GetParentTransformNode(), None)
    own, shown = own - own.mean(axis=0), shown - shown.mean(axis=0)
    left, _, right = np.linalg.svd(own.T @ shown)
    turn = left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right  # the best fit that does not mirror
    return bool(np.linalg.norm(own @ turn - shown, axis=1).max() > TOLERANCE_MM)


@dataclass(frozen=True)
class Frame:
    """Where a reading's positions lie.

    Under a rigid transform a reading keeps the scan's own coordinates, which DICOM export needs, and its nodes
    follow the transform. Under any other, sizes are true only as displayed, so it is made on a hardened copy.
    """

    volume: Node
    hardened: bool

    @classmethod
    def of(cls, volume: Node) -> Self:
        return cls(volume, changes_sizes(volume))

    @property
    def transform(self) -> Node | None:
        """The transform that the reading's nodes go under."""
        return None if self.hardened else self.volume.GetParentTransformNode()

    def to_world(self, lps: ArrayLike) -> Point:
        """A position of the reading as RAS in the views."""
        return as_point(carry(ras_of(lps), self.transform, None)[0])

    def from_world(self, ras: ArrayLike) -> Point:
        return as_point(carry(ras, None, self.transform)[0] * FLIP)

    def landmarks(self) -> np.ndarray:
        """Points of the volume in this frame. While they stay put, a reading still lies on its anatomy."""
        points = lattice(grid_of(self.volume), (3, 3, 3))
        return carry(points, self.volume.GetParentTransformNode(), None) if self.hardened else points
