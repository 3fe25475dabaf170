"""[41] Xie et al., Fuse-TSD: texture, shape and deep features, each with boosted small nets, fused by accuracy."""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nodulecad.methods.parts.descriptors import HARMONICS, TEXTURES, fourier, texture
from nodulecad.methods.parts.features import WithFeatures
from nodulecad.methods.parts.judge import Judge, fused
from nodulecad.methods.parts.layers import conv, dense, device_of
from nodulecad.methods.parts.looks import UPRIGHT, Box
from nodulecad.methods.parts.outlined import CutOut, Outlined
from nodulecad.methods.tasks.rating import NetRating, labels
from nodulecad.methods.trainer import Trainer

_DEEP, _WEAK_NETS = 64, 10
_FINE, _FINE_MM = (1, 64, 64), 0.7
_ROWS_A_PATCH = 16  # a row of features costs next to nothing


class BoostedNets(nn.Module):
    """AdaBoost, whose weak learners have one hidden layer of log(features) units."""

    standard: Tensor  # each feature's mean and spread
    says: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        hidden = round(math.log(features))
        self.nets = nn.ModuleList(
            nn.Sequential(nn.Linear(features, hidden), nn.Tanh(), nn.Linear(hidden, 1)) for _ in range(_WEAK_NETS)
        )
        self.register_buffer("standard", torch.ones(2, features))
        self.register_buffer("says", torch.zeros(_WEAK_NETS))

    def learn(self, trainer: Trainer, features: np.ndarray, truth: np.ndarray) -> None:
        self.standard.copy_(torch.tensor(np.array([features.mean(0), features.std(0) + 1e-3])))
        x, weights = self._standardised(features), np.full(len(truth), 1 / len(truth))
        for number, net in enumerate(self.nets):
            _learn_weighted(trainer, net, x, torch.tensor(truth, dtype=torch.float32, device=x.device), weights)
            right = _opinion(net, x) * np.where(truth, 1, -1)
            error = np.clip(weights @ (1 - right) / 2, 0.01, 0.99)
            self.says[number] = say = math.log((1 - error) / error) / 2
            weights = weights * np.exp(-say * right)
            weights /= weights.sum()

    def forward(self, features: np.ndarray) -> np.ndarray:
        """Logits."""
        x = self._standardised(features)
        return 2 * self.says.cpu().numpy() @ [_opinion(net, x) for net in self.nets]

    def _standardised(self, features: np.ndarray) -> Tensor:
        return (torch.tensor(features, dtype=torch.float32, device=device_of(self)) - self.standard[0]) / self.standard[
            1
        ]


def _learn_weighted(trainer: Trainer, net: nn.Module, x: Tensor, truth: Tensor, weights: np.ndarray) -> None:
    def loss(batch: int, rng: np.random.Generator) -> Tensor:
        rows = torch.from_numpy(rng.choice(len(x), _ROWS_A_PATCH * batch, p=weights)).to(x.device)
        return F.binary_cross_entropy_with_logits(net(x[rows])[:, 0].float(), truth[rows])

    trainer.fit(net, loss, rate=0.1, share=0.06)


@torch.no_grad()
def _opinion(net: nn.Module, x: Tensor) -> np.ndarray:
    """From -1, benign, to 1."""
    return (net(x)[:, 0] / 2).tanh().cpu().numpy()


class FuseTsd(NetRating):
    """Fuse-TSD: texture, shape and deep features, each with AdaBoosted nets"""

    name = "fuse-tsd"
    reference = 41
    published = "AUC 0.967"
    differs = "The outline is the readers' consensus, not their intersection. Three slices of a nodule are used."
    accuracies: Tensor

    def build(self) -> None:
        widths = self.sized((1, 32, 32, 64), (1, 16, 16, 32))
        layers = (nn.Sequential(conv(*pair, 5, dims=2), nn.AvgPool2d(3, 2, 1)) for pair in pairwise(widths))
        dcnn = nn.Sequential(*layers, dense(_DEEP), nn.ReLU())
        self.judge = Judge(CutOut(32, 45), WithFeatures(dcnn, _DEEP, dropout=0.5))
        self.ensembles = nn.ModuleList(map(BoostedNets, (TEXTURES, HARMONICS, _DEEP)))
        self.register_buffer("accuracies", torch.ones(3))

    def instances(self, nodule: Outlined) -> list[Outlined]:
        return nodule.slices()

    def features(self, slices: list[Outlined]) -> list[np.ndarray]:
        masks = [each.mask(UPRIGHT * _FINE_MM, _FINE)[0, 0].numpy() for each in slices]
        hu = (Box(_FINE, _FINE_MM)(each)[0, 0].numpy() for each in slices)
        textures = [texture(pixels, mask > 0.5) for pixels, mask in zip(hu, masks, strict=True)]
        shapes = [fourier(mask, _FINE_MM) for mask in masks]
        return [np.array(textures), np.array(shapes), self.judge.outputs(slices)[:, 1:]]

    def learn(self, trainer: Trainer) -> None:
        slices = self.examples(trainer)
        # A tenth of the patients weigh the three ensembles, and nothing learns from them.
        held = np.unique([each.patient_id for each in slices], return_inverse=True)[1] % 10 == 9
        self.teach(trainer, [each for each, out in zip(slices, held, strict=True) if not out])
        truth = labels(slices)
        for number, (ensemble, features) in enumerate(zip(self.ensembles, self.features(slices), strict=True)):
            assert isinstance(ensemble, BoostedNets)
            ensemble.learn(trainer, features[~held], truth[~held])
            right = (ensemble(features) > 0) == truth
            self.accuracies[number] = float((right[held].sum() + 1) / (held.sum() + 2))

    def scores(self, instances: list[Outlined]) -> np.ndarray:
        opinions = [ensemble(each) for ensemble, each in zip(self.ensembles, self.features(instances), strict=True)]
        return fused(opinions, self.accuracies.tolist())
