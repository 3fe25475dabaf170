"""Nets whose features go on to another classifier."""

import torch
from torch import Tensor, nn


class WithFeatures(nn.Module):
    """Gives a logit, and then the `width` features from which it came."""

    def __init__(self, body: nn.Module, width: int, dropout: float = 0) -> None:
        super().__init__()
        self.body, self.head = body, nn.Sequential(nn.Dropout(dropout), nn.Linear(width, 1))

    def forward(self, x: Tensor) -> Tensor:
        features = self.body(x).flatten(1)
        return torch.cat([self.head(features).float(), features.float()], 1)


class MeanPool(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.flatten(2).mean(2)
