"""[71] Jenuwine et al.: a small VGG in a sliding window, retrained on its false marks scan by scan."""

from torch import nn

from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.layers import convs, dense, stages
from nodulecad.methods.parts.looks import Box
from nodulecad.methods.parts.sliding import SlidingWindow
from nodulecad.methods.tasks.detection import Detector
from nodulecad.methods.trainer import Trainer


class SlidingVgg(Detector):
    """VGG-style sliding window, with no candidate stage"""

    name = "sliding-vgg"
    reference = 71
    published = "none: a proof of concept"
    differs = "The window moves by 4 mm, not half its width, so that a mark can fall inside a small nodule."
    first: SlidingWindow

    def build(self) -> None:
        window = self.sized((26, 28, 28), (12, 12, 12))
        four = stages(self.sized((1, 32, 64), (1, 8, 24)), lambda a, b: convs(a, b, b), dropout=0.09)
        cnn = Judge(Box(window), nn.Sequential(four, dense(64, 1, dropout=self.sized(0.56, 0.3))))
        self.first = SlidingWindow(cnn, window, stride=(4, 4, 4))

    def learn(self, trainer: Trainer) -> None:
        cnn, cases = self.first.judge, trainer.cases
        negatives = cases.anywhere(2000, trainer.rng)
        for scans in cases.scans[:2], cases.scans[2:4], ():
            cnn.learn(trainer, cases.nodules, negatives, jitter=1.5, share=1 / 3)
            if scans:
                negatives += cases.false_marks(lambda volume: self.first.find(volume, 1000), trainer.rng, scans)
        self.first.settle(trainer)
