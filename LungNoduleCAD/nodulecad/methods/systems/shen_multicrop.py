"""[55] Shen et al., MC-CNN: multi-crop pooling gives one net three scales. It also gives attributes and diameter."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nodulecad.evaluation.metrics import auc
from nodulecad.methods.parts.judge import Judge, cross_entropy, fused
from nodulecad.methods.parts.layers import conv, dense, middle, stages
from nodulecad.methods.parts.looks import Box
from nodulecad.methods.parts.outlined import Outlined
from nodulecad.methods.tasks.rating import Rating, by_label
from nodulecad.methods.trainer import Trainer

ATTRIBUTES = "subtlety", "margin"
_USUAL_MM = 8


class MultiCrop(nn.Module):
    """The whole map pooled twice, its middle half pooled once, and its middle quarter as it is."""

    def forward(self, x: Tensor) -> Tensor:
        half, quarter = (middle(x, [n // part for n in x.shape[2:]]) for part in (2, 4))
        return torch.cat([F.max_pool3d(x, 4), F.max_pool3d(half, 2), quarter], 1)


class RandomRelu(nn.Module):
    """RReLU with one slope for each map. `nn.RReLU` draws one for each voxel, which takes longer than the net."""

    def forward(self, x: Tensor) -> Tensor:
        slope = x.new_full((*x.shape[:2], *[1] * (x.dim() - 2)), (1 / 8 + 1 / 3) / 2)
        return torch.lerp(x.relu(), x, slope.uniform_(1 / 8, 1 / 3) if self.training else slope)


def joint_loss(out: Tensor, truth: Tensor) -> Tensor:
    """Outputs are malignancy, the log of the diameter, then the attributes, which a nodule may lack."""
    known = truth[:, 5:].isfinite().float()
    attributes = F.binary_cross_entropy_with_logits(out[:, 2:], truth[:, 5:].nan_to_num(), known)
    return (
        cross_entropy(out, truth)
        + attributes / 2
        + F.smooth_l1_loss(out[:, 1], (truth[:, 4] / _USUAL_MM).log(), beta=0.1)
    )


def attributes_of(nodule: Outlined) -> tuple[float, ...]:
    """Whether each is rated above 3."""
    return tuple(float(nodule.ratings[name] > 3) if name in nodule.ratings else np.nan for name in ATTRIBUTES)


class MultiCropCnn(Rating):
    """Multi-crop CNN, which also gives subtlety, margin and diameter"""

    name = "multi-crop"
    reference = 55
    published = "AUC 0.93"
    differs = (
        "One net gives all four outputs. The ensemble is three nets that start differently, not the best three of "
        "many; at the reduced size it is one."
    )

    def build(self) -> None:
        self.ensemble = [self._cnn() for _ in range(self.sized(3, 1))]
        self.parts = nn.ModuleList(self.ensemble)

    def _cnn(self) -> Judge:
        (first, width), block = self.sized((64, 64), (8, 32)), partial(conv, act=RandomRelu)
        look, finer = self.sized(
            (Box(32), nn.Upsample(scale_factor=2, mode="trilinear")), (Box(24, 1.25), nn.Identity())
        )
        layers = finer, block(1, first), MultiCrop(), stages((3 * first, width, width), block)
        return Judge(look, nn.Sequential(*layers, dense(32, 2 + len(ATTRIBUTES), act=RandomRelu)), joint_loss)

    def learn(self, trainer: Trainer) -> None:
        nodules = [replace(nodule, facts=attributes_of(nodule)) for nodule in self.examples(trainer)]
        for cnn in self.ensemble:
            cnn.learn(trainer, *by_label(nodules))

    def scores(self, instances: list[Outlined]) -> np.ndarray:
        return fused([cnn.logits(instances) for cnn in self.ensemble])

    def semantics(self, nodules: list[Outlined]) -> tuple[np.ndarray, np.ndarray]:
        """Diameters in mm, and a logit for each of `ATTRIBUTES`."""
        out = np.mean([cnn.outputs(nodules) for cnn in self.ensemble], axis=0)
        return _USUAL_MM * np.exp(out[:, 1]), out[:, 2:]

    def remark(self, nodules: list[Outlined], scores: np.ndarray) -> str:
        diameters, logits = self.semantics(nodules)
        error = np.abs(diameters - [nodule.diameter for nodule in nodules]).mean()
        remarks = [super().remark(nodules, scores), f"diameter error {error:.1f} mm"]
        for name, truth, own in zip(ATTRIBUTES, np.transpose([*map(attributes_of, nodules)]), logits.T, strict=True):
            known = np.isfinite(truth)
            remarks += [f"{name} AUC {auc(truth[known], own[known]):.2f}"] if len({*truth[known]}) == 2 else []
        return ", ".join(remarks)
