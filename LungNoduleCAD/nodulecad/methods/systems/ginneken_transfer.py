"""[27] Van Ginneken et al.: an ImageNet net's features on three planes, and linear SVMs."""

import numpy as np
from scipy import ndimage
from torch import nn

from nodulecad.methods.parts.backbone import RESNET, Features
from nodulecad.methods.parts.fitted import LinearSvm
from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.looks import PLANES, Box, Planes
from nodulecad.methods.parts.spots import Spot, scored
from nodulecad.methods.tasks.detection import Reducer
from nodulecad.methods.trainer import Trainer


class OffTheShelf(Reducer):
    """Pretrained 2D features on three planes, with SVMs and late fusion"""

    name = "pretrained-svm"
    reference = 27
    published = "CPM 0.71"
    differs = "ResNet-18 stands for OverFeat, and LoG's response for the commercial system's score."

    def build(self) -> None:
        self.features = Features(RESNET, self.sized(32, 16))
        self.reader = Judge(Planes(1, self.sized(221, 64), self.sized(50, 32)), self.features)
        self.by_plane, self.fusion = [LinearSvm() for _ in range(3)], LinearSvm()
        self.parts = nn.ModuleList(self.by_plane)

    def learn(self, trainer: Trainer) -> None:
        self.features.fetch()
        # No net is trained, so the budget's patches bound the examples.
        most = max(20, trainer.budget.steps * trainer.budget.batch // 6)
        false = self.first.settle(trainer) + trainer.cases.anywhere(20, trainer.rng)
        nodules = [s.moved(trainer.rng.normal(0, 0.7, 3)) for s in trainer.cases.nodules for _ in range(3)]
        drawn = [[spots[row] for row in trainer.rng.permutation(len(spots))[:most]] for spots in (nodules, false)]
        spots = [trainer.cases.alike(spot, trainer.rng)[0] for each in drawn for spot in each]
        labels = np.arange(len(spots)) < len(drawn[0])
        planes = zip(self.by_plane, PLANES, strict=False)
        opinions = [svm.fit(self.reader.outputs(spots, plane), labels) for svm, plane in planes]
        self.fusion.fit(np.transpose([*opinions, _cad_scores(spots)]), labels)

    def judge(self, spots: list[Spot]) -> list[Spot]:
        opinions = [svm(self.reader.outputs(spots, plane)) for svm, plane in zip(self.by_plane, PLANES, strict=False)]
        return scored(spots, self.fusion(np.transpose([*opinions, _cad_scores(spots)])))


def _cad_scores(spots: list[Spot]) -> list[float]:
    """Measured afresh, so that it means the same whatever found the candidate."""
    cubes = (Box(9, max(1, spot.diameter / 5))(spot)[0].numpy().clip(-1000, 0) for spot in spots)
    return [-ndimage.gaussian_laplace(cube, 1.4)[4, 4, 4] for cube in cubes]
