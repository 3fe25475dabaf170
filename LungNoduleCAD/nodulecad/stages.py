"""The stages that need torch, loaded for one device."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import torch

from nodulecad.candidates import CandidateFinder
from nodulecad.candidates.merge import both
from nodulecad.candidates.unet import UNetCandidates
from nodulecad.classify import Classifier
from nodulecad.classify.cnn import CnnClassifier
from nodulecad.describe import Describer
from nodulecad.describe.learned import LearnedDescriber
from nodulecad.errors import InputError
from nodulecad.nets.runtime import choose_device
from nodulecad.nets.weights import NETS, Models
from nodulecad.settings import CandidateMethod, Device

if TYPE_CHECKING:
    from nodulecad.methods.base import Method


@dataclass(frozen=True)
class Stages:
    models: Models

    @classmethod
    def load(cls, device: Device, folder: Path | None) -> Self:
        stages = cls(Models(choose_device(device), folder))
        stages.run(lambda on: [*map(on.models.net, NETS), *on.methods])
        return stages

    @property
    def methods(self) -> list["Method"]:
        """The published methods in the models' folder. Each takes the place of the stages that it is for."""
        if not (paths := self.models.methods()):
            return []
        from nodulecad.methods.saving import load_method

        return [load_method(path, self.models.device) for path in paths]

    @property
    def cnn(self) -> CnnClassifier:
        return CnnClassifier(self.models)

    @property
    def classifier(self) -> Classifier:
        classifier: Classifier = self.cnn
        for method in self.methods:
            classifier = method.classifier(classifier)
        return classifier

    @property
    def describer(self) -> Describer:
        describer: Describer = LearnedDescriber(self.models)
        for method in self.methods:
            describer = method.describer(describer)
        return describer

    def finder(self, choice: CandidateMethod | CandidateFinder) -> CandidateFinder:
        finder = self._chosen(choice)
        for method in self.methods:
            finder = method.finder(finder, choice)
        return finder

    def _chosen(self, method: CandidateMethod | CandidateFinder) -> CandidateFinder:
        if callable(method):
            return method
        unet = UNetCandidates(self.models.net("screen"))
        if method == "unet":
            return unet
        from nodulecad.candidates.log import log_candidates  # scikit-image is slow to import

        if method == "log":
            return log_candidates
        if method == "both":
            return both(unet, log_candidates)
        raise InputError(f"The candidate method is {method!r}. Choose from unet, log, both.")

    def run[T](self, job: Callable[["Stages"], T]) -> tuple[T, tuple[str, ...]]:
        """The job's result, and warnings. If the GPU gives out, the whole job is done again on the CPU."""
        try:
            return job(self), ()
        except RuntimeError as error:
            # Only CUDA raises OutOfMemoryError. MPS raises a plain RuntimeError, also for a layer that it lacks.
            gave_out = isinstance(error, torch.OutOfMemoryError) or any(
                w in str(error) for w in ("MPS", "CUDA", "cuDNN")
            )
            if not gave_out:
                raise
            cause = str(error).partition("\n")[0][:120]
        on_cpu = Stages(replace(self.models, device=torch.device("cpu")))
        return job(on_cpu), (f"The GPU failed ({cause}), so all of the scan was searched again on the CPU.",)
