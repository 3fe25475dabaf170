"""[48] Golan et al.: one CNN, told where it looks, slid over the scan to fill a voting grid."""

from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn

from nodulecad.candidates.volume import SearchVolume
from nodulecad.methods.parts.finder import peaks
from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.layers import conv, convs, dense
from nodulecad.methods.parts.looks import Box, scaled
from nodulecad.methods.parts.sliding import SlidingWindow
from nodulecad.methods.tasks.detection import Detector
from nodulecad.methods.trainer import Trainer

_WINDOW = (10, 20, 20)  # five slices of 2 mm; in a thinner one, an upright vessel looks like a nodule
_LEAST_VOTE = -3


class PlacedJudge(Judge):
    """The first fully connected layer also gets the window's place in the lungs."""

    def forward(self, hu: Tensor, place: Tensor) -> Tensor:
        features, head = self.net.children()
        return head(torch.cat([features(scaled(hu)).flatten(1), place], 1)).float()


class VotingGrid(SlidingWindow):
    """Each place gets the mean of the windows around it. Its peaks must pass two thresholds."""

    def propose(self, volume: SearchVolume, floor: float) -> np.ndarray:
        scores = self.scores(volume)
        own = scores.voxels.clip(_LEAST_VOTE)
        votes = ndimage.gaussian_filter(own, 0.4)
        return peaks(replace(scores, voxels=np.where(own > _LEAST_VOTE, votes, -np.inf).astype(np.float32)), floor)


class Voting(Detector):
    """Voting grid of a CNN with position inputs, and no second stage"""

    name = "voting-grid"
    reference = 48
    published = "sensitivity 0.712 at 10 false marks a scan"
    differs = (
        "Three position inputs, not seven: spacing and orientation are constant on our grid, and a crop's place is "
        "unknown. Marks are the grid's peaks, as the paper's grouping needs the true count of nodules."
    )
    first: VotingGrid

    def build(self) -> None:
        a, b, c = self.sized((96, 256, 384), (16, 32, 32))
        halving = self.sized(nn.MaxPool3d((1, 2, 2)), nn.Identity())
        first = conv(1, a, (3, 9, 9), padding=(0, 2, 2), stride=self.sized(1, (1, 2, 2))), halving
        second = conv(a, b, (2, 4, 4), padding=(0, 2, 2)), nn.MaxPool3d(2)
        rest = convs(b, c, c, b, kernel=(1, 3, 3)), nn.MaxPool3d((1, 2, 2))
        features = nn.Sequential(nn.AvgPool3d((2, 1, 1)), *first, *second, *rest)
        net = nn.Sequential(features, dense(*self.sized((4096, 4096), (128, 128)), 1, dropout=0.2))
        self.first = VotingGrid(PlacedJudge(Box(_WINDOW), net), _WINDOW, stride=(4, 4, 4))

    def learn(self, trainer: Trainer) -> None:
        anywhere = trainer.cases.anywhere(50_000, trainer.rng)
        self.first.judge.learn(trainer, trainer.cases.nodules, anywhere, jitter=1.4)
        self.first.settle(trainer)
