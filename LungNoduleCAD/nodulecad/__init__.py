"""Finds, outlines, measures and rates lung nodules in chest CT. For research, not diagnosis."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Loaded on first use: Slicer's own process imports this package and must not pay for torch.
_EXPORTS = {
    "detect": "pipeline",
    "characterize": "pipeline",
    "compare": "followup",
    "load_scan": "ct",
    "load_reading": "store",
    "save_reading": "store",
    "Reading": "reading",
    "Nodule": "reading",
    "InputError": "errors",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'nodulecad' has no attribute {name!r}")
    return getattr(import_module(f"nodulecad.{_EXPORTS[name]}"), name)
