"""Making segmentations and segments. A segment's 3D surface follows a moment later."""

from typing import Any

import vtk

import slicer
from LungNoduleCADLib.scene.backlog import backlog
from LungNoduleCADLib.scene.frame import Geometry, Node
from LungNoduleCADLib.scene.labelmaps import BINARY, Labelmap, empty_labelmap

_SURFACE = "Closed surface"


def new_segmentation(name: str, grid: Geometry) -> Node:
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", slicer.mrmlScene.GenerateUniqueName(name))
    node.CreateDefaultDisplayNodes()
    converter = slicer.vtkSegmentationConverter
    geometry = converter.SerializeImageGeometry(empty_labelmap(grid))
    node.GetSegmentation().SetConversionParameter(converter.GetReferenceImageGeometryParameterName(), geometry)
    return node


def add_segment(node: Node, segment_id: str, name: str, color: tuple[float, ...], labelmap: Labelmap) -> Any:
    segment = slicer.vtkSegment()
    segment.SetName(name)
    segment.SetColor(*color)
    segment.AddRepresentation(BINARY, labelmap)
    segment.AddRepresentation(_SURFACE, vtk.vtkPolyData())  # empty, or Slicer would make it now
    node.GetSegmentation().AddSegment(segment, segment_id)
    backlog().add(node, lambda: _build_surface(segment, node.GetSegmentation()))
    return segment


def _build_surface(segment: Any, segmentation: Any) -> None:
    """In a segmentation of its own, since Slicer converts only whole ones."""
    if not segment.GetRepresentation(_SURFACE):  # the user has turned 3D off
        return
    alone, copy = slicer.vtkSegmentation(), slicer.vtkSegment()
    alone.CopyConversionParameters(segmentation)
    copy.SetLabelValue(segment.GetLabelValue())
    copy.AddRepresentation(BINARY, segment.GetRepresentation(BINARY))
    alone.AddSegment(copy, "copy")
    alone.CreateRepresentation(_SURFACE)
    segment.AddRepresentation(_SURFACE, copy.GetRepresentation(_SURFACE))
