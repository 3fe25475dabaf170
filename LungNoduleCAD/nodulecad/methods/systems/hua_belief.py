"""[33] Hua et al.: a deep belief net and a small CNN, on slices resized to 32 x 32."""

from functools import partial

from torch import nn

from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.layers import conv, dense, stages
from nodulecad.methods.parts.outlined import Outlined, Resized
from nodulecad.methods.parts.unsupervised import Rbm, stack
from nodulecad.methods.tasks.rating import NetRating, StackRating

_SIDE = 32


class OnResizedSlices(NetRating):
    reference = 33

    def instances(self, nodule: Outlined) -> list[Outlined]:
        return nodule.slices()


class ResizedDbn(OnResizedSlices, StackRating):
    """Deep belief net on resized slices: RBMs by contrastive divergence, then fine-tuned"""

    name = "resized-dbn"
    published = "sensitivity 0.734, specificity 0.822"
    differs = "The review gives no widths, so three layers are assumed. Units are -1 or 1."

    def build(self) -> None:
        widths = self.sized((500, 500, 200), (128, 64, 32))
        self.judge = Judge(Resized(_SIDE), stack(Rbm, _SIDE**2, *widths).append(dense(1)))


class ResizedCnn(OnResizedSlices):
    """Sigmoid CNN of 4 and 6 maps on resized slices"""

    name = "resized-cnn"
    published = "sensitivity 0.733, specificity 0.787"
    differs = "The review gives no kernel size, so 5 x 5 is assumed."
    learning_rate = 1e-2

    def build(self) -> None:
        block = partial(conv, kernel=5, dims=2, padding=0, act=nn.Sigmoid)
        self.judge = Judge(Resized(_SIDE), nn.Sequential(stages((1, 4, 6), block, dims=2), dense(1)))
