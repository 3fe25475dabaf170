"""A reading's folder: opening one, saving to it, and the report."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt

import slicer
from LungNoduleCADLib.logic import Case, Job, folders
from LungNoduleCADLib.panels import widgets
from LungNoduleCADLib.panels.desk import Desk
from nodulecad.export import Written


class FilesSection:
    def __init__(self, desk: Desk, on_opened: Callable[[Case], None]) -> None:
        self._desk, self._on_opened = desk, on_opened
        self.open_button = widgets.button("Open a reading…", lambda: desk.attempt(self._open))
        self.save_button = widgets.button("Save", desk.on_case(self._save), "For the command line, or another reader.")
        self.save_as_button = widgets.button("Save to…", desk.on_case(self._save_as))
        self.folder = widgets.label()
        self.anonymous_box = widgets.check_box("Anonymous report: no name, id, dates or DICOM files", lambda on: None)
        buttons = widgets.row(self.open_button, self.save_button, self.save_as_button)
        self.widget = widgets.section("Files", buttons, self.folder, self.anonymous_box)

    def show(self, case: Case | None) -> None:
        self.open_button.enabled = idle = not self._desk.job_bar.running
        self.save_button.enabled = self.save_as_button.enabled = idle and case is not None
        folder = folders.folder_of(case) if case else None
        widgets.set_text(self.folder, [f"Folder: {folder}" if folder else f"New folders go in {folders.home()}"])

    def write_report(self, case: Case) -> Job | None:
        job = self._save(case, report=True, anonymous=self.anonymous_box.checked)
        return job and job.then(lambda written: qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(written.files[0])))

    def write_decisions(self, case: Case) -> Job | None:
        return self._save(case, decisions=True)

    def _open(self) -> Job | None:
        if folder := widgets.ask_for_folder(self.widget, "Open a reading's folder", folders.home()):
            return self._desk.job_bar.watch(folders.open_reading(folder), "Opening").then(self._on_opened)
        return None

    def _save_as(self, case: Case) -> Job | None:
        folder = widgets.ask_for_folder(self.widget, "Save the reading to a folder", folders.home())
        return self._save(case, folder) if folder else None

    def _save(self, case: Case, folder: Path | None = None, **options: Any) -> Job | None:
        case.settle()
        folder = folder or folders.folder_of(case)
        replace = bool(folder and folders.holds_other_work(case, folder))
        question = f"{folder} holds other results, or ones that were changed elsewhere. Replace them?"
        if replace and not slicer.util.confirmYesNoDisplay(question):
            self._desk.status.show("Nothing was written. Choose another folder with Files > Save to.", "warning")
            return None
        return self._desk.job_bar.watch(folders.save(case, folder, replace, **options), "Writing").then(self._announce)

    def _announce(self, written: Written) -> Written:
        self._desk.status.show("\n".join([f"Saved in {Path(written.files[0]).parent}", *written.notes]))
        return written
