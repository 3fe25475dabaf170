"""Two dates side by side. Scrolling, panning, zooming or turning one view moves the other to the same anatomy."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import vtk
from numpy.typing import ArrayLike

import slicer
from LungNoduleCADLib.scene import style
from LungNoduleCADLib.scene.frame import Frame, Node
from LungNoduleCADLib.scene.helpers import add_ring, draw_ring, remove
from nodulecad.followup.alignment import Alignment
from nodulecad.mask import Point

SIDE_BY_SIDE = slicer.vtkMRMLLayoutNode.SlicerLayoutSideBySideView
FOUR_UP = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView
VIEW_NAMES = "Red", "Yellow"  # the left and right views of the side-by-side layout


@dataclass(frozen=True)
class _Pose:
    centre: tuple[float, ...]  # RAS
    axes: tuple[float, ...]
    width_mm: float


class View:
    """One slice view, borrowed: `give_back` returns it to its usual plane and its earlier settings."""

    def __init__(self, name: str, frame: Frame) -> None:
        self.frame = frame
        self._logic = slicer.app.applicationLogic().GetSliceLogicByLayoutName(name)
        self.node, composite = self._logic.GetSliceNode(), self._logic.GetSliceCompositeNode()
        self._found = composite.GetLinkedControl(), composite.GetForegroundVolumeID()
        self._ring: Node | None = None
        composite.SetLinkedControl(False)  # Slicer's own link would give both dates the same coordinates
        composite.SetForegroundVolumeID(None)
        composite.SetBackgroundVolumeID(frame.volume.GetID())
        self.node.SetOrientation("Axial")
        self._logic.FitSliceToAll()

    @property
    def pose(self) -> _Pose:
        width, height, _ = self.node.GetDimensions()
        centre = self.node.GetXYToRAS().MultiplyPoint((width / 2, height / 2, 0, 1))[:3]
        axes = slicer.util.arrayFromVTKMatrix(self.node.GetSliceToRAS())[:3, :3]
        return _Pose(tuple(centre), tuple(axes.ravel().tolist()), self.node.GetFieldOfView()[0])

    def move(self, centre_lps: ArrayLike, like: _Pose) -> None:
        width, height, depth = self.node.GetFieldOfView()
        with slicer.util.NodeModify(self.node):
            for (row, column), value in np.ndenumerate(np.reshape(like.axes, (3, 3))):
                self.node.GetSliceToRAS().SetElement(row, column, float(value))
            self.node.SetFieldOfView(like.width_mm, like.width_mm * height / width, depth)
            self.node.JumpSliceByCentering(*self.frame.to_world(centre_lps))

    def ring_place(self, centre_lps: Point | None, radius_mm: float = 0) -> None:
        """Rings where the other date has a nodule and this one has none."""
        remove(self._ring)
        self._ring = None
        if centre_lps:
            self._ring = add_ring("Same place")
            self._ring.GetDisplayNode().SetViewNodeIDs([self.node.GetID()])
            draw_ring(self._ring, self.frame.to_world(centre_lps), radius_mm, style.AXES)

    def give_back(self) -> None:
        self.ring_place(None)
        (linked, foreground), composite = self._found, self._logic.GetSliceCompositeNode()
        self.node.SetOrientationToDefault()
        composite.SetLinkedControl(linked)
        composite.SetForegroundVolumeID(foreground if slicer.mrmlScene.GetNodeByID(foreground or "") else None)


class SideBySide(slicer.util.VTKObservationMixin):
    def __init__(self, prior: Frame, current: Frame, alignment: Alignment) -> None:
        super().__init__()
        self.alignment, self.linked = alignment, True
        self._layout = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
        self._found_layout = self._layout.GetViewArrangement()
        self._layout.SetViewArrangement(SIDE_BY_SIDE)
        self.prior, self.current = View(VIEW_NAMES[0], prior), View(VIEW_NAMES[1], current)
        self._chosen = np.zeros(3), np.zeros(3)  # its current place, and what the alignment leaves between its dates
        self._poses: dict[View, _Pose] = {}
        self._moving = False
        self._follow(self.current)
        for view in (self.prior, self.current):
            self.addObserver(view.node, vtk.vtkCommand.ModifiedEvent, self._on_moved)

    def centre_on(self, prior_lps: Point, current_lps: Point) -> None:
        self._chosen = np.array(current_lps), prior_lps - self.alignment.to_prior(current_lps)
        self._quietly(lambda: self.current.move(current_lps, self.current.pose))
        self._follow(self.current)

    def set_linked(self, linked: bool) -> None:
        self.linked = linked
        if linked:
            self._follow(self.current)

    def close(self) -> None:
        self.removeObservers()
        for view in (self.prior, self.current):
            view.give_back()
        if self._layout.GetViewArrangement() == SIDE_BY_SIDE:
            # A scene that was saved while comparing opens side by side, and review needs all three planes.
            self._layout.SetViewArrangement(FOUR_UP if self._found_layout == SIDE_BY_SIDE else self._found_layout)

    def _on_moved(self, node: Node, event: object) -> None:
        view = self.prior if node is self.prior.node else self.current
        busy = self._moving or slicer.mrmlScene.IsBatchProcessing()
        if self.linked and not busy and view.pose != self._poses[view]:
            self._follow(view)

    def _follow(self, leader: View) -> None:
        pose = leader.pose
        place = leader.frame.from_world(pose.centre)
        if leader is self.current:
            self._quietly(lambda: self.prior.move(self.alignment.to_prior(place) + self._correction(place), pose))
        else:
            correction = self._correction(self.alignment.to_current(place))
            self._quietly(lambda: self.current.move(self.alignment.to_current(place - correction), pose))

    def _correction(self, current_lps: ArrayLike) -> np.ndarray:
        """Lines up the chosen pair's measured slices, and fades away from it, where it would only be an error."""
        place, rest = self._chosen
        reach_mm = 15 + 3 * np.linalg.norm(rest)
        return rest * np.exp(-((np.linalg.norm(place - np.asarray(current_lps)) / reach_mm) ** 2))

    def _quietly(self, move: Callable[[], None]) -> None:
        """A view that follows must not lead in turn."""
        self._moving = True
        try:
            move()
        finally:
            self._moving = False
        self._poses = {view: view.pose for view in (self.prior, self.current)}
