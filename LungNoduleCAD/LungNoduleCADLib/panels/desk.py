"""What the parts of the panel share: the reading on show, the message line and the progress bar."""

from collections.abc import Callable
from typing import Any

import slicer
from LungNoduleCADLib.install import InstallError
from LungNoduleCADLib.logic import Cancelled, Case, EngineError, Job
from LungNoduleCADLib.module import MAIN_MODULE
from LungNoduleCADLib.panels.advanced import AdvancedSection
from LungNoduleCADLib.panels.job_bar import JobBar
from LungNoduleCADLib.panels.widgets import Status
from nodulecad.errors import InputError
from nodulecad.guidelines import Assessment, assess
from nodulecad.reading import Reading


def advanced_settings() -> AdvancedSection:
    """The main panel's, which hold in every module."""
    return slicer.util.getModuleWidget(MAIN_MODULE).panel.advanced


class Desk:
    def __init__(self, refresh: Callable[[], None]) -> None:
        self.case: Case | None = None
        self.status, self.job_bar = Status(), JobBar()
        self.refresh = refresh
        self._assessed: tuple[Reading, Assessment] | None = None

    def assessment(self, reading: Reading) -> Assessment:
        if self._assessed is None or self._assessed[0] is not reading:
            self._assessed = reading, assess(reading)
        return self._assessed[1]

    def attempt(self, action: Callable[[], Any]) -> None:
        """Does what the user asked, and shows a refusal in the panel, whether it comes now or from a job."""
        self.status.show()
        try:
            if isinstance(job := action(), Job):
                job.on_end(self._show_failure)
        except (InputError, InstallError, OSError, EngineError, Cancelled) as error:
            self.status.show(str(error), "error")
        self.refresh()  # also puts back a control whose change was refused

    def on_case(self, action: Callable[..., Any]) -> Callable[..., None]:
        """A slot that calls `action(case, ...)` if a reading is on show."""

        def slot(*args: Any) -> None:
            if case := self.case:
                self.attempt(lambda: action(case, *args))

        return slot

    def _show_failure(self, job: Job) -> None:
        if job.error:
            self.status.show(str(job.error), "info" if isinstance(job.error, Cancelled) else "error")
        self.refresh()
