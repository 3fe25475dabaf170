"""The check before the engine starts, and the question on first use."""

import sys
from importlib import invalidate_caches

from packaging.requirements import Requirement

import slicer
from LungNoduleCADLib.install.dialog import progress_dialog
from LungNoduleCADLib.install.errors import CancelledError
from LungNoduleCADLib.install.packages import TorchOutOfReachError, install_packages
from LungNoduleCADLib.install.python import EnginePython, check_outside_python, engine_python, packages_folder
from LungNoduleCADLib.install.requirements import engine_requirements, unmet, unmet_with_dependencies
from LungNoduleCADLib.install.torch_builds import TorchBuild, torch_builds

OTHER_PACKAGES_MB = 50  # all but torch, rounded up

_ready: EnginePython | None = None


def ensure_engine() -> bool:
    """Makes sure that the engine can start, asking before any download. Costs nothing after the first success.

    False if the user declines or cancels. Raises InstallError on a failure, after which it can be called again.
    """
    global _ready
    python = engine_python()
    if python != _ready:
        if python.outside:
            check_outside_python(python.program)
        elif not _complete() and not _offer():
            return False
        _ready = python
    return True


def _complete() -> bool:
    invalidate_caches()
    return not unmet_with_dependencies(engine_requirements(), [str(packages_folder()), *sys.path])


def _offer() -> bool:
    wanted = engine_requirements()
    torch = [requirement for requirement in wanted if requirement.name == "torch"]
    if not unmet(torch, sys.path):
        return _install(wanted, None)
    best, *second_best = torch_builds()
    try:
        return _install(wanted, best)
    except TorchOutOfReachError:
        preface = f"torch {best.description} could not be fetched from {best.index}. PyPI has another build.\n\n"
        return _install(wanted, second_best[0], preface)


def _install(wanted: list[Requirement], torch: TorchBuild | None, preface: str = "") -> bool:
    if not slicer.util.confirmOkCancelDisplay(preface + _question(wanted, torch), "Install packages for LungNoduleCAD"):
        return False
    try:
        with progress_dialog() as (show, cancelled):
            install_packages(wanted, torch, packages_folder(), show, cancelled)
    except CancelledError:
        return False
    return True


def _question(wanted: list[Requirement], torch: TorchBuild | None) -> str:
    names = dict.fromkeys(each.name for each in unmet_with_dependencies(wanted, sys.path))
    listed = ", ".join(f"torch ({torch.description})" if torch and name == "torch" else name for name in names)
    megabytes = OTHER_PACKAGES_MB + (torch.download_mb if torch else 0)
    size = f"{megabytes} MB" if megabytes < 1000 else f"{megabytes / 1000:.1f} GB"
    sources = f"PyPI and {torch.index}" if torch and torch.index else "PyPI"
    return (
        f"LungNoduleCAD needs these Python packages: {listed}.\n\n"
        f"Download about {size} from {sources} now?\n\n"
        f"They go into {packages_folder()}. Slicer's own packages stay as they are, and no restart is needed."
    )
