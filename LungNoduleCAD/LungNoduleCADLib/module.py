"""What the modules' entry points share. Slicer imports this at start-up, so it imports nothing heavy."""

import pkgutil
from typing import Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleWidget

from nodulecad.settings import RESEARCH_NOTICE

MAIN_MODULE, BATCH_MODULE = "LungNoduleCAD", "NoduleBatch"


class Module(ScriptedLoadableModule):
    def __init__(self, parent: Any, title: str, help_text: str, dependencies: list[str]) -> None:
        super().__init__(parent)
        parent.title = title
        parent.categories = ["Quantification"]
        parent.dependencies = dependencies
        parent.contributors = ["The LungNoduleCAD contributors"]
        parent.helpText = f"{help_text} {RESEARCH_NOTICE}"
        parent.acknowledgementText = "The models were trained on LIDC-IDRI (CC BY 3.0) and LUNA16 (CC BY 4.0)."


class PanelWidget(ScriptedLoadableModuleWidget):
    """Passes Slicer's calls on to a panel, which is imported when the module is first opened."""

    panel_name: str  # "package.module:class"
    logic_class: type

    def setup(self) -> None:
        super().setup()
        self.logic = self.logic_class()
        self.panel = pkgutil.resolve_name(self.panel_name)()
        self.layout.addWidget(self.panel.widget)
        if getattr(self.parent, "isEntered", False):  # Reload sets up a new widget, and does not enter it
            self.enter()

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self.panel.cleanup()
