"""[49] Ding et al.: Faster R-CNN with a deconvolution on slices, then a 3D CNN."""

from torch import nn

from nodulecad.methods.parts.backbone import RESNET, VGG
from nodulecad.methods.parts.faster_rcnn import FasterRcnn
from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.layers import convs, dense, stages
from nodulecad.methods.parts.looks import Box
from nodulecad.methods.tasks.detection import TwoStage


class DeconvolutionRcnn(TwoStage):
    """Faster R-CNN with a deconvolution, then a 3D CNN"""

    name = "deconvolution-rcnn"
    reference = 49
    published = "CPM 0.891"
    differs = "At the reduced size, ResNet-18 stands for VGG-16. The hardest negative anchors count, not a random few."

    def build(self) -> None:
        self.first = FasterRcnn(*self.sized((VGG, 128, 512), (RESNET, 40, 32)), sizes=(3, 4, 6, 10, 14, 20))
        widths = self.sized((1, 32, 64, 128), (1, 8, 32, 64))
        six_convolutions = stages(widths, lambda a, b: convs(a, b, b), dropout=0.1)
        head = dense(*self.sized((512, 512), (64, 64)), 1, dropout=0.3)
        look = Box(self.sized((20, 36, 36), (16, 20, 20)), self.sized((1.3, 0.7, 0.7), (1.5, 1.1, 1.1)))
        self.second = Judge(look, nn.Sequential(six_convolutions, head))
