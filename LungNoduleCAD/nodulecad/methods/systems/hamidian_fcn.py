"""[52] Hamidian et al.: a CNN turned into a fully convolutional screen, and rounds of hard negatives."""

from torch import nn

from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.layers import conv, stages
from nodulecad.methods.parts.looks import Box
from nodulecad.methods.parts.sliding import FullyConvolutional
from nodulecad.methods.tasks.detection import TwoStage
from nodulecad.methods.trainer import Trainer

_FIELD = (30, 30, 30)


class HardNegativeFcn(TwoStage):
    """Fully convolutional screen, with two rounds of hard negatives"""

    name = "hard-negative-fcn"
    reference = 52
    published = "sensitivity 0.80 at 15.3 false marks a scan"
    differs = "The second screen starts from the first, and the two share one net's steps."
    first: FullyConvolutional

    def build(self) -> None:
        self.first, self.second = FullyConvolutional(self._cnn(), _FIELD), self._cnn()

    def _cnn(self) -> Judge:
        *widths, hidden = self.sized((1, 32, 64, 128, 256), (1, 8, 24, 48, 64))
        three = stages(widths, lambda a, b: conv(a, b, padding=0))
        fully_connected = conv(widths[-1], hidden, 2, padding=0), nn.Dropout(0.3), nn.Conv3d(hidden, 1, 1)
        return Judge(Box(_FIELD), nn.Sequential(three, *fully_connected))

    def learn(self, trainer: Trainer) -> None:
        nodules, anywhere = trainer.cases.nodules, trainer.cases.anywhere(20_000, trainer.rng)
        self.first.judge.learn(trainer, nodules, anywhere, share=0.4)
        hard = self.first.settle(trainer, a_scan=400)
        easy = [anywhere[row] for row in trainer.rng.integers(len(anywhere), size=len(hard) // 2)]
        self.first.judge.learn(trainer, nodules, hard + easy, share=0.6)
        self.second.learn(trainer, nodules, self.first.settle(trainer, a_scan=400))
