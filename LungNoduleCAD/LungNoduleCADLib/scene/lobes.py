"""A lobe segmentation that the user has in the scene, such as TotalSegmentator's."""

import numpy as np
import SimpleITK as sitk

import slicer
from LungNoduleCADLib.scene.frame import Frame, Node, as_point, transform_between
from LungNoduleCADLib.scene.labelmaps import BINARY, resampled
from LungNoduleCADLib.scene.volumes import TRANSIENT
from nodulecad.errors import InputError
from nodulecad.measure import lobes_named
from nodulecad.reading import Reading
from nodulecad.remote.wire import Grid

_SPACING_MM = 2.0
_MARGIN_MM = 30.0


def find_lobes(volume: Node | None) -> Node | None:
    """The newest lobe segmentation that is sure to be of this volume: another patient's would give wrong lobes."""
    if volume is None:
        return None
    volumes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    only_volume = [node for node in volumes if not node.IsA("vtkMRMLLabelMapVolumeNode")] == [volume]
    only_volume &= not volume.GetAttribute(TRANSIENT)  # the worklist's last scan may have left its lobes behind
    for node in reversed(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")):
        source = node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole())
        if (source is volume or (source is None and only_volume)) and has_lobes(node):
            return node
    return None


def has_lobes(node: Node) -> bool:
    return bool(lobes_named(_names(node)))


def lobe_labels(node: Node, frame: Frame, reading: Reading) -> tuple[sitk.Image, dict[int, str]]:
    """The lobes around the reading's findings, in its frame, and the name of each label."""
    names = _names(node)
    lobes = list(lobes_named(names))
    if not lobes:
        raise InputError(
            f"No segment of {node.GetName()} is named as a lobe. Name them like 'left upper lobe' or 'LUL'."
        )
    node.CreateBinaryLabelmapRepresentation()
    grid = _grid_around(reading)
    to_frame = transform_between(node.GetParentTransformNode(), frame.transform)
    labels = np.zeros(grid.size[::-1], np.uint16)
    layers: dict[int, np.ndarray] = {}
    for label in lobes:
        segment = node.GetSegmentation().GetNthSegment(label - 1)
        layer = segment.GetRepresentation(BINARY)
        if (time := layer.GetMTime()) not in layers:  # no two objects have the same time
            layers[time] = resampled(layer, grid, to_frame)
        labels[layers[time] == segment.GetLabelValue()] = label
    return grid.place(sitk.GetImageFromArray(labels)), names


def _names(node: Node) -> dict[int, str]:
    segmentation = node.GetSegmentation()
    return {
        index + 1: segmentation.GetNthSegment(index).GetName() for index in range(segmentation.GetNumberOfSegments())
    }


def _grid_around(reading: Reading) -> Grid:
    centers = np.array([nodule.center_lps for nodule in reading.findings] or [reading.scan.origin])
    i, j, k = np.ceil((np.ptp(centers, axis=0) + 2 * _MARGIN_MM) / _SPACING_MM).astype(int).tolist()
    origin = as_point(centers.min(axis=0) - _MARGIN_MM)
    return Grid((i, j, k), origin, as_point([_SPACING_MM] * 3), (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0))
