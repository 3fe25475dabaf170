"""A panel's keys."""

from collections.abc import Callable, Mapping

import qt

import slicer
from LungNoduleCADLib.panels.widgets import Widget


class Keys:
    """Keys that click buttons, wherever the focus is but in a text field. Only those in `repeating` may be held."""

    def __init__(self, buttons: Mapping[str, Widget], panel: Widget, repeating: str = "") -> None:
        self._shortcuts = []
        for key, button in buttons.items():
            shortcut = qt.QShortcut(qt.QKeySequence(key), slicer.util.mainWindow() or panel)
            shortcut.enabled, shortcut.autoRepeat = False, key in repeating
            shortcut.connect("activated()", _clicker(button, panel))
            self._shortcuts.append(shortcut)

    def enable(self, enabled: bool) -> None:
        for shortcut in self._shortcuts:
            shortcut.enabled = enabled

    def release(self) -> None:
        for shortcut in self._shortcuts:
            shortcut.setParent(None)


def _clicker(button: Widget, panel: Widget) -> Callable[[], None]:
    return lambda: button.click() if button.isVisibleTo(panel) else None
