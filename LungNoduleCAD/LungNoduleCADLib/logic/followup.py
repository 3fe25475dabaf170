"""Two readings in the scene, compared. The pairs live in the current reading, so they are saved and undone with it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

from LungNoduleCADLib.logic.case import Case
from LungNoduleCADLib.logic.detection import DetectionLogic
from LungNoduleCADLib.logic.job import Job
from LungNoduleCADLib.logic.registry import cases
from LungNoduleCADLib.logic.stages import EngineLogic
from LungNoduleCADLib.logic.worker import worker
from LungNoduleCADLib.scene.frame import Node
from nodulecad import followup
from nodulecad.errors import InputError
from nodulecad.followup import Comparison, Row, saving
from nodulecad.reading import NoduleKey
from nodulecad.review import same_scan

_NOTE, _PRIOR = "comparison", "prior reading"

_comparison = lru_cache(1)(saving.pairs_from_json)  # scrolling asks for the alignment many times a second


@dataclass(frozen=True)
class FollowUp:
    prior: Case
    current: Case

    @classmethod
    def of(cls, current: Case | None) -> Self | None:
        """The comparison that a reading is the later date of, while both readings are in the scene."""
        if current is None or current.reading.prior is None or not current.record.note(_NOTE):
            return None
        prior = next((case for case in cases().all() if case.record.node is current.record.linked(_PRIOR)), None)
        if prior is None or not same_scan(prior.reading.scan, current.reading.prior.scan):
            return None
        return cls(prior, current) if prior.record.fits_volume() and current.record.fits_volume() else None

    @property
    def comparison(self) -> Comparison:
        return _comparison(self.current.record.note(_NOTE), self.prior.reading, self.current.reading)

    def confirm(self, row: Row) -> None:
        self._apply(followup.confirm, row)

    def break_pair(self, row: Row) -> None:
        self._apply(followup.break_pair, row)

    def make_pair(self, prior: NoduleKey, current: NoduleKey) -> None:
        self._apply(followup.make_pair, prior, current)

    def take_prior_changes(self) -> None:
        """A nodule redrawn or rejected on the prior changes the growth. A signed reading stays as it was signed."""
        if self.current.reading.is_draft and (reading := self.comparison.current) != self.current.reading:
            self.current.update(reading, new_step=False)

    def keep(self, comparison: Comparison) -> None:
        self.current.record.link(_PRIOR, self.prior.record.node)
        self.current.record.set_note(_NOTE, saving.pairs_to_json(comparison))
        self.current.update(comparison.current)

    def _apply(self, edit: Callable[..., Comparison], *arguments: Any) -> None:
        self.keep(edit(self.comparison, *arguments))


class FollowUpLogic(EngineLogic):
    def start(self, prior: Node, current: Node, days: int | None = None, allow_different_patients: bool = False) -> Job:
        """Returns at once. The job detects on any volume that has no reading, compares, and gives a `FollowUp`."""
        if prior is None or current is None or prior is current:
            raise InputError("Follow-up needs two volumes. Choose the prior scan and the current one.")
        options = {"days": days, "allow_different_patients": allow_different_patients, **self.options}

        def advance(_: object = None) -> Job:
            for volume in (prior, current):
                if (case := cases().of(volume)) is None or not case.record.fits_volume():
                    return DetectionLogic(self.device, self.models).start(volume).then(advance)
            return _compare(FollowUp(DetectionLogic.case(prior), DetectionLogic.case(current)), options)

        return advance()


def _compare(pair: FollowUp, options: dict[str, Any]) -> Job:
    readings = pair.prior.reading, pair.current.reading
    earlier = FollowUp.of(pair.current)

    def take(comparison: Comparison) -> FollowUp | Job:
        if readings != (pair.prior.reading, pair.current.reading):  # the reader went on meanwhile
            return _compare(pair, options)
        if comparison.days is None:
            raise InputError("These volumes carry no DICOM dates. Enter the days between them, and compare again.")
        pair.keep(comparison)
        return pair

    scans = {"prior_scan": pair.prior.scan, "current_scan": pair.current.scan}
    previous = earlier.comparison if earlier else None
    return worker().submit("nodulecad.followup:compare", *readings, previous=previous, **scans, **options).then(take)
