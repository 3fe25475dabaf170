"""Work that goes on, mostly in the worker, while Slicer's event loop stays free."""

import logging
from collections.abc import Callable, Generator
from typing import Any, Self

import qt

from nodulecad.errors import InputError
from nodulecad.progress import Progress


class EngineError(RuntimeError):
    """The engine failed or stopped, through no fault of the input."""


class Cancelled(RuntimeError):
    """The job was cancelled, or its scene was closed or its volume deleted."""


class Job:
    """Ends once, never before control returns to the event loop, with a `value` or an `error`."""

    def __init__(self, stop: Callable[[], None]) -> None:
        self.running = True
        self.value: Any = None
        self.error: Exception | None = None
        self._stop = stop
        self._steps: list[Callable[[Any], Any]] = []
        self._watchers: list[Progress] = []
        self._listeners: list[Callable[[Job], None]] = []

    @classmethod
    def of(cls, value: Any) -> Self:
        """For what is at hand already."""
        return cls.in_steps(None for _ in ()).then(lambda _: value)

    @classmethod
    def in_steps(cls, steps: Generator[None, None, Any]) -> Self:
        """Work in Slicer's own process. The event loop runs at each `yield`, and the job gives what is returned."""

        def advance() -> None:
            try:
                if job.running:
                    next(steps)
                    qt.QTimer.singleShot(0, advance)
            except StopIteration as end:
                job.succeed(end.value)
            except Exception as error:
                job.fail(error)

        job = cls(stop=lambda: job.fail(Cancelled("Cancelled.")))
        qt.QTimer.singleShot(0, advance)
        return job.on_end(lambda job: steps.close())

    def then(self, step: Callable[[Any], Any]) -> Self:
        """Passes the value through `step`, in Slicer's process. If that returns a job, this one waits for it."""
        self._steps.append(step)
        return self

    def on_progress(self, watcher: Progress) -> Self:
        self._watchers.append(watcher)
        return self

    def on_end(self, listener: Callable[["Job"], None]) -> Self:
        self._listeners.append(listener)
        return self

    def cancel(self) -> None:
        if self.running:
            self._stop()

    def wait(self) -> Any:
        """Returns the value or raises the error. Slicer keeps responding meanwhile."""
        if self.running:
            loop = qt.QEventLoop()
            self.on_end(lambda job: loop.quit())
            loop.exec_()
        self.cancel()  # still running only if the application is quitting
        if self.error:
            raise self.error
        return self.value

    def report(self, fraction: float, step: str) -> None:
        for watcher in self._watchers:
            watcher(fraction, step)

    def succeed(self, value: Any) -> None:
        try:
            while self._steps and not isinstance(value, Job):
                value = self._steps.pop(0)(value)
        except Exception as error:
            if not isinstance(error, InputError | OSError):
                logging.exception("LungNoduleCAD could not use the engine's result")
            self.fail(error)
            return
        if isinstance(value, Job):
            self._stop = value.cancel
            value.on_progress(self.report).on_end(self._take_over)
        else:
            self.value = value
            self._end()

    def fail(self, error: Exception) -> None:
        self.error = error
        self._end()

    def _take_over(self, inner: "Job") -> None:
        if inner.error:
            self.fail(inner.error)
        else:
            self.succeed(inner.value)

    def _end(self) -> None:
        self.running = False
        for listener in self._listeners:
            try:
                listener(self)
            except Exception:  # one listener's fault must not leave `wait` hanging
                logging.exception("LungNoduleCAD could not show the end of a job")
