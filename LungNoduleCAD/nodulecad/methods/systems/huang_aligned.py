"""[58] Huang et al.: candidates from curvature, judged in cubes aligned with their principal axes."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation
from scipy.special import softmax
from torch import Tensor, nn

from nodulecad.methods.parts.derivatives import ShapeFilter
from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.layers import conv, dense, stages
from nodulecad.methods.parts.looks import UPRIGHT, Box
from nodulecad.methods.parts.spots import Spot, scored
from nodulecad.methods.tasks.detection import Detector
from nodulecad.methods.trainer import Trainer
from nodulecad.nets.patches import lattice
from nodulecad.training.augment import random_mirror

# The ratio of a surface's principal curvatures on a nodule, a vessel and a junction: mean, spread and prior.
_RATIO, _SPREAD, _PRIOR = np.array([[0.75, 0, -0.7], [0.2, 0.2, 0.5], [0.05, 0.75, 0.2]], np.float32)
_AROUND = lattice(11).numpy()


class CurvatureModel(ShapeFilter):
    """Each bit of surface votes for its centre of curvature, with the chance that it belongs to a nodule."""

    def response(self, shape: tuple[int, ...], at: np.ndarray, gradient: np.ndarray, hessian: np.ndarray) -> np.ndarray:
        steep = (slope := np.linalg.norm(gradient, axis=1)) > 25
        at, inward, slope = at[steep], gradient[steep] / slope[steep, None], slope[steep]
        across = np.eye(3, dtype=np.float32) - inward[:, :, None] * inward[:, None]
        bend = -across @ hessian[steep] @ across / slope[:, None, None]
        mean = np.trace(bend, axis1=1, axis2=2) / 2
        half = np.sqrt((np.square(bend).sum((1, 2)) / 2 - mean**2).clip(0))
        convex = mean > 0.18
        ratio = ((mean - half) / (mean + half + 1e-6))[convex, None]
        chance = softmax(np.log(_PRIOR / _SPREAD) - ((ratio - _RATIO) / _SPREAD) ** 2 / 2, axis=1)[:, 0]
        centers = np.rint(at[convex] + inward[convex] / mean[convex, None]).astype(int).clip(0, np.subtract(shape, 1))
        votes = np.zeros(shape, np.float32)
        np.add.at(votes, tuple(centers.T), chance * np.sqrt(slope[convex]) * mean[convex].clip(max=0.5))
        return ndimage.gaussian_filter(votes, 0.8, truncate=2.5)


@dataclass(frozen=True)
class Aligned:
    """A box whose axes are the spot's principal ones, by PCA weighted with intensity."""

    box: Box

    def __call__(self, spot: Spot, turn: np.ndarray = UPRIGHT) -> Tensor:
        weights = Box(11)(spot).numpy().ravel().clip(-800, 0) + 801
        inside = np.linalg.norm(_AROUND, axis=1) <= 5.5
        axes = np.linalg.eigh(np.cov(_AROUND.T, aweights=weights * inside))[1]
        return self.box(spot, axes[:, ::-1] @ turn)


class AlignedCnn(Detector):
    """Curvature candidates, then a CNN on PCA-aligned cubes"""

    name = "pca-aligned"
    reference = 58
    published = "sensitivity 0.90 at 5 false marks a scan"
    differs = (
        "The Bayesian shape model is ours, on the ratio of curvatures. Ground-glass and pleural nodules are kept in."
    )

    def build(self) -> None:
        self.first = CurvatureModel()
        side = self.sized(32, 20)
        net = nn.Sequential(stages(self.sized((1, 32, 16, 16), (1, 16, 16, 16)), conv), dense(64, 64, 1, dropout=0.3))
        self.cnn = Judge(Aligned(Box(side, self.sized(30 / 32, 1.2))), net)

    def learn(self, trainer: Trainer) -> None:
        self.cnn.learn(trainer, trainer.cases.nodules, self.first.settle(trainer, a_scan=1000), turn=_perturbed)

    def judge(self, spots: list[Spot]) -> list[Spot]:
        """Dense evaluation: the mean over cubes at several points of the candidate."""
        points = 0.6 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
        return scored(spots, np.mean([self.cnn.logits([spot.moved(by) for spot in spots]) for by in points], axis=0))


def _perturbed(rng: np.random.Generator) -> np.ndarray:
    return Rotation.from_euler("xyz", rng.uniform(-18, 18, 3), degrees=True).as_matrix() @ random_mirror(rng)
