"""Methods that give a whole patient's risk of cancer. It has no place in a reading or a report."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
import SimpleITK as sitk
import torch
from scipy.special import expit
from torch import Tensor

from nodulecad.candidates.volume import SearchVolume, search_volume
from nodulecad.ct import Scan, ScanSource, load_scan
from nodulecad.ct.resample import Block
from nodulecad.errors import InputError
from nodulecad.evaluation.metrics import auc, by_patient
from nodulecad.followup.alignment import Alignment
from nodulecad.followup.checks import POOR_MATCH, check_patient, days_between
from nodulecad.followup.register import register
from nodulecad.lungs import find_lungs
from nodulecad.methods.base import Score
from nodulecad.methods.parts.bags import Bag, BagJudge, in_cube
from nodulecad.methods.parts.outlined import Outlined, outlined
from nodulecad.methods.parts.spots import Spot, spots_of
from nodulecad.methods.tasks.detection import Detector
from nodulecad.methods.trainer import Trainer
from nodulecad.progress import Progress, part
from nodulecad.settings import MethodSize
from nodulecad.training.calibrate import fit_logistic
from nodulecad.training.pack import Volume

_MOST_SPOTS = 30  # of a scan's detections, from which a method chooses


@dataclass(frozen=True)
class Risk:
    probability: float
    stand_in: bool  # True: of a nodule that radiologists would rate above 3 of 5, and not of cancer
    warnings: tuple[str, ...] = ()


class PatientRisk(Detector):
    """`build` sets `first`, which `detect` can use as well, and `second`, which judges a bag of its detections.

    Outcomes are the pack's. Where it has none, a stand-in is used: whether a patient's highest mean malignancy rating
    is above or below 3, with the patient's rated nodules as the bag.
    """

    task = "whole-patient risk"
    takes_prior: ClassVar[bool] = False
    second: BagJudge
    stand_in: Tensor
    met_priors: Tensor
    risk_logistic: Tensor

    def __init__(self, size: MethodSize = "reduced") -> None:
        super().__init__(size)
        self.register_buffer("stand_in", torch.tensor(1.0))
        self.register_buffer("met_priors", torch.tensor(0.0))
        self.register_buffer("risk_logistic", torch.tensor([1.0, 0.0]))

    def learn_to_detect(self, trainer: Trainer) -> list[Spot]:
        """Gives the detector's false marks."""
        raise NotImplementedError

    def learn_risk(self, trainer: Trainer, bags: list[Bag], false: list[Spot]) -> None:
        self.second.learn(trainer, bags, false)

    def risks(self, bags: Sequence[Bag]) -> np.ndarray:
        """Higher is more like cancer."""
        return self.second.logits(bags)

    def learn(self, trainer: Trainer) -> None:
        volumes = trainer.cases.volumes
        self.stand_in.fill_(not _with_outcomes(volumes))
        self._require_both(volumes, "training")
        false, bags = self.learn_to_detect(trainer), self.bags(volumes)
        self.met_priors.fill_(any(bag.earlier for bag in bags))
        self.learn_risk(trainer, bags, false if self.stand_in else [])

    def validate(self, volumes: list[Volume], progress: Progress) -> Score:
        self._require_both(volumes, "held-out")
        remarks = self.validate_detector(volumes, part(progress, 0, 0.8))
        progress(0.8, "Judging the held-out patients")
        bags = self.bags(volumes)
        scores, truth, patients = self.risks(bags), np.array([b.cancer for b in bags]), [b.patient_id for b in bags]
        self.risk_logistic.copy_(fit_logistic(scores, truth))
        if priors := sum(bag.earlier is not None for bag in bags):
            remarks.append(f"{priors} scans with a prior")
        estimate = by_patient(lambda rows: auc(truth[rows], scores[rows]), patients)
        measure = "stand-in AUC" if self.stand_in else "patient AUC"
        return Score(measure, estimate, f"{len({*patients})} patients", ", ".join(remarks))

    def validate_detector(self, volumes: list[Volume], progress: Progress) -> list[str]:
        """Fits the probabilities that `detect` gives, where the held-out patients allow. Gives remarks."""
        marked = [volume for volume in volumes if volume.fully_marked]
        if not any(volume.whole for volume in marked):
            return ["its detector is not calibrated"]
        return [f"its detector's CPM {super().validate(marked, progress).estimate.value:.3f}"]

    def risk(self, scan: ScanSource, prior: ScanSource | None = None, region: sitk.Image | None = None) -> Risk:
        """`region` is a mask that is searched in place of the lungs."""
        if prior is not None and not self.met_priors:
            cause = "learnt from no patient with two dated scans" if self.takes_prior else "reads only one scan"
            raise InputError(f"{self.name} {cause}, so it cannot use a prior. Leave the prior out.")
        ct, earlier = load_scan(scan), None
        volume, warnings = _searched(ct, region)
        if prior is not None:
            before = load_scan(prior)
            if check_patient(before, ct, allow_different=True):
                raise InputError("The two scans have different patient ids. Check that you chose the right ones.")
            days_between(before.info, ct.info, None)
            earlier_volume, more = _searched(before, None)
            earlier = partial(_in_prior, _aligned(earlier_volume, volume), earlier_volume.block)
            warnings = *warnings, *(f"Prior scan: {each}" for each in more)
        bag = Bag(self.detections(volume), scan=lambda: volume.block, earlier=earlier)
        if self.stand_in:  # as it learnt
            bag = Bag([in_cube(spot) for spot in bag.spots])
        slope, intercept = self.risk_logistic.tolist()
        return Risk(float(expit(slope * self.risks([bag])[0] + intercept)), bool(self.stand_in), warnings)

    def detections(self, volume: SearchVolume) -> list[Spot]:
        """Best first."""
        spots = spots_of(volume.block, self.first.find(volume))
        return sorted(self.judge(spots) if spots else [], key=lambda spot: -spot.score)[:_MOST_SPOTS]

    def bags(self, volumes: list[Volume]) -> list[Bag]:
        if self.stand_in:
            return _stand_in_bags(volumes)
        return [self._bag(volume, volumes) for volume in _with_outcomes(volumes)]

    def _bag(self, volume: Volume, volumes: list[Volume]) -> Bag:
        searched, earlier = volume.searched(), None
        before = [v for v in volumes if v.whole and v.patient_id == volume.patient_id and "" < v.date < volume.date]
        if before and self.takes_prior:
            with suppress(InputError):  # a pair that cannot be aligned is one scan; the score counts the pairs
                prior = max(before, key=lambda each: each.date)
                earlier = partial(_in_prior, _aligned(prior.searched(), searched), prior)
        spots = [replace(spot, source=volume) for spot in self.detections(searched)]
        return Bag(spots, bool(volume.cancer), volume.patient_id, scan=volume.block, earlier=earlier)

    def _require_both(self, volumes: list[Volume], which: str) -> None:
        outcomes = [each.cancer for each in (_stand_in_bags(volumes) if self.stand_in else _with_outcomes(volumes))]
        if len({*outcomes}) < 2:
            label = "a nodule rated above 3" if self.stand_in else "cancer"
            raise InputError(
                f"Of {len(outcomes)} {which} cases with a known outcome, {outcomes.count(True)} have {label}. "
                "Both outcomes are needed: give more whole scans in the table's cancer column."
            )


def _with_outcomes(volumes: list[Volume]) -> list[Volume]:
    return [volume for volume in volumes if volume.whole and volume.cancer is not None]


def _stand_in_bags(volumes: list[Volume]) -> list[Bag]:
    patients, bags = defaultdict[str, list[Outlined]](list), []
    for nodule in outlined(volumes):
        if "malignancy" in nodule.ratings:
            patients[nodule.patient_id].append(nodule)
    for patient, nodules in patients.items():
        if (highest := max(nodule.ratings["malignancy"] for nodule in nodules)) != 3:
            spots = [Spot(nodule.source, nodule.center, nodule.diameter) for nodule in nodules]
            cubes = [in_cube(spot) if getattr(spot.source, "whole", False) else spot for spot in spots]
            bags.append(Bag(cubes, highest > 3, patient, detected=False))
    return bags


def _searched(scan: Scan, region: sitk.Image | None) -> tuple[SearchVolume, tuple[str, ...]]:
    if region is not None:
        return search_volume(scan, region), scan.warnings
    lungs = find_lungs(scan)
    return search_volume(scan, lungs.search), (*scan.warnings, *lungs.warnings)


def _aligned(prior: SearchVolume, current: SearchVolume) -> Alignment:
    def lungs(volume: SearchVolume) -> sitk.Image:
        return replace(volume.cells, voxels=volume.region.astype(np.uint8)).image()

    alignment = register(prior.block.image(), lungs(prior), current.block.image(), lungs(current))
    if alignment.agreement < POOR_MATCH:  # no reader checks these pairs, so a poor match is refused
        raise InputError(
            f"After aligning, only {alignment.agreement:.0%} of the lungs look alike on both dates. "
            "Check that you chose the right scans, or leave the prior out."
        )
    return alignment


def _in_prior(alignment: Alignment, prior: Volume | Block, spot: Spot) -> Spot:
    there = replace(spot, source=prior)
    return replace(there, center=there.block.index(alignment.to_prior(spot.block.lps(spot.center))))
