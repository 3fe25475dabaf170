"""Methods that find nodules, or tell a finder's nodules from its false marks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nodulecad.candidates import Candidate, CandidateFinder
from nodulecad.candidates.merge import merged
from nodulecad.candidates.volume import SearchVolume, search_volume
from nodulecad.classify import Classifier
from nodulecad.ct import Scan
from nodulecad.errors import InputError
from nodulecad.evaluation.froc import Froc, Outcome, match_marks
from nodulecad.evaluation.metrics import estimate
from nodulecad.methods.base import Method, Score
from nodulecad.methods.parts.finder import Finder, LogFinder
from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.spots import Spot, scored, spots_of
from nodulecad.methods.parts.sweep import Sweep
from nodulecad.methods.trainer import Trainer
from nodulecad.progress import Progress, silent
from nodulecad.settings import MethodSize
from nodulecad.training.calibrate import calibrate
from nodulecad.training.pack import Volume


class Detector(Method):
    """`build` sets `first`, which proposes candidates. A second stage is `judge`."""

    task = "detection"
    slot = "detector"
    first: Finder

    def judge(self, spots: list[Spot]) -> list[Spot]:
        """The same spots with their final scores, and perhaps better centres and sizes. Never given none."""
        return spots

    def candidates(self, volume: SearchVolume, progress: Progress = silent) -> list[Candidate]:
        progress(0, "Searching the lungs")
        return [spot.candidate() for spot in spots_of(volume.block, self.first.find(volume))]

    def classify(self, scan: Scan, candidates: Sequence[Candidate], progress: Progress = silent) -> list[Candidate]:
        progress(0, "Classifying candidates")
        block = search_volume(scan, None).block
        judged = self.judge([Spot.of(block, candidate) for candidate in candidates]) if candidates else []
        return [spot.candidate(float(self.probability(spot.score))) for spot in judged]

    def finder(self, usual: CandidateFinder, choice: object) -> CandidateFinder:
        if choice != "unet":
            raise InputError(f"{self.name} finds its own candidates. Leave the candidate method at its default.")
        return self.candidates

    def classifier(self, usual: Classifier) -> Classifier:
        return self.classify

    def validate(self, volumes: list[Volume], progress: Progress) -> Score:
        if not any(volume.whole and volume.fully_marked for volume in volumes):
            raise InputError("No fully marked whole scan is held out, so false marks cannot be counted. Hold one out.")
        outcomes = []
        for done, volume in enumerate(volumes):
            progress(done / len(volumes), "Searching the held-out cases")
            outcomes.append(self._outcome(volume))
        # A nodule that has a crop counts there, and only there.
        cropped = {volume.patient_id for volume in volumes if not volume.whole}
        twice = [volume.whole and volume.patient_id in cropped for volume in volumes]
        counted = [each.sized(0, 0) if again else each for each, again in zip(outcomes, twice, strict=True)]
        self._calibrate(counted)
        curve = Froc(counted)
        in_scans = Froc([outcome for outcome in outcomes if outcome.whole])
        found = in_scans.sensitivities([8])[0] * in_scans.nodules
        return Score(
            "CPM",
            estimate(curve.cpm, curve.bootstrap().mean(1)),
            f"{curve.nodules} nodules, {curve.scans} scans",
            f"in the whole scans, {found:.0f} of {in_scans.nodules} at 8 false marks" if any(twice) else "",
            tuple(curve.sensitivities().tolist()),
        )

    def _outcome(self, volume: Volume) -> Outcome:
        searched = volume.searched()
        if volume.whole:
            marks = self.first.find(searched)
        else:  # only its own nodule counts, and no judge moves a mark far
            center, reach = volume.marks[0, :3], volume.marks[0, 3] / 2 + 6
            if not isinstance(self.first, LogFinder):  # whose threshold depends on all that it searches
                cells = np.moveaxis(np.indices(searched.region.shape), 0, -1)
                searched = replace(searched, region=np.linalg.norm(2 * cells + 0.5 - center, axis=-1) < reach)
            marks = self.first.find(searched)
            marks = marks[np.linalg.norm(marks[:, :3] - center, axis=1) < reach]
        judged = self.judge(spots_of(volume.block(), marks)) if len(marks) else []
        rows = [(*c.center_lps, c.score) for c in merged([spot.candidate() for spot in judged])]
        outcome = match_marks(rows, volume.findings())
        return replace(outcome, whole=volume.fully_marked) if volume.whole else outcome.of_crop()

    def _calibrate(self, outcomes: list[Outcome]) -> None:
        """A method that found nothing, or nothing false, keeps its own scale."""
        hits = any(np.isfinite(outcome.nodule_scores).any() for outcome in outcomes)
        if hits and any(len(outcome.false_scores) for outcome in outcomes if outcome.whole):
            self.logistic.copy_(calibrate(outcomes)["logistic"])


class OneStage(Detector):
    """A net that sweeps the lungs, whose scores are final."""

    first: Sweep

    def learn(self, trainer: Trainer) -> None:
        self.first.learn(trainer)
        self.first.settle(trainer)


class TwoStage(Detector):
    """A net that sweeps the lungs, and a `second` that learns from its false marks."""

    first: Sweep
    second: Judge

    def learn(self, trainer: Trainer) -> None:
        self.first.learn(trainer)
        self.second.learn(trainer, trainer.cases.nodules, self.first.settle(trainer))

    def judge(self, spots: list[Spot]) -> list[Spot]:
        return scored(spots, self.second.logits(spots))


class Reducer(Detector):
    """Judges any finder's candidates. It learns from, and is scored on, those of LoG."""

    task = "false-positive reduction"

    def __init__(self, size: MethodSize = "reduced") -> None:
        super().__init__(size)
        self.first = LogFinder()

    def finder(self, usual: CandidateFinder, choice: object) -> CandidateFinder:
        return usual


class Proposer(OneStage):
    """Only finds candidates, for the usual classifier to judge. It is scored by its own scores."""

    task = "candidates"

    def classifier(self, usual: Classifier) -> Classifier:
        return usual
