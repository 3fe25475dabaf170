"""[78] Gruetzemacher et al.: a U-Net that segments candidates, then an Inception-ResNet."""

from scipy.special import logit
from torch import Tensor, nn
from torch.nn import functional as F

from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.layers import Branches, conv, convs, dense, mask_net, middle
from nodulecad.methods.parts.looks import Box
from nodulecad.methods.parts.sweep import MaskSweep
from nodulecad.methods.tasks.detection import TwoStage
from nodulecad.methods.trainer import Trainer


class Segmenter(MaskSweep):
    """Answers only for the middle of what it sees."""

    level, smallest_mm3 = float(logit(0.1)), 8

    def __init__(self, window: int, core: int, net: nn.Module) -> None:
        super().__init__((window,) * 3, (core,) * 3)
        self.net = net

    def segment(self, x: Tensor) -> Tensor:
        return middle(self.net(x), self.core)[:, 0]


class InceptionResidual(nn.Module):
    """Branches of three depths, brought back to the input's width by a 1 x 1 x 1 convolution, and added to it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        part = width // 2
        branches = (
            nn.Sequential(conv(width, part, 1, act=nn.SELU), convs(*[part] * n, act=nn.SELU)) for n in (1, 2, 3)
        )
        self.body = nn.Sequential(Branches(branches), nn.Conv3d(3 * part, width, 1))

    def forward(self, x: Tensor) -> Tensor:
        return F.selu(x + 0.3 * self.body(x))


class UNetInception(TwoStage):
    """U-Net segmentation, then an Inception-ResNet with SELU"""

    name = "unet-inception"
    reference = 78
    published = "CPM 0.814"
    differs = "The U-Net learns balls of the reference's diameter, by Dice's loss with cross-entropy beside it."

    def build(self) -> None:
        unet = mask_net(self.sized((32, 64, 128, 256), (16, 32, 48)), 3, fine=self.size == "paper")
        self.first = Segmenter(*self.sized((64, 32), (32, 22)), unet)
        w, depth = self.sized((48, 3), (16, 1))
        first, second = (nn.Sequential(*(InceptionResidual(width) for _ in range(depth))) for width in (w, 2 * w))
        layers = conv(1, w, 4, act=nn.SELU, stride=2, padding=1), first, conv(w, 2 * w, act=nn.SELU), nn.MaxPool3d(2)
        pooled = (
            second,
            conv(2 * w, 4 * w, act=nn.SELU),
            nn.AdaptiveMaxPool3d(1),
            nn.AlphaDropout(self.sized(0.1, 0.01)),
        )
        self.second = Judge(Box(self.sized(36, 24)), nn.Sequential(*layers, *pooled, dense(1)))

    def learn(self, trainer: Trainer) -> None:
        self.first.learn(trainer)
        self.second.learn(trainer, trainer.cases.nodules, self.first.settle(trainer), rate=3e-3)
