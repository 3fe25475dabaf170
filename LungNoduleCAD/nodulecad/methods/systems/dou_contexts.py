"""[99] Dou et al.: three 3D CNNs that see more and more context, and their weighted mean."""

from torch import nn

from nodulecad.methods.parts.judge import Judge, fused
from nodulecad.methods.parts.layers import conv, dense
from nodulecad.methods.parts.looks import Box
from nodulecad.methods.parts.spots import Spot, scored
from nodulecad.methods.parts.sweep import Triple
from nodulecad.methods.tasks.detection import Reducer
from nodulecad.methods.trainer import Trainer

WEIGHTS = (0.3, 0.4, 0.3)
_CONTEXTS = (((6, 20, 20), (1, 1, 1)), ((10, 30, 30), (1, 2, 2)), ((26, 40, 40), (2, 2, 2)))  # voxels, and pooling


class ThreeContexts(Reducer):
    """Three 3D CNNs of different fields, with their probabilities fused"""

    name = "three-contexts"
    reference = 99
    published = "CPM 0.827"
    differs = "Candidates are LoG's. At the reduced size, the second convolution is strided."

    def build(self) -> None:
        self.contexts = [self._cnn(*context) for context in _CONTEXTS]
        self.parts = nn.ModuleList(self.contexts)

    def _cnn(self, shape: Triple, pooling: Triple) -> Judge:
        a, b, kernel, stride = self.sized((64, 64, (3, 5, 5), 1), (8, 24, (3, 3, 3), 2))
        first = conv(1, a, kernel), nn.MaxPool3d(pooling)
        rest = conv(a, b, kernel, stride=stride), conv(b, b, kernel, padding=0), nn.Dropout(0.2)
        return Judge(
            Box(shape, (1.5, 0.7, 0.7)), nn.Sequential(*first, *rest, dense(self.sized(250, 64), 1, dropout=0.2))
        )

    def learn(self, trainer: Trainer) -> None:
        false = self.first.settle(trainer)
        for cnn in self.contexts:
            cnn.learn(trainer, trainer.cases.nodules, false)

    def judge(self, spots: list[Spot]) -> list[Spot]:
        return scored(spots, fused([cnn.logits(spots) for cnn in self.contexts], WEIGHTS))
