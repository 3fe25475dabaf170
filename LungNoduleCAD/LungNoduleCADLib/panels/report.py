"""The context, the category, the signature and the report."""

from collections.abc import Callable

import qt

from LungNoduleCADLib.logic import Case, Job, folders
from LungNoduleCADLib.panels import widgets, wording
from LungNoduleCADLib.panels.desk import Desk
from nodulecad import review
from nodulecad.reading import Context


class ReportSection:
    def __init__(self, desk: Desk, write_report: Callable[[Case], Job | None]) -> None:
        self._desk = desk
        self._named: tuple[Case, str | None] | None = None
        self._signer = ""  # offered again along a worklist
        self.contexts = {context: self._context_button(context) for context in Context}
        self.headline, self.verdict = widgets.label(bold=True), widgets.label()
        self.reader = widgets.line_edit("Reader's name")
        self.sign_button = widgets.button("Sign", desk.on_case(self._sign), "A later edit reopens the draft.")
        self.report_button = widgets.button("Report", desk.on_case(write_report), "Writes the report and opens it.")
        self.widget = widgets.column(
            widgets.row(qt.QLabel("Context:"), *self.contexts.values()),
            self.headline,
            self.verdict,
            widgets.row(self.reader, self.sign_button, self.report_button),
        )

    def show(self, case: Case) -> None:
        reading = case.reading
        assessment = self._desk.assessment(reading)
        for context, button in self.contexts.items():
            button.checked = context == reading.context
        widgets.set_text(self.headline, [wording.headline(reading, assessment)] if reading.context else [])
        widgets.set_text(self.verdict, wording.verdict(assessment) if reading.context else [])
        if self._named != (case, reading.reader):
            self._named = case, reading.reader
            self.reader.text = reading.reader or (self._signer if folders.batch_of(case) else "")
        self.sign_button.enabled = reading.is_draft and not case.busy
        self.report_button.enabled = bool(reading.context) and case.fits_volume and not self._desk.job_bar.running
        widgets.emphasize(self.report_button, self.report_button.enabled and not reading.unreviewed)

    def _context_button(self, context: Context) -> widgets.Widget:
        button = qt.QRadioButton(context.capitalize())
        button.toolTip = "Lung-RADS v2022" if context == Context.SCREENING else "Fleischner 2017"
        button.autoExclusive = False  # or neither could be shown as unchosen
        choose = self._desk.on_case(lambda case: case.apply(review.set_context, context))
        button.connect("clicked()", lambda: choose())
        return button

    def _sign(self, case: Case) -> None:
        case.settle()
        case.apply(review.sign, self.reader.text)
        self._signer = self.reader.text
