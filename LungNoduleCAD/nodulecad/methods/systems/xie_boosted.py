"""[42] Xie et al.: three Faster R-CNNs, each with two proposal nets, then three boosted 2D CNNs."""

import numpy as np
from torch import nn

from nodulecad.candidates.volume import SearchVolume
from nodulecad.methods.parts.backbone import RESNET, VGG, Features
from nodulecad.methods.parts.faster_rcnn import FasterRcnn
from nodulecad.methods.parts.finder import Finder
from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.layers import dense
from nodulecad.methods.parts.looks import PLANES, Planes, level_turn
from nodulecad.methods.parts.spots import Spot, scored
from nodulecad.methods.tasks.detection import Detector
from nodulecad.methods.trainer import Trainer

_ANCHORS_MM = (4, 6, 9, 12, 17, 25, 40)


class ThreeLevels(Finder):
    """Merges the nets for a nodule's bottom, middle and top slices."""

    def __init__(self, nets: list[FasterRcnn]) -> None:
        super().__init__()
        self.nets = nn.ModuleList(nets)

    def propose(self, volume: SearchVolume, floor: float) -> np.ndarray:
        found = []
        for net in self.nets.children():
            assert isinstance(net, FasterRcnn)
            found.append(marks := net.propose(volume, floor))
            marks[:, 0] -= net.level * marks[:, 3] / 4
        return np.concatenate(found)


class BoostedCnns(Detector):
    """Faster R-CNN with two proposal nets, then boosted CNNs on nine planes"""

    name = "two-rpn-boosted"
    reference = 42
    published = "CPM 0.790"
    differs = (
        "ResNet-18 stands for AlexNet, and at the reduced size for VGG-16. The vote is a mean of logits. "
        "The three slice nets share one net's steps, as do the three CNNs."
    )

    def build(self) -> None:
        backbone, side, width = self.sized((VGG, 128, 512), (RESNET, 40, 32))
        self.levels = [FasterRcnn(backbone, side, width, _ANCHORS_MM, True, level) for level in (-1, 0, 1)]
        self.first = ThreeLevels(self.levels)
        self.features = [Features(RESNET, self.sized(32, 8)) for _ in range(3)]
        self.cnns = [Judge(Planes(1, self.sized(70, 48), 35), nn.Sequential(f, dense(1))) for f in self.features]
        self.parts = nn.ModuleList(self.cnns)

    def learn(self, trainer: Trainer) -> None:
        for net in self.levels:
            net.learn(trainer, share=1 / 3)
        false, nodules = self.first.settle(trainer), trainer.cases.nodules
        missed: list[Spot] = []
        mistaken: list[Spot] = []
        for third, (features, cnn) in enumerate(zip(self.features, self.cnns, strict=True)):
            # Each learns from its own third, and from what those before it got wrong in theirs.
            positives, negatives = nodules[third::3] + missed or nodules, false[third::3] + mistaken
            features.fetch()
            cnn.learn(trainer, positives, negatives, turn=_any_plane, share=1 / 3)
            missed += [spot for spot, logit in zip(positives, cnn.logits(positives), strict=True) if logit < 0]
            mistaken += [spot for spot, logit in zip(negatives, cnn.logits(negatives), strict=True) if logit > 0]

    def judge(self, spots: list[Spot]) -> list[Spot]:
        return scored(spots, np.mean([cnn.logits(spots, PLANES) for cnn in self.cnns], axis=0))


def _any_plane(rng: np.random.Generator) -> np.ndarray:
    return level_turn(rng) @ PLANES[rng.integers(len(PLANES))]
