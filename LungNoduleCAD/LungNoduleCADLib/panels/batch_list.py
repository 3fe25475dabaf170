"""The worklist's table, a page at a time: a cohort may have more scans than a table widget can take quickly."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

import qt

from LungNoduleCADLib.logic.worklist import Worklist
from LungNoduleCADLib.panels import widgets, wording
from nodulecad.batch import Entry, Review, Status

PAGE_ROWS = 100
_COLUMNS = {
    "Scan": "The manifest's id, or else the name of the scan's row and folder in the batch",
    "Suspicion": f"The highest among its nodules. {wording.COLUMNS['Suspicion']}",
    "Nodules": "Accepted or unreviewed",
    "mm": "The largest nodule's diameter, as a ball of its volume",
    "State": "",
    "Source": "",
}


class ListSection:
    def __init__(self, on_click: Callable[[int], None]) -> None:
        self._entries: list[Entry] = []
        self._index: int | None = None
        self.summary, self.folder = widgets.label(bold=True), widgets.label()
        self.table = widgets.table(_COLUMNS, lambda row: on_click(self._first + row))
        self.table.minimumHeight = 320
        self.page = qt.QSpinBox()
        self.page.prefix, self.page.minimum = "Page ", 1
        self.page.setFocusPolicy(qt.Qt.NoFocus)  # or it would swallow the keys
        self.page.connect("valueChanged(int)", lambda value: self._fill())
        self.widget = widgets.column(self.summary, self.folder, self.table, self.page)

    @property
    def _first(self) -> int:
        return (self.page.value - 1) * PAGE_ROWS

    def show(self, worklist: Worklist) -> None:
        self.widget.visible = worklist.folder is not None
        moved = worklist.index != self._index
        if worklist.entries is not self._entries:
            self.summary.text = _summary(worklist.entries)
        self._entries, self._index = worklist.entries, worklist.index
        self.folder.text = f"Folder: {worklist.folder}"
        self.page.maximum = pages = max(1, -(-len(self._entries) // PAGE_ROWS))
        self.page.suffix, self.page.visible = f" of {pages}", pages > 1
        if moved:
            self.page.value = 1 + (self._index or 0) // PAGE_ROWS
        self._fill()

    def _fill(self) -> None:
        page = self._entries[self._first : self._first + PAGE_ROWS]
        widgets.fill(self.table, len(page), dict(enumerate(map(_cells, page))))
        if self._index is None or not 0 <= self._index - self._first < len(page):
            self.table.clearSelection()
        elif [each.row() for each in self.table.selectedItems()[:1]] != [self._index - self._first]:
            self.table.selectRow(self._index - self._first)  # which scrolls, so only when it must


def _cells(entry: Entry) -> list[str]:
    return [
        entry.label or entry.name,
        "" if entry.suspicion is None else wording.percent(entry.suspicion),
        "" if entry.nodules is None else str(entry.nodules),
        "" if entry.largest_mm is None else f"{entry.largest_mm:.1f}",
        str(entry.review or entry.status),
        Path(entry.source).name,
    ]


def _summary(entries: list[Entry]) -> str:
    counts = Counter(entry.review or entry.status for entry in entries)
    states = ", ".join(f"{counts[state]} {state}" for state in (*Review, *Status) if counts[state])
    return f"Scans: {states or 'none listed yet'}."
