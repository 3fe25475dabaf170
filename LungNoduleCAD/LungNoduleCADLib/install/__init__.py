"""Gets the engine a Python with its packages, without changing any package that Slicer has."""

from LungNoduleCADLib.install.errors import InstallError
from LungNoduleCADLib.install.first_run import ensure_engine
from LungNoduleCADLib.install.python import EnginePython, engine_python, use_outside_python
from LungNoduleCADLib.install.setting import settings_widget

__all__ = ["EnginePython", "InstallError", "engine_python", "ensure_engine", "settings_widget", "use_outside_python"]
