"""Runs Slicer module code without desktop Slicer. Import this before `slicer` or `qt`; see README.md."""

import sys
from importlib import import_module
from pathlib import Path

from host import qt

sys.modules["qt"] = qt

# slicer-core imports every file of any folder named "slicer" on the path, which would include Testing/slicer.
_path = sys.path.copy()
sys.path[:] = [entry for entry in _path if Path(entry).resolve() != Path(__file__).resolve().parents[1]]
import_module("slicer")
sys.path[:] = _path

from host.bootstrap import opened, problems, start, wait_until  # noqa: E402
from host.dicom import load_through_database  # noqa: E402
from host.scripted import load_module, select_module  # noqa: E402
from host.user import choose, click_row, press, type_text  # noqa: E402
from host.views import click, live_views, render_3d, render_slice  # noqa: E402

__all__ = [
    "choose",
    "click",
    "click_row",
    "live_views",
    "load_module",
    "load_through_database",
    "opened",
    "press",
    "problems",
    "render_3d",
    "render_slice",
    "select_module",
    "start",
    "type_text",
    "wait_until",
]
