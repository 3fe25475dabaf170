"""The ring around the nodule under review, and its two axes. They follow the review, so they are not saved."""

import numpy as np

import slicer
from LungNoduleCADLib.scene import style
from LungNoduleCADLib.scene.frame import Node, as_point, ras_of
from LungNoduleCADLib.scene.helpers import add_helper, add_ring, draw_ring
from nodulecad.mask import Point
from nodulecad.reading import Nodule

_CLEARANCE_MM = 5


def focus_of(nodule: Nodule) -> Point:
    """The middle of the long axis, which unlike the centre lies on the measured slice."""
    return as_point(np.mean(nodule.measurements.long_axis_lps, axis=0))


class Focus:
    def __init__(self) -> None:
        self.ring = add_ring("Nodule ring")
        markups = slicer.modules.markups.logic()
        active = slicer.mrmlScene.GetNodeByID(markups.GetActiveListID())
        self.axes = _add_axis("Long axis"), _add_axis("Short axis")
        markups.SetActiveList(active)  # adding markups makes them the ones that the user's next click goes to

    @property
    def nodes(self) -> list[Node]:
        return [self.ring, *self.axes]

    def draw(self, nodule: Nodule) -> None:
        measured, center = nodule.measurements, focus_of(nodule)
        outline = measured.outline
        voxels = outline.points(np.argwhere(outline.array())[:, ::-1])
        reach = np.linalg.norm(np.vstack([voxels, measured.long_axis_lps]) - center, axis=1).max()
        draw_ring(self.ring, ras_of(center), float(reach) + _CLEARANCE_MM, style.STATE_COLORS[nodule.state])
        for line, ends in zip(self.axes, (measured.long_axis_lps, measured.short_axis_lps), strict=True):
            slicer.util.updateMarkupsControlPointsFromArray(line, np.array(ras_of(ends)))


def _add_axis(name: str) -> Node:
    line = add_helper(slicer.vtkMRMLMarkupsLineNode(), slicer.vtkMRMLMarkupsDisplayNode(), name)
    line.SetLocked(True)
    display = line.GetDisplayNode()
    display.SetSelectedColor(*style.AXES)
    display.SetPropertiesLabelVisibility(False)
    display.SetVisibility3D(False)
    display.SetGlyphScale(0.7)
    display.SetLineThickness(0.4)
    display.SetLineColorFadingStart(0.5)
    display.SetLineColorFadingEnd(1.0)
    return line
