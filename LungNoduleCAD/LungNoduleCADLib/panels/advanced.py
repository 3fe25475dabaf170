"""How detection runs."""

from typing import get_args

import ctk

from LungNoduleCADLib import install
from LungNoduleCADLib.logic import DetectionLogic
from LungNoduleCADLib.panels.widgets import Choice, section
from nodulecad.settings import CandidateMethod, Device

_NAMES = {
    "unet": "U-Net",
    "log": "Laplacian of Gaussian",
    "both": "Both, merged",
    "auto": "NVIDIA GPU if any, else CPU",
    "cpu": "CPU",
    "cuda": "NVIDIA GPU (CUDA)",
    "mps": "Apple GPU (MPS)",
}


class AdvancedSection:
    def __init__(self) -> None:
        self.candidates, self.device = (
            Choice({value: _NAMES[value] for value in get_args(kind.__value__)}, lambda value: None)
            for kind in (CandidateMethod, Device)
        )
        self.models = ctk.ctkPathLineEdit()
        self.models.filters = ctk.ctkPathLineEdit.Dirs
        self.models.toolTip = (
            "A folder from 'nodulecad train' or 'nodulecad benchmark': fine-tuned nets, or a published method. "
            "Leave it empty for the models that come with the module."
        )
        self.widget = section(
            "Advanced",
            ("Candidates:", self.candidates.widget),
            ("Device:", self.device.widget),
            ("Models or method:", self.models),
            install.settings_widget(),
        )

    def logic(self) -> DetectionLogic:
        return DetectionLogic(self.device.value, self.models.currentPath.strip() or None)
