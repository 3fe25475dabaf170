"""All the stages in a row, from a volume to a reading in the scene."""

from typing import NamedTuple

from LungNoduleCADLib.logic.case import Case
from LungNoduleCADLib.logic.job import Job
from LungNoduleCADLib.logic.registry import cases
from LungNoduleCADLib.logic.stages import EngineLogic
from LungNoduleCADLib.logic.worker import worker
from LungNoduleCADLib.scene.backlog import backlog
from LungNoduleCADLib.scene.frame import Node, same_places
from LungNoduleCADLib.scene.nodes import ReadingNodes
from LungNoduleCADLib.scene.region import region_mask
from LungNoduleCADLib.scene.volumes import SceneScan
from nodulecad import review
from nodulecad.errors import InputError
from nodulecad.reading import Reading
from nodulecad.settings import CandidateMethod

TASK = "nodulecad.remote.tasks:detect"


class Detection(NamedTuple):
    reading: Reading
    nodes: ReadingNodes  # .markups, .segmentation, .lungs


class DetectionLogic(EngineLogic):
    def detect(
        self,
        volume: Node,
        threshold: float | None = None,
        region: Node | None = None,
        *,
        candidates: CandidateMethod = "unet",
    ) -> Detection:
        """Finds the nodules and shows them. Waits for the result while Slicer keeps responding."""
        case = self.start(volume, threshold, region, candidates=candidates).wait()
        cases().show(case)
        backlog().wait()
        return Detection(case.reading, case.nodes)

    def start(
        self,
        volume: Node,
        threshold: float | None = None,
        region: Node | None = None,
        *,
        candidates: CandidateMethod = "unet",
        hide_marks: bool = False,
    ) -> Job:
        """Returns at once. The job gives the volume's `Case`, in which a reader's earlier work is kept.

        `hide_marks` keeps the marks of a new reading hidden until the reader's own search is done.
        """
        scan = SceneScan.of(volume)
        places = scan.frame.landmarks()
        earlier = cases().of(volume)
        if earlier and not (earlier.record.fits_volume() and earlier.frame == scan.frame):
            earlier = None
        mask = region_mask(region, volume) if region else None
        read_as = earlier.scan.read_as if earlier else None

        def take(reading: Reading) -> Case:
            if not same_places(places, scan.frame.landmarks()):
                raise InputError("The volume was moved or resampled during the run. Detect again.")
            if earlier and earlier in cases().all(volume) and review.same_scan(earlier.reading.scan, reading.scan):
                merged = review.merge(earlier.reading, reading)
                earlier.update(
                    earlier.with_lobes(merged if threshold is None else review.set_threshold(merged, threshold))
                )
                return earlier
            case = cases().add(scan.frame, review.hide_marks(reading) if hide_marks else reading)
            case.update(case.with_lobes(case.reading))
            case.forget_history()
            return case

        options = {"candidates": candidates, **self.options}
        return worker().submit(TASK, scan, threshold, mask, read_as, **options).then(take)

    @staticmethod
    def case(volume: Node) -> Case:
        """The volume's reading, to review it."""
        case = cases().of(volume)
        if case is None:
            raise InputError(f"{volume.GetName()} has no reading. Detect nodules first.")
        return case
