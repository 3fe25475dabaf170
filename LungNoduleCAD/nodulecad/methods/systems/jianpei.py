"""[82] JianPeiCAD, second in LUNA16: 2D and 3D U-Nets that segment candidates, then a residual net."""

from dataclasses import replace

import numpy as np
from scipy import ndimage
from torch import Tensor, nn
from torch.nn import functional as F

from nodulecad.candidates.volume import SearchVolume
from nodulecad.methods.parts.finder import Finder, blobs
from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.layers import conv, dense, mask_net, residuals, stages
from nodulecad.methods.parts.looks import PLANES, UPRIGHT, Box
from nodulecad.methods.parts.spots import Spot, scored
from nodulecad.methods.parts.sweep import MaskSweep, cube, slab
from nodulecad.methods.tasks.detection import Detector
from nodulecad.methods.trainer import Trainer
from nodulecad.training.augment import random_turn

_ZOOM = 1.5
_TEST_TURNS = (UPRIGHT, -UPRIGHT, PLANES[1], -PLANES[2])


class Segmenter(MaskSweep):
    """The same U-Net in 3D at 1 mm, or on single slices at 0.67 mm."""

    level = -1.0

    def __init__(self, dims: int, side: int, widths: tuple[int, ...], fine: bool) -> None:
        super().__init__(*(cube(side) if dims == 3 else slab(side, 1, 1)))
        self.dims, self.net = dims, mask_net(widths, dims, fine)

    def segment(self, x: Tensor) -> Tensor:
        if self.dims == 3:
            return self.net(x)[:, 0]
        fine = self.net(F.interpolate(x[:, 0], scale_factor=_ZOOM, mode="bilinear"))
        return F.interpolate(fine, x.shape[-2:], mode="bilinear")


def combined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """What only one mask finds is kept whole. Of what both find, their intersection is."""
    pieces, both = ndimage.label(first | second)[0], first & second
    return both | ((pieces > 0) & ~np.isin(pieces, np.unique(pieces[both])))


class TwoUNets(Finder):
    def __init__(self, volumetric: Segmenter, planar: Segmenter) -> None:
        super().__init__()
        self.volumetric, self.planar = volumetric, planar

    def propose(self, volume: SearchVolume, floor: float) -> np.ndarray:
        maps = []
        for net in self.volumetric, self.planar:
            scores = net.scores(volume)
            start = -scores.origin.astype(int)
            maps.append(scores.voxels[*map(slice, start, start + volume.block.voxels.shape)])
        mean = replace(scores, voxels=(maps[0].clip(-10) + maps[1].clip(-10)) / 2, origin=np.zeros(3))
        return blobs(mean, combined(maps[0] > Segmenter.level, maps[1] > Segmenter.level))


class JianPei(Detector):
    """LUNA16's second: 2D and 3D U-Nets, then a residual net with test-time augmentation"""

    name = "jianpei"
    reference = 82
    published = "CPM 0.950"
    differs = "The U-Nets learn balls, by Dice's loss with cross-entropy. The classifier's field is 32 mm for all."
    first: TwoUNets

    def build(self) -> None:
        options = self.sized((80, (32, 64, 128, 256), True), (32, (16, 32, 48), False))
        self.first = TwoUNets(Segmenter(3, *options), Segmenter(2, *options))
        w, depth = self.sized((32, 3), (16, 1))
        body = stages((w, w, 2 * w, 4 * w), lambda a, b: residuals(a, b, depth))
        net = nn.Sequential(conv(1, w, stride=2), body, dense(1))
        self.resnet = Judge(Box(*self.sized((40, 0.8), (24, 4 / 3))), net)

    def learn(self, trainer: Trainer) -> None:
        self.first.volumetric.learn(trainer)
        self.first.planar.learn(trainer)
        false = self.first.settle(trainer, a_scan=300)
        self.resnet.learn(trainer, trainer.cases.nodules, false, turn=lambda rng: random_turn(rng, tumble=0.5))

    def judge(self, spots: list[Spot]) -> list[Spot]:
        return scored(spots, self.resnet.logits(spots, _TEST_TURNS))
