"""[68] Ali et al.: an agent that is rewarded for saying whether a slab of ten slices holds a nodule."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.layers import conv, dense
from nodulecad.methods.parts.looks import Box
from nodulecad.methods.tasks.slabs import SlabMethod
from nodulecad.methods.trainer import Trainer

_EXPLORING = 0.3


class Values(nn.Module):
    """From the worth of "no nodule" and of "nodule": how much better the second is, then both."""

    def forward(self, values: Tensor) -> Tensor:
        return torch.cat([values[:, 1:] - values[:, :1], values], 1)


def q_learning(out: Tensor, truth: Tensor) -> Tensor:
    """The agent acts, greedily or at random, and learns only the reward of the action that it took."""
    chance = torch.rand(2, len(out), device=out.device)
    action = torch.where(chance[0] < _EXPLORING, chance[1] < 0.5, out[:, 0] > 0)
    reward = torch.where(action == truth[:, 0].bool(), 1.0, -1.0)
    return F.mse_loss(torch.where(action, out[:, 2], out[:, 1]), reward)


class SlabAgent(SlabMethod):
    """Reinforcement learning on slabs of ten slices"""

    name = "slab-agent"
    reference = 68
    published = "accuracy 0.644"
    differs = (
        "One step of Q-learning a slab. At the reduced size a slab is 40 mm wide, as most of our nodules are in crops."
    )

    def build(self) -> None:
        side, widths = self.sized((360, (1, 16, 32, 64, 128, 128)), (40, (1, 12, 24, 48)))
        layers = [(conv(a, b), nn.MaxPool3d(2, ceil_mode=True)) for a, b in pairwise(widths)]
        pooled = [*(layer for pair in layers for layer in pair), conv(widths[-1], widths[-1]), nn.AdaptiveMaxPool3d(1)]
        net = nn.Sequential(*pooled, dense(64, 2, dropout=0.1), Values())
        self.use(Judge(Box((10, side, side)), net, q_learning), side)

    def learn(self, trainer: Trainer) -> None:
        self.agent.learn(trainer, *self.slabs(trainer.cases, trainer.rng, 20), jitter=0, rate=2e-3)
