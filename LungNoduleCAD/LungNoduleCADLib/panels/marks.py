"""The list of marks, and deciding on them."""

import math

import qt

from LungNoduleCADLib.logic import Case
from LungNoduleCADLib.panels import widgets, wording
from LungNoduleCADLib.panels.adding import Adding
from LungNoduleCADLib.panels.desk import Desk
from LungNoduleCADLib.scene.style import STATE_COLORS
from nodulecad import review
from nodulecad.reading import Reading
from nodulecad.settings import DEFAULT_THRESHOLD

_MOST_ROWS = 8


class MarksSection:
    def __init__(self, desk: Desk, adding: Adding) -> None:
        self._listed: Reading | None = None
        self._last_slid: Reading | None = None
        act, button = desk.on_case, widgets.button
        self.table = widgets.table(wording.COLUMNS, act(lambda case, i: case.select(case.reading.nodules[i].number)))
        self.previous_button = button("Previous (P)", act(lambda case: case.step(-1)))
        self.next_button = button("Next (N)", act(Case.step))
        self.accept_button = button("Accept (A)", act(Case.accept), "It is a nodule. Goes on to the next mark.")
        self.reject_button = button("Reject (X)", act(Case.reject), "It is not a nodule. Goes on to the next mark.")
        self.undo_button = button("Undo (Z)", act(Case.undo))
        self.reveal_button = button("My search is done: show the marks", act(_reveal))
        self.sensitivity = qt.QSlider(qt.Qt.Horizontal)
        self.sensitivity.toolTip = "To the right, weaker marks are listed too. Nothing runs again."
        self.sensitivity.connect("valueChanged(int)", lambda value: act(self._slide)(value))
        self.threshold_label = qt.QLabel()
        self._sensitivity_row = widgets.row(qt.QLabel("Sensitivity:"), self.sensitivity, self.threshold_label)
        self.widget = widgets.column(
            self.table,
            widgets.row(self.accept_button, self.reject_button, adding.button),
            widgets.row(self.previous_button, self.next_button, self.undo_button),
            adding.calipers_button,
            self.reveal_button,
            self._sensitivity_row,
        )

    def show(self, case: Case) -> None:
        reading, current = case.reading, case.current
        if reading is not self._listed:
            self._list(reading)
            self._show_threshold(reading)
        if current:
            self.table.selectRow(index := reading.nodules.index(current))
            self.table.scrollToItem(self.table.item(index, 0))
        else:
            self.table.clearSelection()
        for button in (self.accept_button, self.reject_button):
            button.enabled = current is not None
            widgets.emphasize(button, bool(reading.unreviewed))
        self.previous_button.enabled = self.next_button.enabled = bool(reading.nodules)
        self.undo_button.enabled = case.can_undo or case.busy
        self.reveal_button.visible = reading.marks_hidden
        self._sensitivity_row.visible = not reading.marks_hidden

    def _list(self, reading: Reading) -> None:
        listed, nodules = dict(enumerate(self._listed.nodules if self._listed else ())), reading.nodules
        self._listed = reading
        changed = {index: nodule for index, nodule in enumerate(nodules) if nodule is not listed.get(index)}
        widgets.fill(self.table, len(nodules), {index: wording.cells(nodule) for index, nodule in changed.items()})
        for index, nodule in changed.items():
            red, green, blue = (round(255 * part) for part in STATE_COLORS[nodule.state])
            self.table.item(index, 1).setBackground(qt.QBrush(qt.QColor(red, green, blue, 110)))
        rows = min(max(len(nodules), 2), _MOST_ROWS) + 1  # one more, for a scroll bar
        header = self.table.horizontalHeader().sizeHint.height()
        self.table.setFixedHeight(header + rows * self.table.verticalHeader().defaultSectionSize)

    def _show_threshold(self, reading: Reading) -> None:
        blocked = self.sensitivity.blockSignals(True)
        self.sensitivity.setRange(position_of(0.99), position_of(_lowest(reading)))
        self.sensitivity.value = position_of(reading.threshold)
        self.sensitivity.blockSignals(blocked)
        self.threshold_label.text = f"marks from {100 * reading.threshold:.2g}%"

    def _slide(self, case: Case, position: int) -> None:
        """A whole drag is one step to undo."""
        threshold = _threshold_at(position, case.reading)
        case.update(review.set_threshold(case.reading, threshold), new_step=case.reading is not self._last_slid)
        self._last_slid = case.reading
        if case.current is None:
            case.select_first()


def position_of(threshold: float) -> int:
    """In tenths of log-odds, which spreads out the weak marks. To the right, more are listed."""
    clipped = min(max(threshold, 1e-4), 1 - 1e-4)
    return round(10 * math.log((1 - clipped) / clipped))


def _threshold_at(position: int, reading: Reading) -> float:
    """Exact at the slider's end and at the default, so that the reader can get back to either."""
    exact = {position_of(threshold): threshold for threshold in (DEFAULT_THRESHOLD, _lowest(reading))}
    return max(exact.get(position, float(f"{1 / (1 + math.exp(position / 10)):.2g}")), _lowest(reading))


def _lowest(reading: Reading) -> float:
    return min(reading.threshold, reading.lowest_threshold)


def _reveal(case: Case) -> None:
    case.apply(review.reveal_marks)
    case.select_first()
