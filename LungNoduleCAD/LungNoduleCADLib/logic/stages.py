"""Each stage by itself, for the console. The calls wait for the worker while Slicer keeps responding.

Results are the engine's own, so their positions are LPS.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from LungNoduleCADLib.logic.worker import worker
from LungNoduleCADLib.scene.backlog import backlog
from LungNoduleCADLib.scene.frame import Frame, Node
from LungNoduleCADLib.scene.lungs import add_lungs
from LungNoduleCADLib.scene.region import region_mask
from nodulecad.candidates import Candidate
from nodulecad.mask import Point
from nodulecad.reading import Nodule
from nodulecad.settings import CandidateMethod, Device


class EngineLogic:
    """`models` is a folder of fine-tuned models, from `nodulecad train`."""

    def __init__(self, device: Device = "auto", models: str | Path | None = None) -> None:
        self.device, self.models = device, models

    @property
    def options(self) -> dict[str, Any]:
        return {"device": self.device, "models": str(Path(self.models).absolute()) if self.models else None}


class LungSegmentationLogic:
    def segment(self, volume: Node) -> Node:
        """A new segmentation with the right and the left lung."""
        node = add_lungs(worker().submit("nodulecad.remote.tasks:lungs", volume).wait())
        transform = Frame.of(volume).transform
        node.SetAndObserveTransformNodeID(transform.GetID() if transform else None)
        node.GetDisplayNode().SetVisibility2D(True)
        backlog().wait()
        return node


class CandidateLogic(EngineLogic):
    def find(self, volume: Node, region: Node | None = None, method: CandidateMethod = "unet") -> list[Candidate]:
        """In the lungs, or in `region`: a segmentation or a label map."""
        mask = region_mask(region, volume) if region else None
        return (
            worker().submit("nodulecad.remote.tasks:candidates", volume, mask, candidates=method, **self.options).wait()
        )


class ClassificationLogic(EngineLogic):
    def classify(self, volume: Node, candidates: Sequence[Candidate]) -> list[Candidate]:
        """The same candidates, each with its probability of being a nodule."""
        return (
            worker().submit("nodulecad.pipeline:classify_candidates", volume, list(candidates), **self.options).wait()
        )


class MeasurementLogic(EngineLogic):
    def measure(self, volume: Node, ras: Point) -> Nodule:
        """Outlines, measures and rates the nodule at a point of the views."""
        center = Frame.of(volume).from_world(ras)
        return worker().submit("nodulecad.pipeline:characterize", volume, center, **self.options).wait()
