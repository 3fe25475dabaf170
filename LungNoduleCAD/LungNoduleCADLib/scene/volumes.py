"""Volumes on their way to the worker and back."""

from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import vtk
from vtk.util import numpy_support

import slicer
from LungNoduleCADLib.scene import views
from LungNoduleCADLib.scene.frame import (
    FLIP,
    Frame,
    Node,
    carry,
    changes_sizes,
    grid_from,
    grid_of,
    ijk_to_ras,
    lattice,
    same_places,
)
from nodulecad.errors import InputError
from nodulecad.reading import ScanInfo
from nodulecad.remote.wire import Grid, Volume, Warp

SYNTHETIC = "LungNoduleCAD.Synthetic"
TRANSIENT = "LungNoduleCAD.Transient"  # marks a volume that the worklist has loaded, and will remove
_SCALAR = "vtkMRMLScalarVolumeNode"
_BYTES_AT_ONCE = 4 << 20
_FIELD_STEP_MM = 8.0


@dataclass(frozen=True)
class SceneScan:
    """A volume as an argument of a job."""

    frame: Frame
    read_as: ScanInfo | None = None  # the scan of its reading, whose grid and image numbers the engine then keeps

    @classmethod
    def of(cls, volume: Node) -> Self:
        image = volume.GetImageData() if isinstance(volume, slicer.vtkMRMLVolumeNode) else None
        if image is None or image.GetPointData().GetScalars() is None:
            raise InputError("There is no image to read. Load a chest CT and select it.")
        return cls(Frame.of(volume))

    @property
    def volume(self) -> Node:
        return self.frame.volume

    def grid(self) -> Grid:
        """The grid of the scan that the engine is given."""
        if self.read_as:
            return Grid.of(self.read_as)
        return _displayed_grid(self.volume) if self.frame.hardened else grid_of(self.volume)

    def key(self) -> str:
        """Changes whenever the voxels or their places do."""
        warped = self.frame.hardened and self.volume.GetParentTransformNode()
        transform_time = warped and warped.GetTransformToWorldMTime()
        parts = self.volume.GetImageData().GetMTime(), grid_of(self.volume), transform_time
        return f"{self.volume.GetID()} {hash(parts)}"

    def export(self, folder: Path, key: str) -> Generator[None, None, Volume]:
        """Writes the voxels, pausing often so that the event loop can run."""
        image, grid = self.volume.GetImageData(), grid_of(self.volume)
        scalars = image.GetPointData().GetScalars()  # held, so that `voxels` outlives any change to the volume
        voxels = slicer.util.arrayFromVolume(self.volume).reshape(-1)
        step = _BYTES_AT_ONCE // voxels.itemsize
        with (folder / "voxels").open("wb") as file:
            for start in range(0, voxels.size, step):
                file.write(voxels[start : start + step].data)
                yield
        warp = (yield from self._export_warp(folder / "field")) if self.frame.hardened else None
        dicom_files = yield from self._dicom_files()
        if self.key() != key:
            raise InputError("The volume changed while it was being read. Run again.")
        return Volume(
            file=file.name,
            dtype=voxels.dtype.str,
            components=scalars.GetNumberOfComponents(),
            grid=grid,
            warp=warp,
            path=_image_file(self.volume),
            dicom_files=dicom_files,
            synthetic=bool(self.volume.GetAttribute(SYNTHETIC)),
        )

    def _export_warp(self, path: Path) -> Generator[None, None, Warp]:
        shown = self.grid()
        # Every slice is sampled, since the DICOM import's transform moves each by itself.
        steps = np.array([*np.maximum(_FIELD_STEP_MM / np.array(shown.spacing[:2]), 1), 1])
        field = grid_from(ijk_to_ras(shown) @ np.diag([*steps, 1]), np.ceil(np.array(shown.size) / steps) + 1)
        with path.open("wb") as file:
            for points in np.split(lattice(field, field.size), field.size[2]):
                file.write(((carry(points, None, self.volume.GetParentTransformNode()) - points) * FLIP).tobytes())
                yield
        return Warp(shown, field, str(path))

    def _dicom_files(self) -> Generator[None, None, tuple[str, ...]]:
        database = getattr(slicer, "dicomDatabase", None)
        files = []
        for index, uid in enumerate((self.volume.GetAttribute("DICOM.instanceUIDs") or "").split()):
            files.append(database.fileForInstance(uid) if database and database.isOpen else "")
            if index % 50 == 49:
                yield
        if not files and (storage := self.volume.GetStorageNode()):  # a series opened with Add Data
            files = [storage.GetFullNameFromNthFileName(index) for index in range(storage.GetNumberOfFileNames())]
            files = files if len(files) > 2 else []  # two are a header and its data
        return tuple(dict.fromkeys(files)) if all(files) else ()


def _image_file(volume: Node) -> str | None:
    storage = volume.GetStorageNode()
    return storage.GetFullNameFromFileName() if storage and storage.GetFileName() else None


def _displayed_grid(volume: Node) -> Grid:
    """A square grid that holds the transformed volume, with its slices and its mean spacing."""
    grid = grid_of(volume)
    own = np.column_stack([lattice(grid, (9, 9, 9)), np.ones(9**3)])
    shown = carry(own[:, :3], volume.GetParentTransformNode(), None)
    edges = np.linalg.lstsq(own @ np.linalg.inv(ijk_to_ras(grid)).T, shown, rcond=None)[0][:3].T
    square, upper = np.linalg.qr(edges)
    if np.abs(np.diag(upper)).min() < 1e-6:
        raise InputError("The volume's transform flattens it. Remove the transform, then run again.")
    matrix = np.eye(4)
    matrix[:3, :3] = square * np.diag(upper)
    indices = np.linalg.solve(matrix[:3, :3], shown.T)
    matrix[:3, 3] = matrix[:3, :3] @ indices.min(axis=1)
    return grid_from(matrix, np.round(np.ptp(indices, axis=1)) + 1)


def volumes_on(scan: ScanInfo) -> list[Node]:
    """The volumes that take up the same space as a scan, newest first. Only their voxels can tell if they are it."""
    places = lattice(scan, (3, 3, 3))
    volumes = [node for node in slicer.util.getNodesByClass(_SCALAR) if node.GetClassName() == _SCALAR]
    own = [node for node in reversed(volumes) if node.GetImageData() and not changes_sizes(node)]
    return [node for node in own if same_places(places, lattice(grid_of(node), (3, 3, 3)))]


def add_volume(volume: Volume, name: str) -> Generator[None, None, Node]:
    """A new volume node from what the worker wrote. Pauses often, so that the event loop can run."""
    path, image = Path(volume.file), vtk.vtkImageData(dimensions=volume.grid.size)
    image.AllocateScalars(numpy_support.get_vtk_array_type(np.dtype(volume.dtype)), 1)
    voxels = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()).view(np.uint8)
    try:
        with path.open("rb") as file:
            for start in range(0, voxels.size, _BYTES_AT_ONCE):
                file.readinto(voxels[start : start + _BYTES_AT_ONCE].data)
                yield
    finally:
        path.unlink(missing_ok=True)
    node = slicer.mrmlScene.AddNewNodeByClass(_SCALAR, slicer.mrmlScene.GenerateUniqueName(name))
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(ijk_to_ras(volume.grid)))
    node.SetAttribute(SYNTHETIC, "1" if volume.synthetic else None)
    views.set_window(node, views.LUNG_WINDOW)  # before the voxels, or Slicer would take their histogram for a window
    node.SetAndObserveImageData(image)
    return node
