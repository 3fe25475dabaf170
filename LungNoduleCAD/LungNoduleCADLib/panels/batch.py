"""The NoduleBatch panel: start a batch or open one, then work down its list."""

from collections.abc import Callable
from pathlib import Path

import qt

import slicer
from LungNoduleCADLib.logic import Cancelled, Job, cases, folders
from LungNoduleCADLib.logic.batch import BatchLogic
from LungNoduleCADLib.logic.worklist import worklist
from LungNoduleCADLib.module import MAIN_MODULE
from LungNoduleCADLib.panels import widgets
from LungNoduleCADLib.panels.batch_list import ListSection
from LungNoduleCADLib.panels.desk import Desk, advanced_settings
from LungNoduleCADLib.panels.keys import Keys
from LungNoduleCADLib.panels.stepping import Stepping
from nodulecad.errors import InputError
from nodulecad.settings import RESEARCH_NOTICE


class BatchPanel:
    def __init__(self) -> None:
        self._entered = False
        self.run_desk, self.desk = Desk(self.refresh), Desk(self.refresh)  # scans open while the batch runs
        self.scans = widgets.line_edit("A folder of scans or DICOM series, a manifest, or one scan")
        self.results = widgets.line_edit("A new folder, or a batch to resume")
        for edit in (self.scans, self.results):
            edit.setFocusPolicy(qt.Qt.ClickFocus)  # or Qt may hand it the focus, and it would swallow the keys
        self.start_button = widgets.button(
            "Start", lambda: self.run_desk.attempt(self._start), "With the Advanced settings of Lung Nodule CAD."
        )
        self.open_button = widgets.button("Open a batch…", lambda: self.desk.attempt(self._open))
        self.stepping = Stepping(self.desk, lambda case: slicer.util.selectModule(MAIN_MODULE))
        self.stepping.list_button.hide()
        self.list = ListSection(lambda index: self.stepping.open(lambda: worklist().open(index)))
        self.widget = self._lay_out()
        self.keys = Keys(self.stepping.keys, self.widget)
        for listeners in (worklist().listeners, cases().listeners):
            listeners.append(self.refresh)

    def enter(self) -> None:
        self._entered = True
        self.keys.enable(True)
        if folder := worklist().folder:  # others may have reviewed meanwhile
            self.desk.attempt(lambda: worklist().load(folder))
        self.refresh()

    def exit(self) -> None:
        self._entered = False
        self.keys.enable(False)

    def cleanup(self) -> None:
        self.exit()
        self.keys.release()
        for listeners in (worklist().listeners, cases().listeners):
            listeners.remove(self.refresh)

    def refresh(self) -> None:
        job, bar = BatchLogic.latest, self.run_desk.job_bar
        if job and job.running and job is not bar.job:  # from the console too
            bar.watch(job, "Looking for scans").on_end(self._on_ended)
        if self._entered:
            self.start_button.enabled = not bar.running
            widgets.emphasize(self.start_button, worklist().folder is None)
            self.stepping.show()
            self.list.show(worklist())

    def _lay_out(self) -> widgets.Widget:
        self.browse_buttons = (
            _browser("Folder…", self.scans, lambda: widgets.ask_for_folder(self.widget, "Choose the scans' folder")),
            _browser("File…", self.scans, lambda: qt.QFileDialog.getOpenFileName(self.widget, "Choose a file")),
            _browser(
                "Folder…", self.results, lambda: widgets.ask_for_folder(self.widget, "Choose the results' folder")
            ),
        )
        paths = widgets.form(
            ("Scans:", widgets.row(self.scans, *self.browse_buttons[:2])),
            ("Results:", widgets.row(self.results, self.browse_buttons[2])),
        )
        widget = widgets.column(
            *(paths, widgets.row(self.start_button, self.open_button)),
            *(self.run_desk.job_bar.widget, self.run_desk.status.widget, self.list.widget, self.stepping.widget),
            *(self.desk.job_bar.widget, self.desk.status.widget, widgets.label(RESEARCH_NOTICE)),
        )
        widget.layout().addStretch(1)
        return widget

    def _leave_fields(self) -> None:
        """On macOS, a click on a button leaves the focus where it was."""
        for edit in (self.scans, self.results):
            edit.clearFocus()

    def _start(self) -> None:
        self._leave_fields()
        if not widgets.path_in(self.scans):
            raise InputError("There are no scans to read. Choose a folder, a manifest or a scan.")
        if not widgets.path_in(self.results):
            self.results.text = str(folders.new_folder())
        advanced = advanced_settings()
        chosen = advanced.logic()
        paths = map(widgets.path_in, (self.scans, self.results))
        BatchLogic(chosen.device, chosen.models).start(*paths, candidates=advanced.candidates.value)

    def _on_ended(self, job: Job) -> None:
        status = self.run_desk.status
        if isinstance(job.error, Cancelled):
            status.show("The batch was stopped. What is done is kept, and Start finishes the rest.", "warning")
        elif job.error:
            status.show(str(job.error), "error")
        else:
            outcome = job.value
            skipped = f" Series that are no CT volumes, listed in skipped.csv: {outcome.skipped}." * bool(
                outcome.skipped
            )
            said = f"The batch has ended: {outcome.done} done, {outcome.failed} failed.{skipped}"
            status.show(said, "warning" if outcome.failed else "info")
        self.refresh()

    def _open(self) -> Job | None:
        self._leave_fields()
        folder = widgets.ask_for_folder(self.widget, "Open a batch's folder", folders.home())
        return worklist().load(folder) if folder else None


def _browser(text: str, edit: widgets.Widget, ask: Callable[[], Path | str | None]) -> widgets.Widget:
    return widgets.button(text, lambda: edit.setText(str(ask() or edit.text)))
