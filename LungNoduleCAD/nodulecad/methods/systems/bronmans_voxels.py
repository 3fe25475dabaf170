"""[77] Bronmans et al.: four 3D convolutions and a fully connected layer say of each voxel whether it is nodule."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nodulecad.ct.resample import Block
from nodulecad.methods.parts.batches import some
from nodulecad.methods.parts.layers import conv, convs, device_of, running
from nodulecad.methods.parts.looks import UPRIGHT, level_turn, scaled
from nodulecad.methods.parts.spots import Spot
from nodulecad.methods.tasks.outline import Outliner, around, with_outlines
from nodulecad.methods.trainer import Trainer
from nodulecad.nets.patches import cut

_NODULE_WEIGHT = 1.5


def weighted_cross_entropy(logits: Tensor, truth: Tensor) -> Tensor:
    return (_NODULE_WEIGHT * truth * F.softplus(-logits) + (1 - truth) * F.softplus(logits)).mean()


class VoxelWise(Outliner):
    """Five-layer 3D CNN that labels each voxel of eight slices"""

    name = "voxel-wise"
    reference = 77
    published = "sensitivity 0.486, specificity 0.904"
    differs = (
        "It sees a box fitted to the nodule, not whole slices, and learns the readers' consensus, not their union. "
        "The fully connected layers are taken to act on each voxel."
    )

    def build(self) -> None:
        side, w, hidden = self.sized((60, 32, 2048), (32, 8, 16))
        self.shape = 8, side, side
        pooled = conv(1, w), nn.MaxPool3d((1, 2, 2)), conv(w, 2 * w), nn.MaxPool3d((1, 2, 2))
        restored = convs(2 * w, 4 * w, 2 * w), nn.Upsample(self.shape, mode="trilinear")
        self.net = nn.Sequential(
            *pooled, *restored, nn.Conv3d(2 * w, hidden, 1), nn.ReLU(True), nn.Conv3d(hidden, 1, 1)
        )

    def forward(self, hu: Tensor) -> Tensor:
        return self.net(F.layer_norm(scaled(hu), self.shape)).float()

    def _mm(self, diameter: float) -> np.ndarray:
        return (1.7 * diameter + 3) / np.array(self.shape)

    def learn(self, trainer: Trainer) -> None:
        nodules = with_outlines(trainer.cases.volumes)

        def loss(batch: int, rng: np.random.Generator) -> Tensor:
            pairs = []
            for nodule in some(nodules, batch, rng):  # as it will be met: centre and size are only rough
                seen = nodule.moved(rng.normal(0, 0.06 * nodule.diameter, 3))
                matrix = level_turn(rng) * self._mm(nodule.diameter * np.exp(rng.normal(0, 0.12)))
                pairs += [cut(seen.block.voxels, seen.center, matrix, self.shape), seen.mask(matrix, self.shape)]
            both = torch.stack(pairs).to(device_of(self))
            return weighted_cross_entropy(self(both[::2]), both[1::2])

        trainer.fit(self, loss, rate=self.sized(3e-3, 1e-2))

    def segment(self, spot: Spot) -> Block:
        mm = self._mm(spot.diameter)
        with running(self) as device:
            logits = self(cut(spot.block.voxels, spot.center, UPRIGHT * mm, self.shape)[None].to(device))
        return around(spot, logits[0, 0].cpu().numpy(), mm)
