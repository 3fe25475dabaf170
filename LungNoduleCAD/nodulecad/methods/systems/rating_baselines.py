"""What the published raters, outliners and risk models are set against: size or a threshold alone, and ours."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk
from scipy.special import logit

from nodulecad.candidates import CandidateFinder
from nodulecad.candidates.volume import SearchVolume
from nodulecad.classify import Classifier
from nodulecad.ct.resample import Block
from nodulecad.describe import Describer
from nodulecad.describe.outline import View, view_nodule
from nodulecad.describe.ratings import Rater
from nodulecad.methods.base import Method
from nodulecad.methods.parts.bags import Bag
from nodulecad.methods.parts.layers import device_of
from nodulecad.methods.parts.looks import Box
from nodulecad.methods.parts.outlined import Outlined
from nodulecad.methods.parts.spots import Spot
from nodulecad.methods.systems.detection_baselines import Shipped
from nodulecad.methods.tasks.outline import Outliner, around
from nodulecad.methods.tasks.patient import PatientRisk
from nodulecad.methods.tasks.rating import Rating
from nodulecad.methods.trainer import Trainer
from nodulecad.nets.patches import lattice
from nodulecad.nets.weights import Models
from nodulecad.progress import Progress
from nodulecad.settings import DEFAULT_THRESHOLD

_SIDE = 32


class WithOutlineNet(Method):
    """Runs the shipped net that outlines and rates."""

    def view(self, spot: Spot) -> View:
        return view_nodule(
            Models(device_of(self)).net("outline"), spot.block, spot.candidate().center_lps, spot.diameter
        )

    def suspicions(self, spots: Sequence[Spot]) -> np.ndarray:
        """Logits."""
        rater = Rater(Models(device_of(self)).tensors("ratings"))
        return logit(np.clip([rater(self.view(spot)).suspicion for spot in spots], 1e-9, 1 - 1e-9))

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in Models(device_of(self)).net("outline").parameters())

    def describer(self, usual: Describer) -> Describer:
        return usual


class SizeAlone(Rating):
    """Baseline: the nodule's diameter"""

    name = "size-alone"

    def scores(self, instances: list[Outlined]) -> np.ndarray:
        return np.log([nodule.diameter for nodule in instances])


class ShippedSuspicion(WithOutlineNet, Rating):
    """Our suspicion as shipped, which draws its own outline"""

    name = "nodulecad-suspicion"

    def scores(self, instances: list[Outlined]) -> np.ndarray:
        return self.suspicions(instances)


class Threshold(Outliner):
    """Baseline: what is denser than halfway from lung to the nodule's core, within a ball"""

    name = "threshold-alone"

    def segment(self, spot: Spot) -> Block:
        radius = 0.6 * spot.diameter + 0.5
        mm = 2.5 * radius / _SIDE
        hu = Box(_SIDE, mm)(spot)[0].numpy()
        away = mm * lattice(_SIDE).norm(dim=1).view(hu.shape).numpy()
        level = (np.median(hu[away < radius / 2].clip(max=50)) + np.percentile(hu, 20)) / 2
        return around(spot, np.minimum((hu - level) / 100, 2 * (radius - away)), np.full(3, mm))


class ShippedOutline(WithOutlineNet, Outliner):
    """Our outline as shipped"""

    name = "nodulecad-outline"

    def outline(self, spot: Spot, grid: sitk.Image) -> sitk.Image:
        return self.view(spot).on(grid)


class OnShippedMarks(PatientRisk, Shipped):
    """Its bag is what `detect` lists by default, and it leaves `detect` as it is."""

    def learn_to_detect(self, trainer: Trainer) -> list[Spot]:
        return []

    def learn_risk(self, trainer: Trainer, bags: list[Bag], false: list[Spot]) -> None:
        """Nothing is learnt."""

    def validate_detector(self, volumes: object, progress: Progress) -> list[str]:
        return []

    def detections(self, volume: SearchVolume) -> list[Spot]:
        slope, intercept = Models(device_of(self)).tensors("calibration")["logistic"].tolist()
        return [
            spot for spot in super().detections(volume) if slope * spot.score + intercept >= logit(DEFAULT_THRESHOLD)
        ]

    def finder(self, usual: CandidateFinder, choice: object) -> CandidateFinder:
        return usual

    def classifier(self, usual: Classifier) -> Classifier:
        return usual


class LargestNodule(OnShippedMarks):
    """Baseline: the diameter of the patient's largest nodule"""

    name = "largest-nodule"

    def risks(self, bags: Sequence[Bag]) -> np.ndarray:
        return np.log([max((spot.diameter for spot in bag.spots), default=1) for bag in bags])

    def parameter_count(self) -> int:
        return 0 if self.stand_in else super().parameter_count()


class MostSuspicious(WithOutlineNet, OnShippedMarks):
    """Our suspicion as shipped, of the patient's most suspicious nodule"""

    name = "nodulecad-most-suspicious"

    def risks(self, bags: Sequence[Bag]) -> np.ndarray:
        return np.array([self.suspicions(bag.spots).max(initial=-10) for bag in bags])
