"""What every method is."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.special import expit
from torch import Tensor, nn

from nodulecad.candidates import CandidateFinder
from nodulecad.classify import Classifier
from nodulecad.describe import Describer
from nodulecad.evaluation.metrics import Estimate
from nodulecad.methods.trainer import Trainer
from nodulecad.progress import Progress
from nodulecad.settings import MethodSize, Slot
from nodulecad.training.pack import Volume


@dataclass(frozen=True)
class Score:
    """How a method did on held-out patients."""

    measure: str
    estimate: Estimate
    sample: str  # such as "241 nodules, 4 scans"
    remark: str = ""
    curve: tuple[float, ...] = ()  # a detector's sensitivity at LUNA16's seven rates


class Method(nn.Module):
    """All that a method learns lies in its parameters and buffers. Its docstring's first line is its summary."""

    name: ClassVar[str]
    reference: ClassVar[int | None] = None  # its number in the review
    published: ClassVar[str] = ""  # its authors' figure, by their own protocol
    differs: ClassVar[str] = ""  # from the paper, beyond what docs/methods.md says of all
    task: ClassVar[str]
    slot: ClassVar[Slot]
    logistic: Tensor  # the slope and intercept that turn its scores into probabilities

    def __init__(self, size: MethodSize = "reduced") -> None:
        super().__init__()
        self.size = size
        self.register_buffer("logistic", torch.tensor([1.0, 0.0]))
        self.build()

    def build(self) -> None:
        """Makes the nets, untrained."""

    def learn(self, trainer: Trainer) -> None:
        """Trains them."""

    def validate(self, volumes: list[Volume], progress: Progress) -> Score:
        """Scores the method on held-out volumes, and fits `logistic` to them, which changes no ranking."""
        raise NotImplementedError

    def finder(self, usual: CandidateFinder, choice: object) -> CandidateFinder:
        """This and the next two give the stage that takes the usual one's place. `choice` is `detect`'s candidates."""
        return usual

    def classifier(self, usual: Classifier) -> Classifier:
        return usual

    def describer(self, usual: Describer) -> Describer:
        return usual

    def sized[T](self, paper: T, reduced: T) -> T:
        return paper if self.size == "paper" else reduced

    def probability(self, scores: ArrayLike) -> np.ndarray:
        slope, intercept = self.logistic.tolist()
        return expit(slope * np.asarray(scores, float) + intercept)

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    def placed(self, device: torch.device) -> Self:
        """On a device, with convolutions in the layout in which they are fastest."""
        layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
        for parameter in self.to(device).parameters():
            if parameter.dim() in layouts:
                parameter.data = parameter.data.contiguous(memory_format=layouts[parameter.dim()])
        return self
