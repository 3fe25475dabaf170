"""The one warm worker that all modules share, and its queue of jobs."""

import logging
from collections import deque
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import qt

import slicer
from LungNoduleCADLib import install
from LungNoduleCADLib.logic.job import Cancelled, EngineError, Job
from LungNoduleCADLib.logic.process import WorkerProcess
from LungNoduleCADLib.scene.volumes import SceneScan
from LungNoduleCADLib.timers import one_shot
from nodulecad.errors import InputError
from nodulecad.remote import wire

IDLE_MS = 15 * 60 * 1000
_BACKGROUND_IDLE_MS = 60 * 1000


@dataclass(eq=False)
class _Entry:
    job: Job
    request: wire.Request
    scans: dict[str, SceneScan]


class Worker:
    def __init__(self, for_scene: bool = True) -> None:
        self._for_scene = for_scene
        self.process: WorkerProcess | None = None
        self._queue: deque[_Entry] = deque()
        self._active: _Entry | None = None
        self._export: Job | None = None
        self._idle = one_shot(self._stop_process)
        self._next_timer = one_shot(self._start_next)
        scene = slicer.mrmlScene
        if for_scene:
            scene.AddObserver(scene.StartCloseEvent, lambda *event: self.cancel_all("The scene was closed."))
            scene.AddObserver(scene.NodeRemovedEvent, lambda *event: self._drop_jobs_without_volume())
        slicer.app.connect("aboutToQuit()", self.shut_down)

    @property
    def busy(self) -> bool:
        return bool(self._entries())

    def submit(self, task: str, /, *args: Any, **kwargs: Any) -> Job:
        """Calls the function "package.module:name" in the worker, after asking to install the engine if need be.

        A volume node or `SceneScan` among the arguments arrives as a `ct.Scan`; parameters named `progress` and
        `scratch` (a private folder) are filled in.
        """
        if not install.ensure_engine():
            raise InputError("The engine is not installed. Try again and agree to the download.")
        scans: dict[str, SceneScan] = {}

        def portable(value: Any) -> Any:
            scan = SceneScan.of(value) if isinstance(value, slicer.vtkMRMLVolumeNode) else value
            if not isinstance(scan, SceneScan):
                return value
            scans[key := scan.key()] = scan
            return wire.ScanKey(key, scan.read_as)

        request = wire.Request(task, tuple(map(portable, args)), {name: portable(v) for name, v in kwargs.items()})
        wire.encode(request)  # an argument that cannot travel fails here, where the caller sees it
        entry = _Entry(Job(stop=lambda: self._drop(entry, Cancelled("Cancelled."))), request, scans)
        self._queue.append(entry)
        self._next_timer.start(0)
        return entry.job

    def cancel_all(self, reason: str = "Cancelled.") -> None:
        for entry in self._entries():
            self._drop(entry, Cancelled(reason))

    def shut_down(self) -> None:
        """Cancels every job and waits for the process to end. The next job starts another."""
        process = self.process
        self.cancel_all()
        self._stop_process()
        if process:
            process.reap()

    def _entries(self) -> list[_Entry]:
        return [*self._queue, *filter(None, [self._active])]

    def _start_next(self) -> None:
        if self._active:
            return
        if not self._queue:
            self._idle.start(IDLE_MS if self._for_scene else _BACKGROUND_IDLE_MS)
            return
        self._idle.stop()
        self._active = entry = self._queue.popleft()
        try:
            python = install.engine_python()
            if self.process is None or self.process.python != python:
                self._stop_process()
                self.process = WorkerProcess(python, self._on_message, self._on_lost)
                entry.job.report(0, "Starting the engine")
        except (OSError, install.InstallError) as error:
            self._drop(entry, error)
        if self.process and self._active is entry:
            self.process.send(entry.request)

    def _on_message(self, message: Any) -> None:
        entry = self._active
        assert entry and self.process, "the worker speaks only when asked"
        match message:
            case wire.Step(fraction, text):
                entry.job.report(fraction, text)
            case wire.Need(key):
                self._export = Job.in_steps(entry.scans[key].export(self.process.scratch, key))
                self._export.on_end(self._on_exported)
            case _:
                # Not from inside the process's signal: it is not sent again meanwhile, so a listener could not wait.
                qt.QTimer.singleShot(0, lambda: self._deliver(entry, message))

    def _deliver(self, entry: _Entry, outcome: wire.Done | wire.Failed) -> None:
        if entry is not self._active:
            return
        match outcome:
            case wire.Done(value):
                self._release().succeed(value)
            case wire.Failed(text, None):
                self._release().fail(InputError(text))
            case wire.Failed(text, trace):
                logging.error("LungNoduleCAD engine: %s", trace)
                self._release().fail(EngineError(f"The engine failed. {text}"))

    def _on_exported(self, export: Job) -> None:
        if export is not self._export or not (self.process and self._active):  # the process has been stopped
            return
        if export.error:
            self._drop(self._active, export.error)
        else:
            self.process.send(export.value)

    def _release(self) -> Job:
        assert self._active
        job, self._active = self._active.job, None
        self._next_timer.start(0)
        return job

    def _drop(self, entry: _Entry, error: Exception) -> None:
        if entry is self._active:
            self._stop_process()
            self._release().fail(error)
        elif entry in self._queue:
            self._queue.remove(entry)
            entry.job.fail(error)

    def _drop_jobs_without_volume(self) -> None:
        for entry in self._entries():
            if not all(slicer.mrmlScene.IsNodePresent(scan.volume) for scan in entry.scans.values()):
                self._drop(entry, Cancelled("The volume was deleted."))

    def _on_lost(self, reason: str) -> None:
        self._stop_process()
        if self._active:
            self._release().fail(EngineError(reason))

    def _stop_process(self) -> None:
        export, self._export = self._export, None
        if export:
            export.cancel()
        if self.process:
            self.process.end()
        self.process = None


@cache
def worker() -> Worker:
    return Worker()


@cache
def background(purpose: Literal["batch", "upkeep"]) -> Worker:
    """A worker beside the shared one, for work on files that a review must not wait for and that outlives the scene."""
    return Worker(for_scene=False)
