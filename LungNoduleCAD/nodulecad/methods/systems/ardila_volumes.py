"""[85] Ardila et al.: a full-volume model, a detector of regions, and a risk model of both and of the prior scan."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nodulecad.methods.parts.anchors import AnchorSweep, anchor_grid, per_anchor
from nodulecad.methods.parts.bags import Bag, BagJudge, by_bag, noisy_or, perceptron, spots_in
from nodulecad.methods.parts.batches import patches
from nodulecad.methods.parts.features import MeanPool
from nodulecad.methods.parts.layers import conv, convs, device_of, inception, predictor, residuals
from nodulecad.methods.parts.looks import UPRIGHT, Box, level_turn, scaled
from nodulecad.methods.parts.spots import Spot
from nodulecad.methods.tasks.patient import PatientRisk
from nodulecad.methods.trainer import Trainer

_ANCHORS = 5, 10, 20
_REGIONS = 2
_TILE_MM = 44

type Rng = np.random.Generator | None


def inception_3d(widths: Sequence[int]) -> nn.Sequential:
    """A strided convolution, then an Inception module to each further width. All but the last follow a pooling."""
    *pooled, last = (inception(*pair, dims=3) for pair in pairwise(widths))
    return nn.Sequential(conv(1, widths[0], stride=2), *(nn.Sequential(nn.MaxPool3d(2), m) for m in pooled), last)


class FullVolume(BagJudge):
    """Sees all of the lungs in `side` voxels. Where cubes stand for the scan, it sees eight of them side by side."""

    def __init__(self, widths: Sequence[int], side: int) -> None:
        super().__init__()
        self.side, self.net, self.head = side, inception_3d(widths), nn.Linear(widths[-1], 1)

    def features(self, bags: list[Bag], rng: Rng) -> Tensor:
        hu = torch.stack([self._lungs(bag.scan().voxels, rng) if bag.scan else self._cubes(bag, rng) for bag in bags])
        return self.net(scaled(hu[:, None].to(device_of(self)))).amax((2, 3, 4)).float()

    def forward(self, bags: list[Bag], rng: Rng) -> Tensor:
        return self.head(self.features(bags, rng))[:, 0].float()

    def loss(self, logits: Tensor, truth: Tensor) -> Tensor:
        """Focal."""
        wrong = logits * (1 - 2 * truth)
        return (wrong.sigmoid() ** 2 * F.softplus(wrong)).mean()

    def _lungs(self, voxels: np.ndarray, rng: Rng) -> Tensor:
        shares = (np.arange(self.side) + (rng.random() if rng else 0.5)) / self.side
        hu = torch.from_numpy(voxels[np.ix_(*((n * shares).astype(int) for n in voxels.shape))])
        return hu.flip(2) if rng and rng.random() < 0.5 else hu

    def _cubes(self, bag: Bag, rng: Rng) -> Tensor:
        side = self.side // 4
        tiles, look = torch.full((8, side, side, side), -1000.0), Box(side, _TILE_MM / side)
        for tile, spot in zip(rng.permutation(8).tolist() if rng else range(8), bag.spots, strict=False):
            tiles[tile] = look(spot, level_turn(rng) if rng else UPRIGHT)[0]
        return tiles.unflatten(0, (2, 2, 2)).permute(0, 3, 1, 4, 2, 5).reshape([2 * side] * 3)


class Retina(AnchorSweep):
    """RetinaNet without its pyramid: one map, a subnet for scores and one for boxes, and focal loss."""

    def __init__(self, window: int, width: int, units: int, depth: int) -> None:
        super().__init__(window, anchor_grid((window,) * 3, 4, _ANCHORS), focal=True)
        self.body = nn.Sequential(conv(1, width // 2, stride=2), nn.MaxPool3d(2), residuals(width // 2, width, units))
        self.scores = nn.Sequential(convs(*[width] * (depth + 1)), predictor(width, len(_ANCHORS)))
        self.boxes = nn.Sequential(convs(*[width] * (depth + 1)), nn.Conv3d(width, 4 * len(_ANCHORS), 1))

    def predict(self, x: Tensor, place: Tensor) -> Tensor:
        x = self.body(x)
        both = torch.cat([self.scores(x)[:, :, None], self.boxes(x).unflatten(1, (-1, 4)) / 10], 2)
        return per_anchor(both.flatten(1, 2))


class Regions(BagJudge):
    """Judges a region by its features, their change since the prior scan, and the full volume's. Any may be cancer."""

    def __init__(self, widths: Sequence[int], look: Box, context: Callable[[list[Bag], Rng], Tensor]) -> None:
        super().__init__()
        self.net, self.look, self.context = inception_3d(widths).append(MeanPool()), look, context
        self.head = perceptron(3 * widths[-1] + 1)

    def choose(self, spots: list[Spot], rng: Rng) -> list[Spot]:
        return spots[:_REGIONS]

    def forward(self, bags: list[Bag], rng: Rng) -> Tensor:
        spots, owners = spots_in(bags), [number for number, bag in enumerate(bags) for _ in bag.spots]
        # Some priors are withheld in training, so that a patient without one is no surprise.
        earlier = [None if rng and rng.random() < 0.25 else bag.earlier for bag in bags]
        priors = {row: find(spots[row]) for row, owner in enumerate(owners) if (find := earlier[owner])}
        features = self.net(patches(self.look, [*spots, *priors.values()], device_of(self), rng)).float()
        now, change = features[: len(spots)], features.new_zeros(len(spots), features.shape[1] + 1)
        if priors:
            change[list(priors)] = F.pad(now[list(priors)] - features[len(spots) :], (0, 1), value=1)
        with torch.no_grad():
            whole = F.dropout(self.context(bags, rng), 0.5, self.training)[owners]
        return noisy_or(by_bag(self.head(torch.cat([now, change, whole], 1)), bags))


class VolumeAndRegions(PatientRisk):
    """Full-volume and region models, with the prior scan where there is one"""

    name = "full-volume"
    reference = 85
    published = "AUC 0.944"
    differs = (
        "The Inception nets are shallower and start from scratch, and lungs are found without Mask R-CNN. "
        "With the stand-in there is no prior, and the full volume is the patient's cubes side by side."
    )
    takes_prior = True
    first: Retina

    def build(self) -> None:
        widths = self.sized((64, 192, 480, 832), (16, 32, 48))
        self.whole = FullVolume(widths, self.sized(192, 64))
        self.first = Retina(*self.sized((96, 128, 8, 4), (40, 24, 2, 1)))
        self.second = Regions(widths, self.sized(Box(64), Box(24, 1.5)), self.whole.features)

    def learn_to_detect(self, trainer: Trainer) -> list[Spot]:
        self.first.learn(trainer)
        return self.first.settle(trainer, a_scan=50)

    def learn_risk(self, trainer: Trainer, bags: list[Bag], false: list[Spot]) -> None:
        self.whole.learn(trainer, bags, false, share=0.5)
        self.second.learn(trainer, bags, false)
