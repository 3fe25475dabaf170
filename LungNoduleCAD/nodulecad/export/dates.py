"""The report's key images: each nodule now, and on the prior."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from PIL import Image

from nodulecad.ct import Scan
from nodulecad.errors import InputError
from nodulecad.export import pictures, wording
from nodulecad.guidelines import NoduleAssessment
from nodulecad.lungs import find_lungs
from nodulecad.reading import Nodule, PairStatus, Reading

if TYPE_CHECKING:
    from nodulecad.followup.alignment import Alignment


@dataclass
class Dates:
    """Key images of both dates, by their descriptions."""

    reading: Reading
    current: Scan
    prior: Scan | None
    drawn: Mapping[int, pictures.KeyImages]

    def of_nodule(self, each: NoduleAssessment) -> dict[str, Image.Image]:
        nodule = each.nodule
        pair = self.reading.prior.pair_of(nodule) if self.reading.prior else None
        before = pair.prior if pair and each.status == PairStatus.MATCHED else None
        field = pictures.field_for(nodule, before or nodule)
        overview, close_up = self.drawn[nodule.number]
        if field > pictures.field_for(nodule):
            close_up = pictures.close_up(self.current, nodule, field, wording.label_of(nodule))
        images = {"The whole slice": overview, "Close-up": close_up}
        if self.prior and before:
            images["On the prior"] = pictures.close_up(self.prior, before, field, "Prior")
        elif self.prior and each.status == PairStatus.NEW and self._alignment:
            place = self._alignment.to_prior(nodule.center_lps)
            images["The same place on the prior"] = pictures.same_place(self.prior, place, field, "Prior")
        return images

    def of_prior_nodule(self, nodule: Nodule, status: PairStatus) -> dict[str, Image.Image]:
        if self.prior is None:
            return {}
        field, images = pictures.field_for(nodule), {}
        if status != PairStatus.NOT_COVERED and self._alignment:
            place = self._alignment.to_current(nodule.center_lps)
            images["The same place now"] = pictures.same_place(self.current, place, field, "Now")
        return images | {"On the prior": pictures.close_up(self.prior, nodule, field, "Prior")}

    @cached_property
    def _alignment(self) -> "Alignment | None":
        """A reading keeps its pairs but not the registration, which only new and resolved nodules need."""
        from nodulecad.followup.register import register  # scipy is slow to import

        if self.prior is None or self.reading.lungs is None:
            return None
        try:
            lungs = find_lungs(self.prior).labels
        except InputError:
            return None
        return register(self.prior.upright, lungs, self.current.upright, self.reading.lungs.image())
