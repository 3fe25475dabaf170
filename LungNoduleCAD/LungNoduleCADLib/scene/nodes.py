"""Everything in the scene that shows one reading."""

from collections.abc import Callable, Sequence

import slicer
from LungNoduleCADLib.scene.focus import Focus
from LungNoduleCADLib.scene.frame import Node
from LungNoduleCADLib.scene.helpers import in_scene, remove
from LungNoduleCADLib.scene.lungs import add_lungs
from LungNoduleCADLib.scene.outlines import Edit, Outlines, add_outlines_node
from LungNoduleCADLib.scene.points import Points, add_points_node
from LungNoduleCADLib.scene.record import Record
from LungNoduleCADLib.scene.views import axial_among
from nodulecad.mask import Mask
from nodulecad.reading import Nodule, Reading

_OUTLINE_EVENTS = ("SourceRepresentationModified", "SegmentRemoved")


class ReadingNodes(slicer.util.VTKObservationMixin):
    """Only a view: a node that the user deletes comes back with the next `draw`."""

    def __init__(self, record: Record, on_touched: Callable[[], None]) -> None:
        super().__init__()
        self._record, self._on_touched = record, on_touched
        self._points: Points | None = None
        self._outlines: Outlines | None = None
        self._focus: Focus | None = None
        self._lungs: Mask | None = None
        self.visible = bool(self.markups and self.markups.GetDisplayVisibility())  # as it was saved
        self._focused = False
        self._view_ids: Sequence[str] = ()

    @property
    def markups(self) -> Node:
        return self._record.linked("markups")

    @property
    def segmentation(self) -> Node:
        return self._record.linked("segmentation")

    @property
    def lungs(self) -> Node | None:
        return self._record.linked("lungs")

    @property
    def focus(self) -> Focus | None:
        return self._focus

    @property
    def hold_users_own(self) -> bool:
        """Whether the user has put points or segments of their own among ours."""
        return any(view and in_scene(view.node) and view.holds_users_own for view in (self._points, self._outlines))

    def draw(self, reading: Reading, current: Nodule | None) -> None:
        with slicer.util.RenderBlocker():
            self._live_outlines(reading).draw(reading)
            self._draw_lungs(reading.lungs)
            self._live_points().draw(reading)
            if current:
                self._live_focus().draw(current)
            self._focused = current is not None
            self.place()

    def set_visible(self, visible: bool) -> None:
        self.visible = visible
        self.place()

    def restrict_to(self, view_ids: Sequence[str]) -> None:
        """Shows the reading in these views alone; with none, in all."""
        self._view_ids = view_ids
        self.place()

    def place(self) -> None:
        """Puts the nodes under the volume's transform, and hides them if they no longer lie on the volume."""
        fits = self._record.fits_volume()
        transform = self._record.frame.transform if fits else None
        helpers = self._focus.nodes if self._focus else []
        for node in filter(None, [self.markups, self.segmentation, self.lungs, *filter(in_scene, helpers)]):
            if node.GetParentTransformNode() is not transform:
                node.SetAndObserveTransformNodeID(transform.GetID() if transform else None)
            node.CreateDefaultDisplayNodes()
            display = node.GetDisplayNode()
            display.SetVisibility(fits and self.visible and (self._focused or node not in helpers))
            # Seen edge on, the axes would only cover the nodule.
            view_ids = axial_among(self._view_ids) if self._focus and node in self._focus.axes else self._view_ids
            if list(display.GetViewNodeIDs()) != list(view_ids):
                display.SetViewNodeIDs(list(view_ids))

    def take_deleted(self) -> set[int]:
        views = [view for view in (self._points, self._outlines) if view and in_scene(view.node)]
        return set().union(*(view.take_deleted() for view in views))

    def take_edits(self) -> list[Edit]:
        return self._outlines.take_edits() if self._outlines and in_scene(self._outlines.node) else []

    def forget_edit(self, edit: Edit) -> None:
        if self._outlines:
            self._outlines.forget_edit(edit)

    def release(self) -> None:
        """Stops watching, and removes what is never saved."""
        self.removeObservers()
        self._remove_focus()

    def _draw_lungs(self, lungs: Mask | None) -> None:
        """Only when they change: lungs that the user has deleted stay deleted."""
        first = self._points is None
        if lungs != self._lungs and not (first and self.lungs):
            remove(self.lungs)
            if lungs:
                self._record.link("lungs", add_lungs(lungs))
        self._lungs = lungs

    def _live_outlines(self, reading: Reading) -> Outlines:
        if self._outlines is None or self._outlines.node is not self.segmentation:
            volume = self._record.linked("volume")
            node = self.segmentation or self._record.link("segmentation", add_outlines_node(reading.scan, volume))
            self._outlines = Outlines(node, reading.scan)
            for event in _OUTLINE_EVENTS:
                self.addObserver(node, getattr(slicer.vtkSegmentation, event), self._touched)
        return self._outlines

    def _live_points(self) -> Points:
        if self._points is None or self._points.node is not self.markups:
            self._points = Points(self.markups or self._record.link("markups", add_points_node("Nodules")))
            self.addObserver(self.markups, self.markups.PointRemovedEvent, self._touched)
        return self._points

    def _live_focus(self) -> Focus:
        if self._focus is None or not all(map(in_scene, self._focus.nodes)):
            self._remove_focus()
            self._focus = Focus()
        return self._focus

    def _remove_focus(self) -> None:
        if self._focus:
            remove(*self._focus.nodes)
        self._focus = None

    def _touched(self, *event: object) -> None:
        self._on_touched()
