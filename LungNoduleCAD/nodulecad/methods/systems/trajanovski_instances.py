"""[40] Trajanovski et al.: a cascade of SVMs finds nodules, and a multi-instance ResNet judges the ten largest."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
import SimpleITK as sitk
import torch
from torch import Tensor, nn

from nodulecad.candidates.volume import SearchVolume
from nodulecad.ct.resample import Block
from nodulecad.methods.parts.bags import Bag, BagJudge, by_bag, spots_in
from nodulecad.methods.parts.batches import patches
from nodulecad.methods.parts.features import MeanPool
from nodulecad.methods.parts.finder import MOST_PROPOSALS, Finder, peaks
from nodulecad.methods.parts.fitted import LinearSvm
from nodulecad.methods.parts.layers import conv, device_of, residuals
from nodulecad.methods.parts.looks import Planes
from nodulecad.methods.parts.rays import Surfaces, profiles
from nodulecad.methods.parts.spots import Spot
from nodulecad.methods.tasks.patient import PatientRisk
from nodulecad.methods.trainer import Trainer

_THRESHOLDS_HU = -700, -400
_METADATA = 6  # size, sphericity, confidence and place
_LARGEST = 10


class Seeds(Finder):
    """The ridges of the distance maps at several thresholds, scored by how like a sphere their surface is."""

    def propose(self, volume: SearchVolume, floor: float) -> np.ndarray:
        voxels, marks = volume.block.voxels, []
        searched = volume.region.repeat(2, 0).repeat(2, 1).repeat(2, 2)
        for threshold in _THRESHOLDS_HU:
            dark = sitk.GetImageFromArray((voxels < threshold).astype(np.uint8))
            depth = sitk.GetArrayFromImage(sitk.SignedMaurerDistanceMap(dark, squaredDistance=False))
            ridges = peaks(Block(depth * (searched & (depth < 16)), np.zeros(3), np.ones(3)), 1.5)
            marks.append(ridges[np.argsort(-ridges[:, 4])[:MOST_PROPOSALS], :3])
        centers = np.concatenate(marks)
        surfaces = Surfaces(profiles(voxels, centers))
        return np.column_stack([centers, surfaces.diameters().clip(3, 30), surfaces.sphericity()])


def surfaces_of(spots: Sequence[Spot]) -> Surfaces:
    groups = (list(group) for _, group in groupby(spots, lambda spot: id(spot.source)))
    return Surfaces(np.concatenate([profiles(g[0].block.voxels, np.array([s.center for s in g])) for g in groups]))


def features_of(spots: Sequence[Spot], places: Sequence[np.ndarray]) -> np.ndarray:
    """35 features, and the squares of all but the place, which let a linear SVM prefer a middle value."""
    features = surfaces_of(spots).features()
    return np.column_stack([features, places, features**2])


class MultiInstance(BagJudge):
    """A ResNet on three planes of each nodule, joined by its metadata. The patient's risk is the highest."""

    def __init__(self, widths: Sequence[int], units: int) -> None:
        super().__init__()
        self.look = Planes(3, 28, 28)
        self.resnet = nn.Sequential(conv(3, widths[0], dims=2))
        for inputs, outputs in pairwise(widths):
            self.resnet.extend([nn.MaxPool2d(2), residuals(inputs, outputs, units, dims=2)])
        self.resnet.append(MeanPool())
        self.head = nn.Sequential(nn.Linear(widths[-1] + _METADATA, 32), nn.ReLU(), nn.Linear(32, 1))

    def choose(self, spots: list[Spot], rng: np.random.Generator | None) -> list[Spot]:
        accepted = [spot for spot in spots if spot.score > 0] or spots[:1]
        return sorted(accepted, key=lambda spot: -spot.diameter)[:_LARGEST]

    def forward(self, bags: list[Bag], rng: np.random.Generator | None) -> Tensor:
        spots = spots_in(bags)
        features = self.resnet(patches(self.look, spots, device_of(self), rng, jitter=1.2)).float()
        metadata = features.new_tensor([[*spot.facts, *spot.place] for spot in spots])
        return by_bag(self.head(torch.cat([features, metadata], 1)), bags).amax(1)


class SvmThenResnet(PatientRisk):
    """SVM cascade, then a multi-instance ResNet on the ten largest nodules"""

    name = "multi-instance"
    reference = 40
    published = "AUC 0.82 to 0.88"
    differs = (
        "The review does not list the 35 features, so they are our own. Distance maps are 3D, and the SVMs linear."
    )
    cut: Tensor  # the first SVM's score below which a candidate goes no further

    def build(self) -> None:
        self.first, self.coarse, self.fine = Seeds(), LinearSvm(), LinearSvm()
        self.register_buffer("cut", torch.tensor(0.0))
        self.second = MultiInstance(*self.sized(((32, 64, 128, 256), 3), ((16, 32, 48), 1)))

    def learn_to_detect(self, trainer: Trainer) -> list[Spot]:
        rng, cases = trainer.rng, trainer.cases
        false = self.first.settle(trainer, a_scan=1000) + cases.anywhere(20, rng)
        spots = [nodule.moved(rng.normal(0, 0.4, 3)) for nodule in cases.nodules for _ in range(3)] + false
        truth = np.arange(len(spots)) < len(spots) - len(false)
        features = features_of(spots, [cases.alike(spot, rng)[1] for spot in spots])
        scores = self.coarse.fit(features, truth)
        # The second must have some of the first's mistakes, or near misses, to learn from.
        self.cut.fill_(float(min(np.quantile(scores[truth], 0.03), np.sort(scores[~truth])[-10:][0])))
        kept = scores >= self.cut.item()
        self.fine.fit(features[kept], truth[kept])
        return sorted(self.judge(false), key=lambda spot: -spot.score)[: max(20, len(false) // 30)]

    def judge(self, spots: list[Spot]) -> list[Spot]:
        features, surfaces = features_of(spots, [spot.place for spot in spots]), surfaces_of(spots)
        short = self.coarse(features) - self.cut.item()
        scores = np.where(short >= 0, self.fine(features).clip(-3), short - 3)
        measured = zip(
            spots, scores.tolist(), surfaces.diameters().tolist(), surfaces.sphericity().tolist(), strict=True
        )
        return [
            replace(spot, score=score, diameter=max(3, mm), facts=(2 * np.log(mm / 8), roundness, np.tanh(score)))
            for spot, score, mm, roundness in measured
        ]

    def learn_risk(self, trainer: Trainer, bags: list[Bag], false: list[Spot]) -> None:
        super().learn_risk(trainer, self._with_metadata(bags), false)

    def risks(self, bags: Sequence[Bag]) -> np.ndarray:
        return super().risks(self._with_metadata(bags))

    def _with_metadata(self, bags: Sequence[Bag]) -> list[Bag]:
        return [bag if bag.detected else replace(bag, spots=self.judge(bag.spots)) for bag in bags]
