"""Asks the reader for clicks in a view, through Slicer's own place mode."""

from collections.abc import Callable

import qt

import slicer
from LungNoduleCADLib.scene import style
from LungNoduleCADLib.scene.frame import as_point
from LungNoduleCADLib.scene.helpers import add_helper, remove
from nodulecad.mask import Point


class Placing(slicer.util.VTKObservationMixin):
    """Calls `on_end` once, with the points in world RAS: one point, or the ends of a line. With fewer, it was left."""

    def __init__(self, on_end: Callable[[list[Point]], None], line: bool = False) -> None:
        super().__init__()
        self._on_end: Callable[[list[Point]], None] | None = on_end
        kind = slicer.vtkMRMLMarkupsLineNode if line else slicer.vtkMRMLMarkupsFiducialNode
        # Listed, since the Markups toolbar deactivates a node that its selector does not offer.
        name = "Calipers" if line else "New nodule"
        self.node = add_helper(kind(), slicer.vtkMRMLMarkupsDisplayNode(), name, listed=True)
        display = self.node.GetDisplayNode()
        display.SetGlyphTypeFromString("Cross2D")
        display.SetSelectedColor(*style.AXES)
        display.SetPointLabelsVisibility(False)
        self._wanted = 2 if line else 1
        self._selection = slicer.app.applicationLogic().GetSelectionNode()
        self._interaction = slicer.app.applicationLogic().GetInteractionNode()
        self._selection.SetReferenceActivePlaceNodeClassName(self.node.GetClassName())
        self._selection.SetActivePlaceNodeID(self.node.GetID())
        self._interaction.SetCurrentInteractionMode(self._interaction.Place)
        self.addObserver(self.node, self.node.PointPositionDefinedEvent, self._check)
        self.addObserver(self._interaction, self._interaction.InteractionModeChangedEvent, self._check)

    def end(self) -> None:
        if self._on_end is None:
            return
        on_end, self._on_end = self._on_end, None
        self.removeObservers()
        points = self._points()
        if self._is_placing():
            self._interaction.SwitchToViewTransformMode()
        remove(self.node)
        on_end(points[: self._wanted] if len(points) >= self._wanted else [])

    def _points(self) -> list[Point]:
        node = self.node
        placed = range(node.GetNumberOfControlPoints())
        defined = [index for index in placed if node.GetNthControlPointPositionStatus(index) == node.PositionDefined]
        return [as_point(node.GetNthControlPointPositionWorld(index)) for index in defined]

    def _is_placing(self) -> bool:
        in_place_mode = self._interaction.GetCurrentInteractionMode() == self._interaction.Place
        return in_place_mode and self._selection.GetActivePlaceNodeID() == self.node.GetID()

    def _check(self, *event: object) -> None:
        if len(self._points()) >= self._wanted or not self._is_placing():
            qt.QTimer.singleShot(0, lambda: self.end())  # the view is still handling the click, and needs the node
