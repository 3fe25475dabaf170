"""The rows of a comparison, what a reader can say of each, and the two views that show it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from LungNoduleCADLib.logic import cases
from LungNoduleCADLib.logic.followup import FollowUp
from LungNoduleCADLib.panels import widgets
from LungNoduleCADLib.panels.desk import Desk
from LungNoduleCADLib.scene import views
from LungNoduleCADLib.scene.focus import focus_of
from LungNoduleCADLib.scene.followup import SideBySide
from LungNoduleCADLib.scene.frame import as_point
from nodulecad.followup import Row, save_comparison, wording
from nodulecad.mask import Point

_QUESTIONS = {
    "matched": "The same nodule on both dates?",
    "new": "Look in the ring on the prior. Confirm that it is new, or pair it.",
    "resolved": "Look in the ring on the current scan. Confirm that it has gone, or pair it.",
    "not_covered": "The other scan does not reach this place.",
}


class PairsSection:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self.follow_up: FollowUp | None = None
        self.views: SideBySide | None = None
        self.rows: list[Row] = []
        self._index = 0
        self.summary, self.details, self.warnings = widgets.label(bold=True), widgets.label(), widgets.Status()
        self.table = widgets.table(dict.fromkeys(wording.HEADINGS, ""), self.select)
        self.table.minimumHeight = 240
        self.confirm_button = widgets.button("Confirm", self._slot(self._confirm), "I have looked at both dates.")
        self.break_button = widgets.button("Break the pair", self._slot(lambda pair: pair.break_pair(self.row)))
        self.undo_button = widgets.button("Undo", self._slot(lambda pair: pair.current.undo()))
        self.partner = widgets.Choice([], self._slot(self._pair_with))
        self.link_box = widgets.check_box("Link scrolling", self._link)
        self.link_box.checked = True
        self.save_button = widgets.button("Save the table and both readings…", self._slot(self._save))
        self.save_button.enabled = False
        self.widget = widgets.column(
            *(self.summary, self.warnings.widget, self.table, self.details),
            widgets.row(self.confirm_button, self.break_button, self.undo_button),
            widgets.row(self.partner.widget, self.link_box),
        )
        self.widget.hide()

    @property
    def row(self) -> Row:
        return self.rows[self._index]

    def show(self, follow_up: FollowUp | None) -> None:
        fresh = follow_up != self.follow_up
        if fresh:
            self._switch_to(follow_up)
        self.widget.visible = self.save_button.enabled = follow_up is not None
        if follow_up is None or self.views is None:
            return
        comparison, chosen = follow_up.comparison, self.row if self.rows and not fresh else None
        self.views.alignment, self.rows = comparison.alignment, comparison.rows
        self.summary.text = wording.summary(comparison)
        self.warnings.show("\n".join(comparison.warnings), "warning")
        widgets.fill(self.table, len(self.rows), dict(enumerate(map(wording.cells, self.rows))))
        self.undo_button.enabled = follow_up.current.can_undo
        self.select(next((index for index, row in enumerate(self.rows) if chosen and _shares(row, chosen)), 0), False)
        if self.rows and (chosen is None or _places(chosen) != _places(self.row)):
            self.views.centre_on(*_places(self.row))

    def select(self, index: int, centre: bool = True) -> None:
        self._index = index
        row = self.row if self.rows else None
        self.confirm_button.enabled = bool(row and not row.confirmed)
        self.break_button.enabled = bool(row and row.growth)
        self.partner.widget.enabled = row is not None
        widgets.set_text(self.details, _details(row) if row else [])
        self._ring(row)
        if row and self.views:
            self.table.selectRow(index)
            self.partner.offer(self._partners(row))
            if centre:
                self.views.centre_on(*_places(row))

    def _switch_to(self, follow_up: FollowUp | None) -> None:
        old, self.follow_up, self.rows = self.follow_up, follow_up, []
        if old and self.views:
            self.views.close()
            self.views = None
            for case in {old.prior, old.current} & set(cases().all()):
                case.nodes.restrict_to([])
            cases().show(old.current if old.current in cases().all() else None)
        if follow_up:
            cases().show(None)
            self.views = SideBySide(follow_up.prior.frame, follow_up.current.frame, follow_up.comparison.alignment)
            self.views.linked = self.link_box.checked
            for case, view in ((follow_up.prior, self.views.prior), (follow_up.current, self.views.current)):
                views.set_window(case.volume, views.LUNG_WINDOW)
                case.nodes.restrict_to([view.node.GetID()])
                case.nodes.set_visible(True)

    def _ring(self, row: Row | None) -> None:
        if self.follow_up is None or self.views is None:
            return
        dates = (self.follow_up.prior, self.views.prior), (self.follow_up.current, self.views.current)
        marks = ((row.prior, row.prior_lps), (row.current, row.current_lps)) if row else ((None, None), (None, None))
        for (case, view), (nodule, place) in zip(dates, marks, strict=True):
            case.nodes.draw(case.reading, nodule)
            view.ring_place(None if nodule else place, row.nodule.diameter_mm / 2 + 5 if row else 0)

    def _partners(self, row: Row) -> dict[Any, str]:
        """The other date's nodules, by the arguments that pair them with this row's."""
        if row.current:
            priors = (other.prior for other in self.rows if other.prior and other is not row)
            offered = {(each.uid, row.current.number): f"Prior {wording.label(each)}" for each in priors}
        else:
            currents = (other.current for other in self.rows if other.current)
            offered = {(row.nodule.uid, each.number): f"Current {wording.label(each)}" for each in currents}
        return {None: "Pair with…", **offered}

    def _slot(self, action: Callable[..., Any]) -> Callable[..., None]:
        def slot(*arguments: Any) -> None:
            if follow_up := self.follow_up:
                self._desk.attempt(lambda: action(follow_up, *arguments))

        return slot

    def _confirm(self, follow_up: FollowUp) -> None:
        follow_up.confirm(self.row)
        order = [*range(self._index, len(self.rows)), *range(self._index)]
        self.select(next((index for index in order if self.rows[index].provisional), self._index))

    def _link(self, linked: bool) -> None:
        if self.views:
            self.views.set_linked(linked)

    def _pair_with(self, follow_up: FollowUp, couple: tuple[str, int] | None) -> None:
        if couple:
            follow_up.make_pair(*couple)

    def _save(self, follow_up: FollowUp) -> None:
        if folder := widgets.ask_for_folder(self.widget, "Save the comparison to a folder"):
            save_comparison(follow_up.comparison, folder)
            self._desk.status.show(f"Wrote comparison.csv and both readings to {folder}")


def _shares(row: Row, other: Row) -> bool:
    """Whether a row holds the nodule that another did before an edit."""
    if other.current:
        return row.current is not None and row.current.number == other.current.number
    return row.prior is not None and row.prior.uid == other.nodule.uid


def _places(row: Row) -> tuple[Point, Point]:
    """Each date's measured slice. A date without the nodule is shown at the level of the other."""
    to_slice = np.subtract(focus_of(row.nodule), row.nodule.center_lps)
    return (
        focus_of(row.prior) if row.prior else as_point(row.prior_lps + to_slice),
        focus_of(row.current) if row.current else as_point(row.current_lps + to_slice),
    )


def _details(row: Row) -> list[str | None]:
    facts = f"{row.nodule.site.capitalize()}. {row.growth.summary if row.growth else ''}"
    return [facts, row.note, "Confirmed." if row.confirmed else _QUESTIONS[row.status]]
