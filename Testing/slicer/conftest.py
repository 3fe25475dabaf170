"""Fixtures on the headless host. Tests that import qt or slicer rely on this file having started it."""

import logging
import os
import sys
from pathlib import Path

import pytest

import host

host.start()
host.load_module("LungNoduleCAD")
SUPPORT = str(Path(__file__).with_name("support"))
sys.path.insert(0, SUPPORT)
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [SUPPORT, os.environ.get("PYTHONPATH")]))  # for the worker

import driving  # noqa: E402

import slicer  # noqa: E402
from LungNoduleCADLib.logic import cases  # noqa: E402
from LungNoduleCADLib.logic.worker import worker  # noqa: E402
from LungNoduleCADLib.scene.frame import Frame  # noqa: E402


@pytest.fixture(autouse=True)
def clean_scene(caplog):
    """Every test starts on an empty scene, and fails if anything reached Slicer's error log."""
    host.problems.clear()
    host.opened.clear()
    yield
    host.wait_until(lambda: not worker().busy)  # closing the scene on a job would cost the next test a cold start
    slicer.mrmlScene.Clear()
    slicer.app.processEvents()
    logged = [record.getMessage() for record in caplog.get_records("call") if record.levelno >= logging.ERROR]
    assert not host.problems + logged


@pytest.fixture
def panel():
    """The module's panel, entered, with its options as Slicer starts with them."""
    panel = driving.open_panel()
    yield panel
    for box in (panel.study.hide_box, panel.files.anonymous_box):
        box.checked = False
    panel.advanced.models.currentPath = ""
    panel.advanced.candidates.show("unet")
    panel.advanced.device.show("auto")
    slicer.util.selectModule("Welcome")


@pytest.fixture
def phantom_volume():
    return driving.add_image(driving.phantom())


@pytest.fixture
def phantom_case(phantom_volume):
    """Three marks and a weak one, made from the phantom's truth, so that review tests do not depend on the nets."""
    case = cases().add(Frame.of(phantom_volume), driving.phantom_reading())
    cases().show(case)
    return case


@pytest.fixture
def stub_engine(monkeypatch):
    """Call it with the name of a function in support/engine_stubs.py, which then takes the place of detection."""
    return lambda name: monkeypatch.setattr("LungNoduleCADLib.logic.detection.TASK", f"engine_stubs:{name}")
