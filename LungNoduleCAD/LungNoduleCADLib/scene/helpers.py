"""Nodes that only guide the eye, and taking any node out of the scene."""

import vtk

import slicer
from LungNoduleCADLib.scene.frame import Node
from nodulecad.mask import Point


def add_helper(node: Node, display: Node, name: str, listed: bool = False) -> Node:
    """Adds a node that stays out of saved scenes and, unless `listed`, out of selectors and the Data module."""
    for each in (display, node):
        each.SetSaveWithScene(False)
    node.SetHideFromEditors(not listed)
    node.SetName(name)
    node.SetAndObserveDisplayNodeID(slicer.mrmlScene.AddNode(display).GetID())
    return slicer.mrmlScene.AddNode(node)


def add_ring(name: str) -> Node:
    """A sphere in the slice views alone, so that each plane cuts a ring from it."""
    ring = add_helper(slicer.vtkMRMLModelNode(), slicer.vtkMRMLModelDisplayNode(), name)
    ring.SetSelectable(False)
    display = ring.GetDisplayNode()
    display.SetVisibility3D(False)
    display.SetVisibility2D(True)
    display.SetSliceIntersectionThickness(2)
    return ring


def draw_ring(ring: Node, ras: Point | list[float], radius_mm: float, color: tuple[float, ...]) -> None:
    sphere = vtk.vtkSphereSource(theta_resolution=48, phi_resolution=49, center=ras, radius=radius_mm)
    sphere.Update()
    ring.SetAndObservePolyData(sphere.GetOutput())
    ring.GetDisplayNode().SetColor(*color)


def in_scene(node: Node | None) -> bool:
    return node is not None and node.GetScene() is not None


def remove(*nodes: Node | None) -> None:
    """With their display and storage nodes. A closing scene removes them itself."""
    for node in filter(None, nodes):
        for part in (node, node.GetNodeReference("display"), node.GetNodeReference("storage")):
            if in_scene(part) and not slicer.mrmlScene.IsClosing():
                slicer.mrmlScene.RemoveNode(part)
