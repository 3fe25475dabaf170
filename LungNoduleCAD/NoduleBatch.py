"""The module's entry points. Slicer imports this file at start-up, so all else is imported on first use."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic, ScriptedLoadableModuleTest

from LungNoduleCADLib.module import MAIN_MODULE, Module, PanelWidget
from nodulecad.settings import Device

if TYPE_CHECKING:
    from LungNoduleCADLib.logic import Job
    from LungNoduleCADLib.logic.worklist import Worklist


class NoduleBatch(Module):
    def __init__(self, parent: Any) -> None:
        help_text = (
            "Detects lung nodules in many scans, and lists the scans with the most suspicious first. Choose the scans, "
            "click <b>Start</b>, then click a row to review it. Keys: <b>J</b> next scan, <b>K</b> previous scan. "
            "Reviews are saved as you go."
        )
        super().__init__(parent, "Nodule Batch", help_text, dependencies=[MAIN_MODULE])


class NoduleBatchLogic(ScriptedLoadableModuleLogic):
    def __init__(self, device: Device = "auto", models: str | None = None) -> None:
        from LungNoduleCADLib.logic.batch import BatchLogic

        super().__init__()
        self._logic = BatchLogic(device, models)

    def start(self, inputs: str | Path | Sequence[str | Path], out: str | Path, **options: Any) -> "Job":
        """Starts or resumes a batch, and returns at once with a job to watch, wait for or cancel."""
        return self._logic.start(inputs, out, **options)

    def worklist(self, folder: str | Path) -> "Worklist":
        """Lists a batch's scans, also while it runs."""
        from LungNoduleCADLib.logic.worklist import worklist

        return worklist().load(folder).wait()


class NoduleBatchWidget(PanelWidget):
    panel_name, logic_class = "LungNoduleCADLib.panels.batch:BatchPanel", NoduleBatchLogic


class NoduleBatchTest(ScriptedLoadableModuleTest):
    def test_a_batch_reads_a_synthetic_chest_and_refuses_a_file_that_is_no_scan(self) -> None:
        from LungNoduleCADLib.logic.self_tests import check_batch

        self.delayDisplay("Running a batch on a synthetic chest")
        check_batch(self)
        self.delayDisplay("Test passed")
