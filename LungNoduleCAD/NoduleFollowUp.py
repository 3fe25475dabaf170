"""The module's entry points. Slicer imports this file at start-up, so all else is imported on first use."""

from typing import TYPE_CHECKING, Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic, ScriptedLoadableModuleTest

from LungNoduleCADLib.module import MAIN_MODULE, Module, PanelWidget
from nodulecad.settings import Device

if TYPE_CHECKING:
    from LungNoduleCADLib.logic.followup import FollowUp


class NoduleFollowUp(Module):
    def __init__(self, parent: Any) -> None:
        help_text = (
            "Pairs the lung nodules of two dates and gives their growth. Choose both volumes, click <b>Compare</b>, "
            "then check each row in the linked views. Categories and the report are in <b>Lung Nodule CAD</b>."
        )
        super().__init__(parent, "Nodule Follow-up", help_text, dependencies=[MAIN_MODULE])


class NoduleFollowUpLogic(ScriptedLoadableModuleLogic):
    def __init__(self, device: Device = "auto", models: str | None = None) -> None:
        from LungNoduleCADLib.logic.followup import FollowUpLogic

        super().__init__()
        self._logic = FollowUpLogic(device, models)

    def compare(
        self, prior: Any, current: Any, days: int | None = None, allow_different_patients: bool = False
    ) -> "FollowUp":
        """Pairs the nodules of two volume nodes, detecting first on any that has no reading."""
        return self._logic.start(prior, current, days, allow_different_patients).wait()


class NoduleFollowUpWidget(PanelWidget):
    panel_name, logic_class = "LungNoduleCADLib.panels.followup:FollowUpPanel", NoduleFollowUpLogic


class NoduleFollowUpTest(ScriptedLoadableModuleTest):
    def test_a_nodule_that_grew_in_a_synthetic_chest_is_paired_and_measured(self) -> None:
        from LungNoduleCADLib.logic.self_tests import check_follow_up

        self.delayDisplay("Comparing two dates of a synthetic chest")
        check_follow_up(self)
        self.delayDisplay("Test passed")
