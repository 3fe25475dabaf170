"""[105] EfficientNet, which the review proposes for telling benign from malignant."""

from torch import nn

from nodulecad.methods.parts.backbone import Features
from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.layers import dense
from nodulecad.methods.parts.looks import Planes
from nodulecad.methods.tasks.rating import NetRating
from nodulecad.methods.trainer import Trainer

B0 = "efficientnet_b0.ra_in1k"


class EfficientNet(NetRating):
    """EfficientNet-B0 from ImageNet, fine-tuned on three planes"""

    name = "efficientnet"
    reference = 105
    differs = "Only proposed by the review. Its three channels are the axial, coronal and sagittal planes."
    learning_rate = 1e-3

    def build(self) -> None:
        self.backbone = Features(B0)
        larger = self.sized(nn.Upsample(224, mode="bilinear"), nn.Identity())
        self.judge = Judge(Planes(3, 64, 40), nn.Sequential(larger, self.backbone, nn.Dropout(0.2), dense(1)))

    def learn(self, trainer: Trainer) -> None:
        self.backbone.fetch()
        super().learn(trainer)
