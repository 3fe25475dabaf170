"""The setting for an outside Python."""

from typing import Any

import qt

from LungNoduleCADLib.install.errors import InstallError
from LungNoduleCADLib.install.python import outside_python, use_outside_python


class OutsidePythonSetting(qt.QWidget):
    """A path is remembered only once it has passed the check, and the line beneath says which Python is in use."""

    def __init__(self) -> None:
        super().__init__()
        self.path_edit = qt.QLineEdit(outside_python())
        self.path_edit.placeholderText = "None: use Slicer's own"
        self.path_edit.toolTip = "The python program of an environment that has the engine's packages"
        self.browse_button = qt.QPushButton("Browse…")
        self.status_label = qt.QLabel()
        self.status_label.wordWrap, self.status_label.textFormat = True, qt.Qt.PlainText
        self.status_label.setTextInteractionFlags(qt.Qt.TextSelectableByMouse)
        self.status_label.hide()
        grid = qt.QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        for column, widget in enumerate((qt.QLabel("Outside Python:"), self.path_edit, self.browse_button)):
            grid.addWidget(widget, 0, column)
        grid.addWidget(self.status_label, 1, 0, 1, 3)
        self.path_edit.connect("editingFinished()", self._apply)
        self.browse_button.connect("clicked()", self._browse)

    def _browse(self) -> None:
        dialog = qt.QFileDialog(self, "Choose a python program")
        dialog.fileMode = qt.QFileDialog.ExistingFile
        dialog.setOption(qt.QFileDialog.DontResolveSymlinks)  # a virtual environment's python is a link out of it
        if dialog.exec():
            self.path_edit.text = dialog.selectedFiles()[0]
            self._apply()

    def _apply(self) -> None:
        program = self.path_edit.text.strip().strip('"')  # Windows' "Copy as path" adds quotes
        if not self.browse_button.enabled:  # disabling the field ends its editing once more
            return
        self.status_label.text = "Checking…"
        self.status_label.show()
        self.browse_button.enabled = self.path_edit.enabled = False
        try:
            use_outside_python(program)
            problem = ""
        except InstallError as error:
            problem = f"{error}\n"
        finally:
            self.browse_button.enabled = self.path_edit.enabled = True
        self.status_label.text = f"{problem}The engine runs in {outside_python() or 'the Python of Slicer'}."


def settings_widget() -> Any:
    return OutsidePythonSetting()
