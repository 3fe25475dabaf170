"""The LungNoduleCAD panel: detect, review, report. All else is collapsed."""

from typing import Any

import qt

import slicer
from LungNoduleCADLib.logic import Cancelled, Case, Job, cases, samples
from LungNoduleCADLib.logic.worker import worker
from LungNoduleCADLib.logic.worklist import worklist
from LungNoduleCADLib.panels import widgets, wording
from LungNoduleCADLib.panels.adding import Adding
from LungNoduleCADLib.panels.advanced import AdvancedSection
from LungNoduleCADLib.panels.desk import Desk
from LungNoduleCADLib.panels.exam import ExamSection
from LungNoduleCADLib.panels.files import FilesSection
from LungNoduleCADLib.panels.keys import Keys
from LungNoduleCADLib.panels.marks import MarksSection
from LungNoduleCADLib.panels.nodule import NoduleSection
from LungNoduleCADLib.panels.report import ReportSection
from LungNoduleCADLib.panels.stepping import Stepping, place_of
from LungNoduleCADLib.panels.study import StudySection
from LungNoduleCADLib.panels.viewing import ViewingSection
from LungNoduleCADLib.scene import views
from LungNoduleCADLib.timers import one_shot
from nodulecad.settings import RESEARCH_NOTICE


class MainPanel(slicer.util.VTKObservationMixin):
    def __init__(self) -> None:
        super().__init__()
        self._entered = False
        self._follow_later = one_shot(self._follow_views)
        self.desk = desk = Desk(self.refresh)
        self.selector = widgets.node_selector(widgets.CT_CLASS, lambda volume: self._on_volume_chosen())
        self.sample_button = widgets.button("No scan? Try Slicer's CTChest sample", lambda: desk.attempt(self._sample))
        self.detect_button = widgets.button("Detect nodules", lambda: desk.attempt(self._detect))
        self.warnings = widgets.Status()
        self.next_step, self.scan_facts, self.nodule_facts = widgets.label(bold=True), widgets.label(), widgets.label()
        self.advanced = AdvancedSection()
        self.adding = Adding(desk, lambda: self.advanced.logic().options)
        self.marks, self.viewing = MarksSection(desk, self.adding), ViewingSection(desk)
        self.nodule, self.exam = NoduleSection(desk), ExamSection(desk)
        self.files = FilesSection(desk, self._on_opened)
        self.stepping = Stepping(desk, self._on_opened)
        self.report, self.study = (
            ReportSection(desk, self.files.write_report),
            StudySection(desk, self.files.write_decisions),
        )
        self.widget = self._lay_out()
        self.keys = self._bind_keys()
        for listeners in (cases().listeners, worklist().listeners):
            listeners.append(self.refresh)
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.StartCloseEvent, self._reset)

    def enter(self) -> None:
        self._entered = True
        self.keys.enable(True)
        self.removeObservers(self._on_views_changed)
        for node in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
            self.addObserver(node, "ModifiedEvent", self._on_views_changed)
        self._follow_views()
        self.desk.case = None  # so that it is shown afresh, whatever other modules did to the views
        self.refresh()
        self.desk.on_case(lambda case: case.update(case.with_lobes(case.reading)))()  # they may have made lobes

    def exit(self) -> None:
        self.adding.stop()
        views.set_mip(None)
        self._entered = False
        self.keys.enable(False)

    def cleanup(self) -> None:
        self.exit()
        self.removeObservers()
        for listeners in (cases().listeners, worklist().listeners):
            listeners.remove(self.refresh)
        self.keys.release()
        worker().shut_down()

    def refresh(self) -> None:
        if not self._entered or slicer.mrmlScene.IsBatchProcessing():
            return
        desk, volume = self.desk, self.selector.currentNode()
        case = cases().of(volume)
        if case is not desk.case:
            self._switch_to(case)
        self.sample_button.visible = volume is None
        self.detect_button.enabled = volume is not None and not desk.job_bar.running
        widgets.emphasize(self.detect_button, case is None or not case.fits_volume)
        warnings = [*(case.reading.warnings if case else ()), *cases().unreadable(volume), case and case.problem]
        self.warnings.show("\n".join(filter(None, warnings)), "warning")
        self.stepping.show(place_of(case))
        self.files.show(case)
        self.study.show(case)
        self._review.visible = case is not None
        if case:
            self._show(case)

    def _show(self, case: Case) -> None:
        self.next_step.text = wording.next_step(case)
        self.scan_facts.text = wording.scan_facts(case.reading)
        widgets.set_text(self.nodule_facts, wording.nodule_facts(case.current) if case.current else [])
        for part in (self.marks, self.adding, self.viewing, self.report, self.nodule, self.exam):
            part.show(case)

    def _switch_to(self, case: Case | None) -> None:
        self.desk.case = case
        self.adding.stop()
        views.set_mip(None)
        cases().show(case)

    def _lay_out(self) -> widgets.Widget:
        rule = qt.QFrame()
        rule.setFrameShape(qt.QFrame.HLine)
        rule.setFrameShadow(qt.QFrame.Sunken)
        self._review = widgets.column(
            *(self.scan_facts, self.next_step, self.marks.widget, self.viewing.widget, self.nodule_facts),
            *(rule, self.report.widget, self.nodule.widget, self.exam.widget),
        )
        widget = widgets.column(
            *(self.stepping.widget, widgets.form(("Chest CT:", self.selector)), self.sample_button, self.detect_button),
            *(self.desk.job_bar.widget, self.desk.status.widget, self.warnings.widget, self._review),
            *(self.files.widget, self.study.widget, self.advanced.widget, widgets.label(RESEARCH_NOTICE)),
        )
        widget.layout().addStretch(1)
        return widget

    def _bind_keys(self) -> Keys:
        """Keys that Slicer's views leave free."""
        marks, viewing = self.marks, self.viewing
        buttons = {
            **{"N": marks.next_button, "P": marks.previous_button, "Z": marks.undo_button, "I": self.adding.button},
            **{"A": marks.accept_button, "X": marks.reject_button},
            **{"H": viewing.hide_box, "M": viewing.mip_box, "W": viewing.soft_tissue_box},
        }
        return Keys(buttons | self.stepping.keys, self.widget, repeating="NP")

    def _on_volume_chosen(self) -> None:
        volume = self.selector.currentNode()
        if self._entered and not slicer.mrmlScene.IsBatchProcessing():
            self.desk.status.show()
            if volume and volume.GetImageData():
                views.show_volume(volume)
            self.refresh()

    def _on_views_changed(self, *event: object) -> None:
        self._follow_later.start(0)

    def _follow_views(self) -> None:
        """Loading a scan puts it in the views, and the last one's marks must not stay on top of it."""
        chosen, shown = self.selector.currentNode(), views.background_volume()
        if (
            self._entered
            and shown
            and shown.GetClassName() == widgets.CT_CLASS
            and not (chosen and views.shows(chosen))
        ):
            self.selector.setCurrentNode(shown)

    def _reset(self, *event: object) -> None:
        self.desk.case = None
        self.adding.stop()
        self.desk.status.show()

    def _sample(self) -> None:
        self.selector.setCurrentNode(samples.load_ct_chest())

    def _detect(self) -> None:
        volume = self.selector.currentNode()
        options = {"candidates": self.advanced.candidates.value, "hide_marks": self.study.hide_box.checked}
        job = self.desk.job_bar.watch(self.advanced.logic().start(volume, **options), "Reading the scan")
        job.on_end(lambda job: self._on_detected(job, volume))

    def _on_detected(self, job: Job, volume: Any) -> None:
        status, selected = self.desk.status, volume is self.selector.currentNode()
        if slicer.mrmlScene.IsClosing():
            return
        if job.error:
            cancelled = isinstance(job.error, Cancelled)
            lead = "Detection stopped" if cancelled else "Detection failed"
            earlier = " The reading below is from an earlier run." if self.desk.case else ""
            status.show(f"{lead} on {volume.GetName()}. {job.error}{earlier}", "warning" if cancelled else "error")
        elif not selected:
            status.show(f"Detection on {volume.GetName()} is done. Select that volume to review it.")
        elif self._entered:
            views.set_window(volume, views.LUNG_WINDOW)
            cases().show(job.value)
        self.refresh()

    def _on_opened(self, case: Case) -> None:
        self.selector.setCurrentNode(case.volume)
