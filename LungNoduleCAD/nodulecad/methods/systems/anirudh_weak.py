"""[46] Anirudh et al.: learning from a point and a size, with candidates from a Hessian filter."""

from dataclasses import replace

import numpy as np
from scipy import ndimage
from skimage.segmentation import slic
from torch import nn

from nodulecad.methods.parts.derivatives import ShapeFilter
from nodulecad.methods.parts.judge import Judge, fused
from nodulecad.methods.parts.layers import conv, dense
from nodulecad.methods.parts.looks import Box
from nodulecad.methods.parts.spots import Spot, scored
from nodulecad.methods.tasks.detection import Detector
from nodulecad.methods.trainer import Trainer

_VOXELS_A_NODULE = 12


class HessianFilter(ShapeFilter):
    """Li's dot filter: large where density falls away alike in every direction."""

    def response(self, shape: tuple[int, ...], at: np.ndarray, gradient: np.ndarray, hessian: np.ndarray) -> np.ndarray:
        falls = (hessian.diagonal(axis1=1, axis2=2) < -2).all(1)
        steepest, _, gentlest = np.linalg.eigvalsh(hessian[falls]).T
        dots = np.zeros(shape, np.float32)
        dots[*at[falls].T] = gentlest.clip(max=0) ** 2 / -steepest
        return dots


def weak_label(nodule: Spot) -> np.ndarray:
    """The voxels taken for the nodule: superpixels as dense as its centre, within its largest cross-section."""
    reach, voxels = int(nodule.diameter / 2) + 3, nodule.block.voxels
    center = np.rint(nodule.center).astype(int).clip(0, np.subtract(voxels.shape, 1))
    low = (center - reach).clip(0)
    hu = voxels[*map(slice, low, center + reach + 1)].astype(float)
    means = np.empty_like(hu)
    for z, picture in enumerate(hu):
        labels = slic(picture, max(4, picture.size // 9), compactness=0.2, channel_axis=None, start_label=0)
        means[z] = ndimage.mean(picture, labels, np.arange(labels.max() + 1))[labels]
    means = ndimage.gaussian_filter(means, 0.5)
    alike = np.argwhere(means >= (means[*center - low] - 850) / 2) + low
    near = alike[np.linalg.norm(alike - nodule.center, axis=1) <= nodule.diameter / 2]
    return near if len(near) else center[None]


class WeakLabels(Detector):
    """Weak labels by SLIC, a Hessian filter, and CNNs for two contexts"""

    name = "weak-labels"
    reference = 46
    published = "sensitivity 0.80 at 10 false marks a scan"
    differs = "The point and size are the reference's. Half of the negatives are the filter's own false marks."

    def build(self) -> None:
        self.first = HessianFilter()
        self.small, self.large = (self._context(side) for side in self.sized((25, 41), (17, 29)))

    def _context(self, side: int) -> Judge:
        w = self.sized(32, 16)
        spatial = conv(1, w), nn.MaxPool3d((1, 2, 2)), conv(w, 2 * w), nn.MaxPool3d(2), conv(2 * w, 2 * w)
        net = nn.Sequential(*spatial, conv(2 * w, 2 * w, 1), conv(2 * w, w, 1), nn.Dropout(0.2), dense(1))
        return Judge(Box((7, side, side), self.sized((2, 0.7, 0.7), (2, 1, 1))), net)

    def learn(self, trainer: Trainer) -> None:
        positives = [
            replace(nodule, center=voxel)
            for nodule in trainer.cases.nodules
            for voxel in trainer.rng.choice(weak_label(nodule), _VOXELS_A_NODULE)
        ]
        false = self.first.settle(trainer, a_scan=1000)
        negatives = false + trainer.cases.anywhere(max(len(false), 100), trainer.rng, above_hu=-550)
        for context in self.small, self.large:
            context.learn(trainer, positives, negatives, jitter=0.3)

    def judge(self, spots: list[Spot]) -> list[Spot]:
        return scored(spots, fused([self.small.logits(spots), self.large.logits(spots)]))
