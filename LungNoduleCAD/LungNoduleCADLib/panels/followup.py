"""The NoduleFollowUp panel: choose two dates, compare, and check each row in the linked views."""

import qt

import slicer
from LungNoduleCADLib.logic import Job, cases
from LungNoduleCADLib.logic.followup import FollowUp, FollowUpLogic
from LungNoduleCADLib.module import MAIN_MODULE
from LungNoduleCADLib.panels import widgets
from LungNoduleCADLib.panels.desk import Desk, advanced_settings
from LungNoduleCADLib.panels.followup_pairs import PairsSection
from nodulecad.settings import RESEARCH_NOTICE


class FollowUpPanel(slicer.util.VTKObservationMixin):
    def __init__(self) -> None:
        super().__init__()
        self._entered = self._refreshing = False
        self._priors_seen: dict[FollowUp, object] = {}
        self.desk = desk = Desk(self.refresh)
        self.days = qt.QSpinBox()
        self.days.setRange(0, 36500)
        self.days.specialValueText = "From the DICOM dates"
        self.override_box = widgets.check_box(
            "Allow different patients", lambda on: None, "Compare although the ids differ, or the lungs look unalike."
        )
        self.prior_selector, self.current_selector = (
            widgets.node_selector(widgets.CT_CLASS, lambda volume: self._on_volume_chosen(), "Choose a chest CT")
            for _ in range(2)
        )
        self.compare_button = widgets.button("Compare", lambda: desk.attempt(self._compare))
        self.pairs = PairsSection(desk)
        self.review_button = widgets.button("Review the current scan and report", self._go_to_review)
        self.widget = self._lay_out()
        cases().listeners.append(self._on_readings_changed)
        for event in (slicer.mrmlScene.StartCloseEvent, slicer.mrmlScene.StartImportEvent):
            self.addObserver(slicer.mrmlScene, event, lambda *event: self.pairs.show(None))

    def enter(self) -> None:
        self._entered = True
        self._on_readings_changed()

    def exit(self) -> None:
        self._entered = False
        self.pairs.show(None)

    def cleanup(self) -> None:
        self.exit()
        self.removeObservers()
        cases().listeners.remove(self._on_readings_changed)

    def refresh(self) -> None:
        if not self._entered or self._refreshing or slicer.mrmlScene.IsBatchProcessing():
            return
        prior, current = self.prior_selector.currentNode(), self.current_selector.currentNode()
        follow_up = FollowUp.of(cases().of(current))
        if follow_up and follow_up.prior.volume is not prior:
            follow_up = None
        self.compare_button.enabled = bool(prior and current) and not self.desk.job_bar.running
        widgets.emphasize(self.compare_button, follow_up is None)
        self.review_button.visible = follow_up is not None
        self._refreshing = True  # showing a reading tells the listeners, and so comes back here
        try:
            self.pairs.show(follow_up)
        finally:
            self._refreshing = False

    def _lay_out(self) -> widgets.Widget:
        notice = widgets.label(RESEARCH_NOTICE)
        notice.enabled = False
        dates = ("Prior CT:", self.prior_selector), ("Current CT:", self.current_selector), ("Days apart:", self.days)
        widget = widgets.column(
            *(widgets.form(*dates), self.compare_button, self.desk.job_bar.widget, self.desk.status.widget),
            *(self.pairs.widget, self.review_button),
            *(widgets.section("Advanced", self.override_box, self.pairs.save_button), notice),
        )
        widget.layout().addStretch(1)
        return widget

    def _on_readings_changed(self) -> None:
        if self._refreshing:
            return
        follow_ups = list(filter(None, map(FollowUp.of, cases().all())))
        changed = [each for each in follow_ups if self._priors_seen.get(each) is not each.prior.reading]
        self._priors_seen = {each: each.prior.reading for each in follow_ups}
        for follow_up in changed:
            follow_up.take_prior_changes()
        if (
            self._entered
            and follow_ups
            and not (self.prior_selector.currentNode() or self.current_selector.currentNode())
        ):
            self.prior_selector.setCurrentNode(follow_ups[-1].prior.volume)
            self.current_selector.setCurrentNode(follow_ups[-1].current.volume)
        self.refresh()

    def _on_volume_chosen(self) -> None:
        """Neither the days nor the leave to ignore ids may carry over to other scans."""
        self.days.value, self.override_box.checked = 0, False
        self.desk.status.show()
        self.refresh()

    def _compare(self) -> Job:
        chosen = advanced_settings().logic()
        volumes = self.prior_selector.currentNode(), self.current_selector.currentNode()
        job = FollowUpLogic(chosen.device, chosen.models).start(
            *volumes, self.days.value or None, self.override_box.checked
        )
        return self.desk.job_bar.watch(job, "Reading the scans")

    def _go_to_review(self) -> None:
        slicer.util.selectModule(MAIN_MODULE)
