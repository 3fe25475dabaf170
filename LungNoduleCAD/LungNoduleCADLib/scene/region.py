"""A segmentation or label map as the region to search."""

import numpy as np
import SimpleITK as sitk
import vtk

import slicer
from LungNoduleCADLib.scene.frame import Frame, Node, transform_between
from LungNoduleCADLib.scene.labelmaps import BINARY, resampled
from LungNoduleCADLib.scene.volumes import SceneScan
from nodulecad.errors import InputError
from nodulecad.mask import Mask


def region_mask(region: Node, volume: Node) -> Mask:
    """Everything that is labelled in `region`, on the grid on which the volume is read."""
    grid = SceneScan.of(volume).grid()
    inside = np.zeros(grid.size[::-1], np.uint8)
    to_frame = transform_between(region.GetParentTransformNode(), Frame.of(volume).transform)
    for layer in _layers(region):
        inside |= resampled(layer, grid, to_frame) != 0
    return Mask.of(grid.place(sitk.GetImageFromArray(inside)))


def _layers(region: Node) -> list[Node]:
    if region.IsA("vtkMRMLSegmentationNode"):
        region.CreateBinaryLabelmapRepresentation()
        segmentation = region.GetSegmentation()
        return [segmentation.GetLayerDataObject(i, BINARY) for i in range(segmentation.GetNumberOfLayers(BINARY))]
    if not region.IsA("vtkMRMLScalarVolumeNode") or region.GetImageData() is None:
        raise InputError(f"{region.GetName()} cannot be a region. Give a segmentation or a label map.")
    labelmap, matrix = slicer.vtkOrientedImageData(), vtk.vtkMatrix4x4()
    labelmap.ShallowCopy(region.GetImageData())
    region.GetIJKToRASMatrix(matrix)
    labelmap.SetImageToWorldMatrix(matrix)
    return [labelmap]
