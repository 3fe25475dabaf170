"""[66] Liao et al.: N-Net proposes nodules, and a leaky noisy-or joins the top five into the patient's risk."""

from copy import deepcopy
from functools import partial

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn

from nodulecad.methods.parts.anchors import AnchorSweep, anchor_grid, per_anchor
from nodulecad.methods.parts.bags import Bag, BagJudge, by_bag, noisy_or, perceptron, spots_in
from nodulecad.methods.parts.batches import patches
from nodulecad.methods.parts.layers import UNet, conv, convs, device_of, middle, predictor, residuals
from nodulecad.methods.parts.looks import Box
from nodulecad.methods.parts.spots import Spot
from nodulecad.methods.tasks.patient import PatientRisk
from nodulecad.methods.trainer import Trainer
from nodulecad.nets.patches import lattice

_CELL_MM, _HALF_A_CHEST_MM = 4, 150
_TOP = 5


class NNet(nn.Module):
    """A residual U-Net that ends at 4 mm, where each cell is also told its place in the lungs."""

    def __init__(self, stem: nn.Module, width: int, units: int, coarse_levels: int) -> None:
        super().__init__()
        block = partial(residuals, count=units)
        self.stem, self.width = stem, 2 * width
        coarse = UNet(nn.Sequential(nn.MaxPool3d(2), block(width, width)), [width] * coarse_levels, block)
        self.feedback = nn.Sequential(coarse, nn.ConvTranspose3d(width, width, 2, 2))
        self.combine = block(2 * width + 3, 2 * width)

    def forward(self, x: Tensor, place: Tensor) -> Tensor:
        fine = self.stem(x)
        cells = lattice(tuple(x.shape[2:]), _CELL_MM).to(x.device, non_blocking=True)
        where = (place[:, :, None] + cells.T / _HALF_A_CHEST_MM).unflatten(2, fine.shape[2:])
        return self.combine(torch.cat([fine, self.feedback(fine).to(fine.dtype), where.to(fine.dtype)], 1))


class Proposals(AnchorSweep):
    def __init__(self, net: NNet, window: int, sizes: tuple[int, int, int]) -> None:
        super().__init__(window, anchor_grid((window,) * 3, _CELL_MM, sizes))
        self.net, self.head = net, nn.Sequential(nn.Conv3d(net.width, 64, 1), nn.ReLU(), predictor(64, 15, every=5))

    def predict(self, x: Tensor, place: Tensor) -> Tensor:
        return per_anchor(self.head(self.net(x, place)))


class LeakyNoisyOr(BagJudge):
    """`leak` is the logit of a dummy nodule, which takes the blame for a cancer that was not found."""

    def __init__(self, net: NNet, side: int) -> None:
        super().__init__()
        self.net, self.look, self.leak = net, Box(side), nn.Parameter(torch.tensor(-3.0))
        self.perceptron = perceptron(net.width)

    def choose(self, spots: list[Spot], rng: np.random.Generator | None) -> list[Spot]:
        """The top five; in training, five drawn in proportion to their confidence."""
        if not rng or len(spots) <= _TOP:
            return spots[:_TOP]
        confidence = expit(np.array([spot.score for spot in spots], float)) + 1e-9
        return [spots[row] for row in rng.choice(len(spots), _TOP, replace=False, p=confidence / confidence.sum())]

    def forward(self, bags: list[Bag], rng: np.random.Generator | None) -> Tensor:
        spots = spots_in(bags)
        x = patches(self.look, spots, device_of(self), rng)
        features = middle(self.net(x, x.new_tensor(np.array([s.place for s in spots]))), (2, 2, 2)).amax((2, 3, 4))
        rows = by_bag(self.perceptron(features), bags)
        return noisy_or(torch.cat([rows, self.leak.expand(len(bags), 1)], 1))

    def of_nothing(self) -> float:
        return self.leak.item()


class NNetNoisyOr(PatientRisk):
    """N-Net's top five proposals, joined by a leaky noisy-or"""

    name = "noisy-or"
    reference = 66
    published = "AUC 0.87"
    differs = (
        "The classifier starts from a copy of the detector, and the two are not then trained in turn. "
        "Half the detector's patches hold a nodule, not 70%, and large nodules are drawn no more often."
    )
    first: Proposals
    second: LeakyNoisyOr

    def build(self) -> None:
        width, units, levels = self.sized((64, 3, 2), (24, 1, 1))
        if self.size == "paper":
            to_2_mm = nn.Sequential(convs(1, 24, 24), nn.MaxPool3d(2), residuals(24, 32, units))
        else:
            to_2_mm = conv(1, 16, stride=2)
        stem = nn.Sequential(to_2_mm, nn.MaxPool3d(2), residuals(self.sized(32, 16), width, units))
        net = NNet(stem, width, units, levels)
        self.first = Proposals(net, *self.sized((128, (10, 30, 60)), (40, (5, 10, 20))))
        self.second = LeakyNoisyOr(deepcopy(net), self.sized(96, 32))

    def learn_to_detect(self, trainer: Trainer) -> list[Spot]:
        self.first.learn(trainer)
        return self.first.settle(trainer, a_scan=50)

    def learn_risk(self, trainer: Trainer, bags: list[Bag], false: list[Spot]) -> None:
        self.second.net.load_state_dict(self.first.net.state_dict())
        self.second.learn(trainer, bags, false, rate=2e-3)
