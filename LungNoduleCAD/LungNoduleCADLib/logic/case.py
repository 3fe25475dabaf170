"""A reading under review: kept in the scene, drawn in the views, and changed undoably."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

import slicer
from LungNoduleCADLib.logic.job import Job
from LungNoduleCADLib.logic.worker import worker
from LungNoduleCADLib.scene import views
from LungNoduleCADLib.scene.backlog import backlog
from LungNoduleCADLib.scene.editor import open_in_segment_editor
from LungNoduleCADLib.scene.focus import focus_of
from LungNoduleCADLib.scene.frame import Frame, Node, as_point
from LungNoduleCADLib.scene.lobes import find_lobes, has_lobes, lobe_labels
from LungNoduleCADLib.scene.nodes import ReadingNodes
from LungNoduleCADLib.scene.outlines import Edit, segment_id
from LungNoduleCADLib.scene.record import Record
from LungNoduleCADLib.scene.volumes import SceneScan
from LungNoduleCADLib.timers import one_shot
from nodulecad import review
from nodulecad.errors import InputError
from nodulecad.mask import Point
from nodulecad.reading import Nodule, NoduleKey, Reading

MOVED = "The volume has been moved, resampled or deleted since this reading, so its marks are hidden. Detect again."
OUTLINE_TASK = "nodulecad.remote.tasks:outline_at"
_SETTLE_MS = 150  # a brush stroke changes a segment many times


class Case(slicer.util.VTKObservationMixin):
    """Get one from `cases()`. Positions given to it are RAS, as the views show them; the reading's own are LPS."""

    def __init__(self, record: Record, on_change: Callable[[], None], reading: Reading | None = None) -> None:
        super().__init__()
        self.record = record
        self.reading = reading or record.read()
        self.saved = self.reading  # as it came into the scene, or was last written to its folder
        self.problem = ""  # why the last change made in the scene was not taken
        self._number: int | None = None
        self._history: list[tuple[Reading, int | None]] = []
        self._jobs: list[Job] = []
        self._on_change = on_change
        self._settle = one_shot(self.take_scene_changes)
        self.nodes = ReadingNodes(record, on_touched=lambda: self._settle.start(_SETTLE_MS))
        self.nodes.draw(self.reading, None)
        self.fits_volume = record.fits_volume()
        if self.volume:
            for event in (self.volume.TransformModifiedEvent, "ModifiedEvent"):
                self.addObserver(self.volume, event, self._follow_volume)
        self._settle.start(0)  # a saved scene's outlines may have been edited before this module was opened

    @property
    def volume(self) -> Node | None:
        return self.record.linked("volume")

    @property
    def frame(self) -> Frame:
        if not self.record.fits_volume():
            raise InputError(MOVED)
        return self.record.frame

    @property
    def scan(self) -> SceneScan:
        """The volume as an argument for `worker().submit`, on the reading's grid and with its image numbers."""
        # A hardened copy is made anew each time, and may differ in its last digits.
        info = replace(self.reading.scan, fingerprint=None) if self.frame.hardened else self.reading.scan
        return SceneScan(self.frame, info)

    @property
    def current(self) -> Nodule | None:
        return next((nodule for nodule in self.reading.nodules if nodule.number == self._number), None)

    @property
    def can_undo(self) -> bool:
        return bool(self._history)

    @property
    def busy(self) -> bool:
        """Whether a change is still being measured, or the reading written."""
        return bool(self._running())

    @property
    def unsaved(self) -> bool:
        return self.reading is not self.saved and self.reading != self.saved

    def update(self, reading: Reading, current: NoduleKey | None = None, new_step: bool = True) -> None:
        """Replaces the reading, undoably. With `current`, also goes to that nodule."""
        if reading != self.reading:
            self.record.write(reading)
            if self.reading.marks_hidden and not reading.marks_hidden:
                self.forget_history()  # marks cannot be unseen
            elif new_step or not self._history:
                self._history.append((self.reading, self._number))
            self.reading = reading
        self.problem = ""
        if current is None:
            self._draw()
        else:
            self.select(current)

    def apply(self, change: Callable[..., Reading], *args: Any, **kwargs: Any) -> None:
        """Applies a function of `nodulecad.review`, such as `case.apply(review.set_context, "screening")`."""
        self.update(change(self.reading, *args, **kwargs))

    def apply_with_scan(self, change: Callable[..., Any], *args: Any, **kwargs: Any) -> Job:
        """As `apply`, for the functions that take a `scan`. They run in the worker, which holds it."""
        before = self.reading

        def take(result: Reading | tuple[Reading, Nodule]) -> Job | Nodule | None:
            if self.reading is not before:  # the reader went on meanwhile, and that must not be lost
                return self.apply_with_scan(change, *args, **kwargs)
            if isinstance(result, tuple):
                return self._take_added(*result)
            self.update(result)
            return None

        task = f"{change.__module__}:{change.__name__}"
        return self.track(worker().submit(task, before, *args, scan=self.scan, **kwargs).then(take))

    def undo(self) -> None:
        self.take_scene_changes()
        if running := self._running():  # the step to take back is still being measured
            running[0].on_end(lambda job: None if job.error else self.undo())
        elif self._history:
            reading, number = self._history.pop()
            self.record.write(reading)
            self.reading, self._number = reading, number
            self.select(number if self.current else None)

    def forget_history(self) -> None:
        self._history.clear()

    def select(self, key: NoduleKey | None) -> None:
        """Rings a nodule, draws its axes and centres the views on it."""
        self._number = None if key is None else self.reading.nodule(key).number
        with slicer.util.RenderBlocker():
            self._draw()
            if self.current and self.record.fits_volume() and views.shows(self.volume):
                views.center_on(self.frame.to_world(focus_of(self.current)))

    def select_first(self) -> None:
        """The first nodule to review, or else the first listed."""
        first = review.next_unreviewed(self.reading) or next(iter(self.reading.nodules), None)
        self.select(first.number if first else None)

    def step(self, by: int = 1) -> None:
        """To the next listed nodule, or with -1 the previous one, going round at the ends."""
        if numbers := [nodule.number for nodule in self.reading.nodules]:
            index = numbers.index(self.current.number) + by if self.current else min(by, 0)
            self.select(numbers[index % len(numbers)])

    def accept(self, key: NoduleKey | None = None) -> None:
        """Accepts a nodule, the current one by default, and goes to the next unreviewed."""
        self._decide(review.accept, key)

    def reject(self, key: NoduleKey | None = None) -> None:
        self._decide(review.reject, key)

    def override(self, key: NoduleKey, **changes: Any) -> Job | None:
        """Sets fields of `Overrides`. A change of type is a job, since a solid part may need measuring."""
        if "type" not in changes:
            self.apply(review.override, key, **changes)
            return None
        return self.apply_with_scan(review.override, key, **changes)

    def add(self, ras: Point, **engine_options: Any) -> Job:
        """Outlines and adds the nodule at a point. The job gives the nodule, or None if nothing can be outlined."""
        job = worker().submit(OUTLINE_TASK, self.scan, self.frame.from_world(ras), **engine_options)
        return self.track(job.then(lambda found: found and self._take_added(*review.add(self.reading, found))))

    def add_by_calipers(self, long_axis: list[Point], short_mm: float | None = None) -> Job:
        """Adds a nodule from the two RAS ends of its long axis."""
        start, end = map(self.frame.from_world, long_axis)
        return self.apply_with_scan(
            review.add_by_calipers,
            center_lps=as_point(np.mean([start, end], axis=0)),
            long_mm=math.dist(start, end),
            short_mm=short_mm,
            long_direction=as_point(np.subtract(end, start)),
        )

    def edit_outline(self, key: NoduleKey) -> None:
        """Opens Segment Editor on a nodule. Every change there is measured."""
        nodule = self.reading.nodule(key)
        if nodule not in self.reading.reported:
            raise InputError(f"Nodule {nodule.number} is rejected or hidden, so it has no outline. Accept it first.")
        worker().submit("nodulecad.remote.tasks:hold", self.scan)
        backlog().wait()
        open_in_segment_editor(self.nodes.segmentation, segment_id(nodule.number), self.frame.volume)

    def use_lobes(self, segmentation: Node | None) -> None:
        """Takes the lobes from this segmentation, now and for nodules added later."""
        if segmentation:
            self.update(review.assign_lobes(self.reading, *lobe_labels(segmentation, self.frame, self.reading)))
        self.record.node.SetNodeReferenceID("lobes", segmentation.GetID() if segmentation else None)
        self.record.set_note("lobes", "chosen")

    def with_lobes(self, reading: Reading) -> Reading:
        """With lobes from the chosen segmentation or, until the reader chooses, from the volume's own."""
        lobes = self.record.linked("lobes") if self.record.note("lobes") else find_lobes(self.volume)
        if not (lobes and has_lobes(lobes) and reading.is_draft and self.record.fits_volume()):
            return reading
        self.record.link("lobes", lobes)
        return review.assign_lobes(reading, *lobe_labels(lobes, self.frame, reading))

    def warm_up(self, **engine_options: Any) -> Job:
        """Gives the worker the scan and has it load the nets, so that the next click is quick."""
        return worker().submit("nodulecad.remote.tasks:warm_up", self.scan, **engine_options)

    def take_scene_changes(self) -> None:
        """Rejects nodules whose point or segment was deleted, and has edited outlines measured. Runs by itself."""
        self._settle.stop()
        self._reject_deleted()
        for edit in self.nodes.take_edits():
            self._measure(edit)

    def settle(self) -> None:
        """Returns once the reading holds all that has been done in the scene, and the scene shows all of it."""
        self.take_scene_changes()
        while running := self._running():
            running[0].wait()
        backlog().wait()

    def track(self, job: Job) -> Job:
        """The case is busy until the job ends."""
        self._jobs = [*self._running(), job]
        self._on_change()
        return job.on_end(lambda job: self._on_change())

    def release(self) -> None:
        self._settle.stop()
        self._settle.disconnect("timeout()")  # PythonQt's hold on a slot is hidden from Python's garbage collector
        self.removeObservers()
        self.nodes.release()

    def _draw(self) -> None:
        if not self._reject_deleted():  # first, or drawing would bring back what was deleted a moment ago
            self.nodes.draw(self.reading, self.current)
            self._on_change()

    def _reject_deleted(self) -> bool:
        deleted = self.nodes.take_deleted() & {nodule.number for nodule in self.reading.reported}
        if deleted:
            self.update(reduce(review.reject, deleted, self.reading))
        return bool(deleted)

    def _decide(self, decision: Callable[[Reading, NoduleKey], Reading], key: NoduleKey | None) -> None:
        nodule = self.current if key is None else self.reading.nodule(key)
        if nodule:
            reading = decision(self.reading, nodule.number)
            self._number = nodule.number  # where undo returns to
            self.update(reading, (review.next_unreviewed(reading, nodule.number) or nodule).number)

    def _take_added(self, reading: Reading, nodule: Nodule) -> Nodule:
        self.update(self.with_lobes(reading), nodule.number)
        return self.reading.nodule(nodule.number)

    def _measure(self, edit: Edit) -> None:
        def refuse(error: Exception | None) -> None:
            if error:
                self.nodes.forget_edit(edit)
                self.problem = f"Nodule {edit.number} keeps its earlier outline. {error}"
                self._on_change()

        try:
            if edit.solid_part or edit.outline is not None:
                change = review.edit_solid_part if edit.solid_part else review.edit_outline
                nothing = self.reading.nodule(edit.number).measurements.outline.image() * 0
                outline = nothing if edit.outline is None else edit.outline
                self.apply_with_scan(change, edit.number, outline).on_end(lambda job: refuse(job.error))
            else:
                refuse(InputError("Its segment is empty: paint it again, or reject the nodule."))
        except (InputError, RuntimeError) as error:
            refuse(error)

    def _running(self) -> list[Job]:
        return [job for job in self._jobs if job.running]

    def _follow_volume(self, *event: object) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            self.nodes.place()
            if self.fits_volume != (fits := self.record.fits_volume()):
                self.fits_volume = fits
                self._on_change()
