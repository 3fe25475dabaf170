"""Progress and Cancel, for as long as a job runs."""

import qt

from LungNoduleCADLib.logic import Job
from LungNoduleCADLib.panels.widgets import button, row


class JobBar:
    def __init__(self) -> None:
        self.job: Job | None = None
        self.bar = qt.QProgressBar()
        self.cancel_button = button("Cancel", self.cancel)
        self.widget = row(self.bar, self.cancel_button)
        self.widget.hide()

    @property
    def running(self) -> bool:
        return bool(self.job and self.job.running)

    def watch(self, job: Job, step: str) -> Job:
        self.job = job
        self._show(0, step)
        self.widget.show()
        return job.on_progress(self._show).on_end(self._let_go)

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()

    def _show(self, fraction: float, step: str) -> None:
        self.bar.value = round(100 * fraction)
        self.bar.format = f"{step}: %p%"

    def _let_go(self, job: Job) -> None:
        if job is self.job:  # or its value would keep a closed scan in memory
            self.job = None
            self.widget.hide()
