"""What the published detectors are set against: LoG alone, our nets as shipped, and ours on their budget."""

import numpy as np

from nodulecad.candidates.unet import UNetCandidates
from nodulecad.candidates.volume import SearchVolume
from nodulecad.classify.cnn import CnnClassifier
from nodulecad.ct import load_scan
from nodulecad.methods.parts.finder import Finder, LogFinder, marks_of
from nodulecad.methods.parts.layers import device_of
from nodulecad.methods.parts.spots import Spot
from nodulecad.methods.tasks.detection import Detector
from nodulecad.methods.trainer import Trainer
from nodulecad.nets.centre import CentreNet
from nodulecad.nets.weights import Models
from nodulecad.training.centre_task import CentreTask


class LogAlone(Detector):
    """Baseline: LoG's candidates, ranked by their response"""

    name = "log-alone"

    def build(self) -> None:
        self.first = LogFinder()


class ShippedScreen(Finder):
    def propose(self, volume: SearchVolume, floor: float) -> np.ndarray:
        return marks_of(UNetCandidates(Models(device_of(self)).net("screen"))(volume), volume.block)

    def find(self, volume: SearchVolume, most: float = np.inf) -> np.ndarray:
        return self.propose(volume, -np.inf)


class Shipped(Detector):
    """Ours as shipped, which learnt for longer and from more"""

    name = "nodulecad"

    def build(self) -> None:
        self.first = ShippedScreen()

    def judge(self, spots: list[Spot]) -> list[Spot]:
        block = spots[0].block
        judged = CnnClassifier(Models(device_of(self)))(load_scan(block.image()), [s.candidate() for s in spots])
        return [Spot.of(block, candidate) for candidate in judged]

    def parameter_count(self) -> int:
        nets = map(Models(device_of(self)).net, ("screen", "classifier"))
        return sum(parameter.numel() for net in nets for parameter in net.parameters())


class CentreSweep(Finder):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.net = CentreNet(width)

    def propose(self, volume: SearchVolume, floor: float) -> np.ndarray:
        return marks_of(UNetCandidates(self.net.eval(), max(floor, -5), most=1000)(volume), volume.block)


class Retrained(Detector):
    """Ours on the same budget: one centre net, from scratch, with no second stage"""

    name = "centre-net"
    first: CentreSweep

    def build(self) -> None:
        self.first = CentreSweep(32)

    def learn(self, trainer: Trainer) -> None:
        trainer.fit_task(self.first.net, CentreTask(trainer.cases.volumes, trainer.cases.searches))
        self.first.settle(trainer)
