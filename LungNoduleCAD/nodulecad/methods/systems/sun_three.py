"""[35] Sun et al.: a CNN, a deep belief net and a stacked denoising autoencoder, on nodules cut out of slices."""

from functools import partial

from torch import nn

from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.layers import conv, dense, stages
from nodulecad.methods.parts.outlined import CutOut, Outlined
from nodulecad.methods.parts.unsupervised import Autoencoder, Rbm, stack
from nodulecad.methods.tasks.rating import NetRating, StackRating

_LOOK = CutOut(52, 36)


class OnCutOuts(NetRating):
    reference = 35
    differs = "The outline is the readers' consensus, not their union. A nodule's score is the mean of three slices'."

    def instances(self, nodule: Outlined) -> list[Outlined]:
        return nodule.slices()


class CutOutCnn(OnCutOuts):
    """CNN of 12, 8 and 6 maps on the segmented nodule"""

    name = "cut-out-cnn"
    published = "accuracy 0.798"

    def build(self) -> None:
        block = partial(conv, kernel=5, dims=2, padding=0)
        self.judge = Judge(_LOOK, nn.Sequential(stages((1, 12, 8, 6), block, dims=2), dense(1)))


class CutOutDbn(OnCutOuts, StackRating):
    """Four RBMs of 100 units on the segmented nodule, then fine-tuned"""

    name = "cut-out-dbn"
    published = "accuracy 0.812"

    def build(self) -> None:
        self.judge = Judge(_LOOK, stack(Rbm, _LOOK.pixels**2, 100, 100, 100, 100).append(dense(1)))


class CutOutSdae(OnCutOuts, StackRating):
    """Three stacked denoising autoencoders on the segmented nodule, then fine-tuned"""

    name = "cut-out-sdae"
    published = "accuracy 0.793"

    def build(self) -> None:
        widths = self.sized((2000, 1000, 400), (200, 100, 40))
        layers = stack(partial(Autoencoder, corruption=0.5), _LOOK.pixels**2, *widths)
        self.judge = Judge(_LOOK, layers.append(dense(1)))
