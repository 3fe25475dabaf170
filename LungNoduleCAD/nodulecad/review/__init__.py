"""What a reader does to a reading. Every function returns a new reading, so undo is a stack of them.

A nodule is named by its number or its UID. A call that changes nothing returns the reading it was given; any other
reopens a signed reading as a draft.
"""

from nodulecad.ct.identity import same_scan
from nodulecad.review.exam import (
    override_category,
    set_context,
    set_incomplete,
    set_other_finding,
    set_prior,
    set_reader,
    set_risk_factors,
    set_threshold,
    sign,
    start,
)
from nodulecad.review.marks import accept, add, add_by_calipers, next_unreviewed, reject, unreview
from nodulecad.review.rerun import merge
from nodulecad.review.study import DECISION_COLUMNS, decisions, for_reader, hide_marks, reveal_marks
from nodulecad.review.values import assign_lobes, edit_outline, edit_solid_part, override, restore_outline, set_calipers

__all__ = [
    "DECISION_COLUMNS",
    "accept",
    "add",
    "add_by_calipers",
    "assign_lobes",
    "decisions",
    "edit_outline",
    "edit_solid_part",
    "for_reader",
    "hide_marks",
    "merge",
    "next_unreviewed",
    "override",
    "override_category",
    "reject",
    "restore_outline",
    "reveal_marks",
    "same_scan",
    "set_calipers",
    "set_context",
    "set_incomplete",
    "set_other_finding",
    "set_prior",
    "set_reader",
    "set_risk_factors",
    "set_threshold",
    "sign",
    "start",
    "unreview",
]
