"""[31] Kumar et al.: a denoising autoencoder's features of each slice, and a decision tree."""

import numpy as np
from torch import nn

from nodulecad.methods.parts.fitted import Trees
from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.outlined import Outlined, Resized
from nodulecad.methods.parts.unsupervised import Autoencoder, Pixels, pretrain
from nodulecad.methods.tasks.rating import Rating, labels
from nodulecad.methods.trainer import Trainer


class AutoencoderTree(Rating):
    """A denoising autoencoder's 200 features, and a decision tree"""

    name = "autoencoder-tree"
    reference = 31
    published = "accuracy 0.750"
    differs = "Labels are ratings, not diagnoses, and a nodule's score is the mean of three slices'. No L-BFGS."

    def build(self) -> None:
        side, hidden = self.sized((32, (600, 400)), (20, (256, 200)))
        self.encoder = nn.Sequential(Pixels(), Autoencoder(side**2, *hidden, 200, corruption=0.25))
        self.features, self.tree = Judge(Resized(side), self.encoder), Trees()

    def instances(self, nodule: Outlined) -> list[Outlined]:
        return nodule.slices()

    def learn(self, trainer: Trainer) -> None:
        slices = self.examples(trainer)
        pretrain(trainer, self.encoder, self.features.look, slices)
        self.tree.fit_one(self.features.outputs(slices), labels(slices), min_samples_leaf=0.02)

    def scores(self, instances: list[Outlined]) -> np.ndarray:
        return self.tree(self.features.outputs(instances))
