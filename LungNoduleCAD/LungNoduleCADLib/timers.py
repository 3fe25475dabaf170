"""Calls that wait for the event loop."""

from collections.abc import Callable

import qt


def one_shot(slot: Callable[[], None]) -> qt.QTimer:
    """A timer that calls `slot` once after each `start(milliseconds)`. Starting it again postpones the call."""
    timer = qt.QTimer()
    timer.setSingleShot(True)
    timer.connect("timeout()", slot)
    return timer
