"""Drawing that can wait a moment. All at once, the segments and surfaces of 100 nodules freeze Slicer for seconds."""

import time
from collections import deque
from collections.abc import Callable
from functools import cache

import slicer
from LungNoduleCADLib.scene.frame import Node
from LungNoduleCADLib.scene.helpers import in_scene
from LungNoduleCADLib.timers import one_shot

_SECONDS_AT_ONCE = 0.015
_PAUSE_MS = 10


class Backlog:
    def __init__(self) -> None:
        self._waiting: deque[tuple[Node, Callable[[], None]]] = deque()
        self._timer = one_shot(self._work)

    @property
    def busy(self) -> bool:
        return bool(self._waiting)

    def add(self, node: Node, change: Callable[[], None]) -> None:
        """`change` is dropped if the node has left the scene by then."""
        self._waiting.append((node, change))
        self._timer.start(_PAUSE_MS)

    def wait(self) -> None:
        """Returns once all is drawn. Slicer keeps responding meanwhile."""
        while self._waiting:
            slicer.app.processEvents()
            self._work()

    def _work(self) -> None:
        self._waiting = deque(each for each in self._waiting if in_scene(each[0]))
        if not self._waiting:
            return
        node, deadline = self._waiting[0][0], time.monotonic() + _SECONDS_AT_ONCE
        with slicer.util.NodeModify(node):  # the views go through all of a node's segments at each event
            while self._waiting and self._waiting[0][0] is node and time.monotonic() < deadline:
                self._waiting.popleft()[1]()
        self._timer.start(_PAUSE_MS)


@cache
def backlog() -> Backlog:
    return Backlog()
