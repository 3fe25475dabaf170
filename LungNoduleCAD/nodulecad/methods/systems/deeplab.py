"""[103] DeepLabv3+, which the review proposes for candidates."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nodulecad.methods.parts.backbone import RESNET, Backbone
from nodulecad.methods.parts.layers import Branches, conv, convs, predictor
from nodulecad.methods.parts.sweep import MaskSweep, slab, three_slices
from nodulecad.methods.tasks.detection import Proposer
from nodulecad.methods.trainer import Trainer


class WholePicture(nn.Module):
    """Gives every pixel the picture's mean."""

    def forward(self, x: Tensor) -> Tensor:
        return x.mean((2, 3), keepdim=True).expand_as(x)


class DeepLab(MaskSweep):
    """Atrous spatial pyramid pooling on a backbone's deep features, and a decoder that adds its shallow ones."""

    rate, level, smallest_mm3 = 1e-3, -0.5, 6

    def __init__(self, backbone: str, side: int, width: int, rates: tuple[int, ...]) -> None:
        super().__init__(*slab(side))
        self.backbone = Backbone(backbone, strides=(4, 16))
        shallow, deep = self.backbone.widths
        atrous = [conv(deep, width, dims=2, dilation=rate) for rate in rates]
        whole = nn.Sequential(conv(deep, width, 1, dims=2), WholePicture())
        pyramid = Branches([conv(deep, width, 1, dims=2), *atrous, whole])
        self.aspp = nn.Sequential(pyramid, conv(len(pyramid) * width, width, 1, dims=2))
        self.detail = conv(shallow, 48, 1, dims=2)
        self.decoder = nn.Sequential(convs(width + 48, width, width, dims=2), predictor(width, 1, dims=2))

    def segment(self, x: Tensor) -> Tensor:
        shallow, deep = self.backbone(three_slices(x, 2))
        context = F.interpolate(self.aspp(deep), shallow.shape[2:], mode="bilinear")
        logits = self.decoder(torch.cat([context, self.detail(shallow)], 1))
        return F.interpolate(logits, x.shape[-2:], mode="bilinear").expand(-1, 2, -1, -1)


class DeepLabCandidates(Proposer):
    """DeepLabv3+ on three slices, whose mask's pieces are the candidates"""

    name = "deeplab"
    reference = 103
    differs = "The review only proposes it. ResNet stands for Xception, and it learns balls."
    first: DeepLab

    def build(self) -> None:
        self.first = DeepLab(*self.sized(("resnet50.a1_in1k", 256, 256, (6, 12, 18)), (RESNET, 40, 48, (1, 2, 3))))

    def learn(self, trainer: Trainer) -> None:
        self.first.backbone.fetch()
        super().learn(trainer)
