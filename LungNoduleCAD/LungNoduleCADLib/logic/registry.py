"""The readings in the scene. A volume can have several: one for each reader."""

from collections.abc import Callable
from functools import cache

import slicer
from LungNoduleCADLib.logic.case import Case
from LungNoduleCADLib.logic.memory import free_removed_volumes
from LungNoduleCADLib.scene import views
from LungNoduleCADLib.scene.frame import Frame, Node
from LungNoduleCADLib.scene.helpers import remove
from LungNoduleCADLib.scene.record import Record, record_nodes
from LungNoduleCADLib.timers import one_shot
from nodulecad import review
from nodulecad.errors import InputError
from nodulecad.reading import Reading


class Cases:
    def __init__(self) -> None:
        self.listeners: list[Callable[[], None]] = []
        """Called after any reading has changed, come or gone."""
        self._cases: dict[Node, Case] = {}
        self._unreadable: dict[Node, str] = {}
        self._later = one_shot(self._notify)
        scene = slicer.mrmlScene
        scene.AddObserver(scene.StartCloseEvent, lambda *event: self._forget(list(self._cases)))
        for event in (scene.EndCloseEvent, scene.EndImportEvent):
            scene.AddObserver(event, lambda *event: self.notify_soon())

    def all(self, volume: Node | None = None) -> list[Case]:
        """Of a volume, or of the whole scene. Oldest first."""
        if not slicer.mrmlScene.IsBatchProcessing():  # or the scene may be half loaded
            self._adopt(record_nodes())
        return [case for case in self._cases.values() if volume is None or case.volume is volume]

    def of(self, volume: Node | None) -> Case | None:
        """The volume's reading: of several, the one last made or shown."""
        return max(self.all(volume), key=_turn, default=None) if volume else None

    def unreadable(self, volume: Node) -> list[str]:
        """Why any saved readings of the volume could not be opened. They stay in the scene, untouched."""
        return [why for node, why in self._unreadable.items() if Record(node).linked("volume") is volume]

    def add(self, frame: Frame, reading: Reading) -> Case:
        """Puts a reading in the scene, hidden until it is shown."""
        record = Record.add(frame, reading)
        case = self._cases[record.node] = Case(record, self._notify, reading)
        self._put_first(case)
        self._notify()
        return case

    def add_reader(self, case: Case, name: str, hide_marks: bool = False) -> Case:
        """A reading of the same marks without anyone's decisions."""
        if not name.strip():
            raise InputError("A reading for another reader needs a name. Enter it first.")
        if any(other.reading.reader == name.strip() for other in self.all(case.volume)):
            raise InputError(f"{name} already has a reading of this volume. Choose it from the list.")
        return self.add(case.frame, review.for_reader(case.reading, name, hide_marks))

    def remove(self, case: Case) -> None:
        """Takes a reading out of the scene, with its points and segmentations."""
        self._forget([case.record.node])
        remove(case.nodes.markups, case.nodes.segmentation, case.nodes.lungs, case.record.node)
        self.notify_soon()

    def notify_soon(self) -> None:
        self._later.start(0)

    def show(self, case: Case | None) -> None:
        """Shows this reading alone, on its volume, at its current nodule or else the first to review."""
        with slicer.util.RenderBlocker():
            for other in self.all():
                other.nodes.set_visible(other is case)
            if case is None or case.volume is None:
                return
            self._put_first(case)
            views.show_volume(case.volume)
            if not case.record.note("shown"):
                case.record.set_note("shown", "yes")
                views.set_window(case.volume, views.LUNG_WINDOW)
                views.center_3d_views_on(case.volume)
            if case.current:
                case.select(case.current.number)
            else:
                case.select_first()

    def _adopt(self, nodes: list[Node]) -> None:
        self._forget([node for node in self._cases if node not in nodes])
        self._unreadable = {node: why for node, why in self._unreadable.items() if node in nodes}
        for node in nodes:
            if node not in self._cases and node not in self._unreadable:
                try:
                    self._cases[node] = Case(Record(node), self._notify)
                except InputError as error:
                    self._unreadable[node] = str(error)

    def _put_first(self, case: Case) -> None:
        others = [other for other in self.all(case.volume) if other is not case]
        if _turn(case) <= (latest := max(map(_turn, others), default=0)):
            case.record.set_note("turn", str(latest + 1))

    def _forget(self, nodes: list[Node]) -> None:
        for node in nodes:
            self._cases.pop(node).release()

    def _notify(self) -> None:
        for listener in self.listeners:
            listener()


def _turn(case: Case) -> int:
    return int(case.record.note("turn") or 0)


@cache
def cases() -> Cases:
    free_removed_volumes()
    return Cases()
