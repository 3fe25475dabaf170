"""The module's entry points. Slicer imports this file at start-up, so all else is imported on first use."""

from typing import TYPE_CHECKING, Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic, ScriptedLoadableModuleTest

from LungNoduleCADLib.module import Module, PanelWidget
from nodulecad.settings import Device

if TYPE_CHECKING:
    from LungNoduleCADLib.logic import Case, Detection, Job


class LungNoduleCAD(Module):
    def __init__(self, parent: Any) -> None:
        help_text = (
            "Finds, outlines and measures lung nodules in a chest CT. Choose a volume, click <b>Detect nodules</b>, "
            "accept or reject each mark, and click <b>Report</b>. Keys: <b>N</b> next, <b>P</b> previous, <b>A</b> "
            "accept, <b>X</b> reject, <b>Z</b> undo, <b>I</b> add a nodule, <b>H</b> hide the marks, <b>M</b> MIP."
        )
        super().__init__(parent, "Lung Nodule CAD", help_text, dependencies=["Markups", "Segmentations"])


class LungNoduleCADLogic(ScriptedLoadableModuleLogic):
    """Runs all the stages. `LungNoduleCADLib.logic` has a class for each; docs/scripting.md has examples."""

    def __init__(self, device: Device = "auto", models: str | None = None) -> None:
        from LungNoduleCADLib.logic import DetectionLogic

        super().__init__()
        self._detection = DetectionLogic(device, models)

    def detect(self, volume: Any, threshold: float | None = None, region: Any = None, **options: Any) -> "Detection":
        """Finds and shows the nodules of a volume node. Returns the reading and its nodes."""
        return self._detection.detect(volume, threshold, region, **options)

    def start(self, volume: Any, threshold: float | None = None, region: Any = None, **options: Any) -> "Job":
        """As `detect`, but returns at once with a job to watch or cancel, whose value is the `Case`."""
        return self._detection.start(volume, threshold, region, **options)

    def case(self, volume: Any) -> "Case":
        """The volume's reading, to review it."""
        return self._detection.case(volume)


class LungNoduleCADWidget(PanelWidget):
    panel_name, logic_class = "LungNoduleCADLib.panels.main:MainPanel", LungNoduleCADLogic


class LungNoduleCADTest(ScriptedLoadableModuleTest):
    def test_nodules_of_a_synthetic_chest_land_where_they_were_drawn(self) -> None:
        from LungNoduleCADLib.logic.self_tests import check_detection

        self.delayDisplay("Detecting nodules in a synthetic chest")
        check_detection(self)
        self.delayDisplay("Test passed")
