"""Small parts that the panels share. They signal only what the user does, so showing a value changes nothing."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import ctk
import qt

import slicer

type Widget = Any

CT_CLASS = "vtkMRMLScalarVolumeNode"
YES_NO = {True: "yes", False: "no"}
_TINTS = {"info": "transparent", "warning": "rgba(255, 190, 0, 50)", "error": "rgba(230, 40, 40, 50)"}


def button(text: str, on_click: Callable[[], Any], tip: str = "") -> Widget:
    widget = qt.QPushButton(text)
    widget.toolTip = tip
    widget.connect("clicked()", lambda: on_click())
    return widget


def check_box(text: str, on_click: Callable[[bool], Any], tip: str = "") -> Widget:
    widget = qt.QCheckBox(text)
    widget.toolTip = tip
    widget.connect("clicked(bool)", lambda checked: on_click(checked))
    return widget


def line_edit(placeholder: str, on_edit: Callable[[str], Any] | None = None) -> Widget:
    widget = qt.QLineEdit()
    widget.placeholderText = placeholder

    def finish() -> None:
        if widget.modified and on_edit:
            widget.modified = False
            on_edit(widget.text)

    widget.connect("editingFinished()", finish)
    return widget


def path_in(edit: Widget) -> str:
    return edit.text.strip().strip('"')  # Windows' "Copy as path" adds quotes


def ask_for_folder(parent: Widget, title: str, start: Path | str = "") -> Path | None:
    chosen = qt.QFileDialog.getExistingDirectory(parent, title, str(start))
    return Path(chosen) if chosen else None


def label(text: str = "", bold: bool = False) -> Widget:
    """Plain text, always: names of files, nodes and readers are not markup."""
    widget = qt.QLabel()
    widget.textFormat = qt.Qt.PlainText
    widget.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Preferred)  # a long path must not widen the panel
    widget.wordWrap = True
    widget.text = text
    widget.setTextInteractionFlags(qt.Qt.TextSelectableByMouse)
    emphasize(widget, bold)
    return widget


def set_text(widget: Widget, lines: Iterable[str | None]) -> None:
    """A label with nothing to say takes no room."""
    widget.text = "\n".join(filter(None, lines))
    widget.visible = bool(widget.text)


def emphasize(widget: Widget, bold: bool = True) -> None:
    font = qt.QFont(widget.font)
    font.setBold(bold)
    widget.font = font


def row(*widgets: Widget) -> Widget:
    return _box(qt.QHBoxLayout, widgets)


def column(*widgets: Widget) -> Widget:
    return _box(qt.QVBoxLayout, widgets)


def _box(kind: Any, widgets: Iterable[Widget]) -> Widget:
    box = qt.QWidget()
    layout = kind(box)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return box


def form(*rows: tuple[str, Widget] | Widget) -> Widget:
    box = qt.QWidget()
    layout = qt.QFormLayout(box)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setFieldGrowthPolicy(qt.QFormLayout.AllNonFixedFieldsGrow)
    for each in rows:
        layout.addRow(*(each if isinstance(each, tuple) else [each]))
    return box


def section(title: str, *rows: tuple[str, Widget] | Widget) -> Widget:
    """Collapsed. Its rows sit in one child, since the button shows and hides its children itself."""
    widget = ctk.ctkCollapsibleButton()
    widget.text = title
    qt.QVBoxLayout(widget).addWidget(form(*rows))
    widget.collapsed = True
    return widget


def node_selector(
    node_class: str, on_change: Callable[[Any], Any], none: str | None = None, by_user: bool = False
) -> Widget:
    """Unless `by_user`, it also signals when the scene moves the selection, as on deleting the selected node."""
    widget = slicer.qMRMLNodeComboBox()
    widget.nodeTypes = [node_class]
    widget.showChildNodeTypes = widget.addEnabled = widget.removeEnabled = False
    if none:
        widget.noneEnabled = True
        widget.noneDisplay = none
        # Or Slicer would move on to the next node, which may be another patient's.
        widget.connect(
            "nodeAboutToBeRemoved(vtkMRMLNode*)",
            lambda node: node is widget.currentNode() and widget.setCurrentNode(None),
        )
    widget.setMRMLScene(slicer.mrmlScene)
    selected = widget.currentNode()

    def on_current(node: Any) -> None:
        """Slicer also signals when the same node is renamed, or moves up the list."""
        nonlocal selected
        if node is not selected:
            selected = node
            on_change(node)

    if by_user:
        widget.connect("nodeActivated(vtkMRMLNode*)", lambda node: on_change(node))
    else:
        widget.connect("currentNodeChanged(vtkMRMLNode*)", on_current)
    return widget


def table(headers: Mapping[str, str], on_click: Callable[[int], Any]) -> Widget:
    """Read-only, a row at a time. `headers` gives each column's tip."""
    widget = qt.QTableWidget(0, len(headers))
    widget.setHorizontalHeaderLabels(list(headers))
    for index, tip in enumerate(headers.values()):
        widget.horizontalHeaderItem(index).setToolTip(tip)
    widget.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
    widget.setSelectionBehavior(qt.QAbstractItemView.SelectRows)
    widget.setSelectionMode(qt.QAbstractItemView.SingleSelection)
    widget.setFocusPolicy(qt.Qt.NoFocus)  # or arrow keys would move the highlight and not the views
    widget.verticalHeader().hide()
    widget.horizontalHeader().stretchLastSection = True
    widget.horizontalHeader().highlightSections = False
    widget.horizontalHeader().setDefaultAlignment(qt.Qt.AlignLeft)
    widget.connect("cellClicked(int,int)", lambda index, column: on_click(index))
    return widget


def fill(widget: Widget, count: int, rows: Mapping[int, Sequence[str]]) -> None:
    """`rows` need hold only those of the `count` that may have changed."""
    widget.rowCount = count
    for index, cells in rows.items():
        for place, text in enumerate(cells):
            if (item := widget.item(index, place)) is None:
                widget.setItem(index, place, qt.QTableWidgetItem(text))
            elif item.text() != text:
                item.setText(text)
    for place in range(widget.columnCount - 1):  # the last one stretches
        widget.resizeColumnToContents(place)


class Choice:
    """A combo box of values. `none` names a first entry whose value is None."""

    def __init__(
        self, values: Mapping[Any, str] | Iterable[Any], on_choice: Callable[[Any], Any], none: str | None = None
    ) -> None:
        self.widget = qt.QComboBox()
        self.widget.setSizeAdjustPolicy(qt.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self.widget.connect("activated(int)", lambda index: on_choice(self._values[index]))
        texts = values if isinstance(values, Mapping) else {value: str(value) for value in values}
        self.offer({None: none, **texts} if none else texts)

    def offer(self, texts: Mapping[Any, str]) -> None:
        self._values = list(texts)
        self.widget.clear()
        self.widget.addItems(list(texts.values()))

    @property
    def value(self) -> Any:
        return self._values[self.widget.currentIndex]

    def show(self, value: Any, none: str | None = None) -> None:
        self.widget.currentIndex = self._values.index(value)
        if none:
            self.widget.setItemText(0, none)


class Status:
    """A message that stays until the next."""

    def __init__(self) -> None:
        self.widget = label()
        self.widget.hide()
        self.kind = "info"

    def show(self, text: str = "", kind: str = "info") -> None:
        set_text(self.widget, [text])
        if kind != self.kind:
            self.kind = kind
            self.widget.styleSheet = f"QLabel {{ background: {_TINTS[kind]}; padding: {0 if kind == 'info' else 4}px }}"
