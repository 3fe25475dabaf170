"""Layers that learn without labels: restricted Boltzmann machines and autoencoders."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nodulecad.methods.parts.batches import patches, some
from nodulecad.methods.parts.layers import device_of
from nodulecad.methods.parts.looks import Look
from nodulecad.methods.parts.spots import Spot
from nodulecad.methods.trainer import Trainer


class Layer(nn.Module):
    """Its units lie from -1 to 1. It takes its input less the mean, without which a wide layer saturates at once."""

    mean: Tensor

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))

    def loss(self, x: Tensor) -> Tensor:
        raise NotImplementedError


class Rbm(Layer):
    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__(inputs)
        self.up, self.visible_bias = nn.Linear(inputs, hidden), nn.Parameter(torch.zeros(inputs))

    def forward(self, x: Tensor) -> Tensor:
        return self.up(x - self.mean).tanh()

    def free_energy(self, x: Tensor) -> Tensor:
        field = self.up(x - self.mean).float()
        return -((x - self.mean) * self.visible_bias).sum(-1) - torch.logaddexp(field, -field).sum(-1)

    def loss(self, x: Tensor) -> Tensor:
        """Its gradient is that of one step of contrastive divergence, and its value the reconstruction's error."""
        with torch.no_grad():
            expected = self(x).float()
            hidden = (expected - 2 * torch.rand_like(expected) + 1).sign()
            dreamt = ((hidden @ self.up.weight).float() + self.visible_bias + (0.99 * self.mean).atanh()).tanh()
        torch.clear_autocast_cache()  # or the weights' copy made above, which has no gradient, is used below
        gap = (self.free_energy(x) - self.free_energy(dreamt)).mean() / x.shape[-1]
        return gap - gap.detach() + F.mse_loss(dreamt, x)


class Autoencoder(Layer):
    """Encodes through `widths`. `corruption` is the share of inputs hidden, `sparsity` how often a unit should fire."""

    def __init__(self, *widths: int, corruption: float = 0, sparsity: float = 0) -> None:
        super().__init__(widths[0])
        self.corruption, self.sparsity = corruption, sparsity
        self.encoder = nn.Sequential(*(nn.Sequential(nn.Linear(*pair), nn.Tanh()) for pair in pairwise(widths)))
        self.decoder = nn.Linear(widths[-1], widths[0])

    def forward(self, x: Tensor) -> Tensor:
        return self.encoder(x - self.mean)

    def loss(self, x: Tensor) -> Tensor:
        centred = x.float() - self.mean
        code = self.encoder(F.dropout(centred, self.corruption))
        error = F.mse_loss(self.decoder(code).float(), centred)
        if not self.sparsity:
            return error
        firing, wanted = (code.float().flatten(0, -2).mean(0) / 2 + 0.5).clamp(1e-4, 1 - 1e-4), self.sparsity
        divergence = wanted * (wanted / firing).log() + (1 - wanted) * ((1 - wanted) / (1 - firing)).log()
        return error + 0.1 * divergence.mean()


class Pixels(nn.Module):
    """A patch as a row of grey levels from -1 to 1."""

    def forward(self, x: Tensor) -> Tensor:
        return ((x + 1) / 1.4 - 1).clamp(-1, 1).flatten(1)


def stack(layer: Callable[[int, int], Layer], *widths: int) -> nn.Sequential:
    return nn.Sequential(Pixels(), *(layer(*pair) for pair in pairwise(widths)))


def pretrain(
    trainer: Trainer, net: nn.Sequential, look: Look, spots: Sequence[Spot], share: float = 1, rate: float = 1e-3
) -> None:
    """Greedily, from the bottom up: each `Layer` learns from what those below it give. They divide `share`."""
    layers = {depth: layer for depth, layer in enumerate(net) if isinstance(layer, Layer)}
    for depth, layer in layers.items():
        _pretrain_one(trainer, layer, nn.Sequential(*list(net)[:depth]), look, spots, share / len(layers), rate)


def _pretrain_one(
    trainer: Trainer, layer: Layer, below: nn.Module, look: Look, spots: Sequence[Spot], share: float, rate: float
) -> None:
    @torch.no_grad()
    def draw(batch: int, rng: np.random.Generator) -> Tensor:
        return below(patches(look, some(spots, batch, rng), device_of(layer), rng)).float()

    layer.mean.copy_(draw(8 * trainer.budget.batch, trainer.rng).flatten(0, -2).mean(0))
    trainer.fit(layer, lambda batch, rng: layer.loss(draw(batch, rng)), rate, share)
