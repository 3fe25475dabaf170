"""Going from scan to scan of the worklist. Both the worklist's panel and the review's have these controls."""

from collections.abc import Callable

import qt

import slicer
from LungNoduleCADLib.logic import Case, Job
from LungNoduleCADLib.logic.autosave import autosave
from LungNoduleCADLib.logic.worklist import worklist
from LungNoduleCADLib.module import BATCH_MODULE
from LungNoduleCADLib.panels import widgets
from LungNoduleCADLib.panels.desk import Desk


class Stepping:
    def __init__(self, desk: Desk, on_opened: Callable[[Case], None]) -> None:
        self._desk, self._on_opened = desk, on_opened
        self.place, self.problems = widgets.label(), widgets.Status()
        self.previous_button = widgets.button(
            "Previous scan (K)", lambda: self.open(worklist().previous, "This is the top of the worklist.")
        )
        self.next_button = widgets.button(
            "Next scan (J)",
            lambda: self.open(worklist().next, "No other scan is waiting for review."),
            "The next one that is neither reviewed nor signed.",
        )
        self.list_button = widgets.button("Worklist", lambda: slicer.util.selectModule(BATCH_MODULE))
        for button in (self.previous_button, self.next_button):
            button.setFocusPolicy(qt.Qt.NoFocus)  # once disabled, it would pass the focus on, perhaps to a text field
        self.keys = {"J": self.next_button, "K": self.previous_button}
        self._controls = widgets.column(
            self.place, widgets.row(self.previous_button, self.next_button, self.list_button)
        )
        self.widget = widgets.column(self._controls, self.problems.widget)

    def show(self, place: str = "") -> None:
        listed = bool(worklist().entries)
        widgets.set_text(self.place, [place])
        self.problems.show("\n".join(autosave().problems), "warning")
        self._controls.visible = listed
        self.widget.visible = listed or bool(autosave().problems)
        self.previous_button.enabled = self.next_button.enabled = listed and not self._desk.job_bar.running

    def open(self, opener: Callable[[], Job | None], if_none: str = "") -> None:
        def action() -> Job | None:
            if job := opener():
                return self._desk.job_bar.watch(job, "Opening").then(self._on_opened)
            self._desk.status.show(if_none)
            return None

        if not self._desk.job_bar.running:
            self._desk.attempt(action)


def place_of(case: Case | None) -> str:
    """Empty for a reading that is not the worklist's."""
    listed = worklist()
    if case is None or case is not listed.case or listed.index is None:
        return ""
    entry = listed.entries[listed.index]
    return (
        f"Scan {listed.index + 1} of {len(listed.entries)}: {entry.label or entry.name}. Changes are saved as you go."
    )
