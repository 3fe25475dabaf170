"""Methods that say whether a slab holds a nodule, but not where."""

import numpy as np

from nodulecad.candidates import Candidate, CandidateFinder
from nodulecad.candidates.volume import SearchVolume
from nodulecad.evaluation.metrics import auc, by_patient, classification
from nodulecad.methods.base import Method, Score
from nodulecad.methods.parts.cases import Cases
from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.spots import Spot
from nodulecad.progress import Progress, silent
from nodulecad.training.calibrate import fit_logistic
from nodulecad.training.pack import NODULE, Volume

_DEPTH = 10


class SlabMethod(Method):
    """In `detect`, it keeps the usual candidates that lie in slabs which it says hold a nodule."""

    task = "slabs"
    slot = "detector"

    def use(self, agent: Judge, side: int) -> None:
        self.agent, self._half = agent, np.array([_DEPTH, side, side]) / 2

    def slabs(self, cases: Cases, rng: np.random.Generator, each: int) -> tuple[list[Spot], list[Spot]]:
        """For every nodule, `each` slabs that hold it somewhere; and about as many that touch none."""
        holding = [n.moved(rng.uniform(-0.6, 0.6, 3) * self._half) for n in cases.nodules for _ in range(each)]
        return holding, [spot for spot in cases.anywhere(len(holding) + 20, rng) if self._is_clear(spot)]

    def _is_clear(self, slab: Spot) -> bool:
        assert isinstance(slab.source, Volume)
        nodules = slab.source.marks[slab.source.marks[:, 4] == NODULE]
        reach = self._half + nodules[:, 3:4] / 2
        return bool((np.abs(nodules[:, :3] - slab.center) > reach).any(1).all())

    def validate(self, volumes: list[Volume], progress: Progress) -> Score:
        cases, rng = Cases(volumes), np.random.default_rng(0)
        holding, clear = self.slabs(cases, rng, 2)
        slabs = holding + clear
        truth = np.arange(len(slabs)) < len(holding)
        scores = self.agent.logits([cases.alike(slab, rng)[0] for slab in slabs])
        self.logistic.copy_(fit_logistic(scores, truth))
        patients = [getattr(slab.source, "patient_id", "") for slab in slabs]
        right = classification(truth, scores > 0)
        return Score(
            "slab AUC",
            by_patient(lambda rows: auc(truth[rows], scores[rows]), patients),
            f"{len(slabs)} slabs",
            f"sensitivity {right.sensitivity:.2f}, specificity {right.specificity:.2f}",
        )

    def finder(self, usual: CandidateFinder, choice: object) -> CandidateFinder:
        def find(volume: SearchVolume, progress: Progress = silent) -> list[Candidate]:
            found = usual(volume, progress)
            scores = self.agent.logits([Spot.of(volume.block, candidate) for candidate in found])
            return [candidate for candidate, score in zip(found, scores, strict=True) if score > 0]

        return find
