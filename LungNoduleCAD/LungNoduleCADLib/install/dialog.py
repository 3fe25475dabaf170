"""The installation's progress dialog."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import qt

import slicer
from LungNoduleCADLib.install.packages import Show


@contextmanager
def progress_dialog() -> Iterator[tuple[Show, Callable[[], bool]]]:
    """Gives a function that shows a step, and one that tells whether the user has cancelled."""
    dialog = qt.QDialog(slicer.util.mainWindow())
    dialog.objectName, dialog.windowTitle = "InstallProgress", "Installing packages for LungNoduleCAD"
    dialog.modal, dialog.minimumWidth = True, 420
    label, bar, cancel = qt.QLabel(), qt.QProgressBar(), qt.QPushButton("Cancel")
    cancel.connect("clicked()", lambda: dialog.reject())
    layout = qt.QVBoxLayout(dialog)
    for widget in (label, bar, cancel):
        layout.addWidget(widget)

    def show(step: str, fraction: float | None) -> None:
        label.text = step
        bar.maximum = 0 if fraction is None else 100  # 0 makes it a busy bar
        bar.value = round(100 * (fraction or 0))

    show("Looking for the packages", None)
    dialog.show()
    try:
        yield show, lambda: not dialog.visible
    finally:
        dialog.close()
        dialog.deleteLater()
