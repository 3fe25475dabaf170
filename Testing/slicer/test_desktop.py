"""What desktop Slicer does by its source, and the slicer-core wheels alone would not show."""

import gc
import os
import platform
import weakref

import driving
import numpy as np
import pytest

import slicer
from LungNoduleCADLib import install
from LungNoduleCADLib.logic import cases
from LungNoduleCADLib.scene import views
from LungNoduleCADLib.scene.frame import Frame


def small_volume():
    return slicer.util.addVolumeFromArray(np.zeros((5, 5, 5), np.int16))


def test_the_engine_does_not_inherit_slicers_itk_plugins():
    python = install.engine_python()
    assert os.environ["ITK_AUTOLOAD_PATH"]
    assert not python.process_environment().contains("ITK_AUTOLOAD_PATH")


@pytest.mark.parametrize(
    ("kernel", "outside", "expected"),
    [
        ("RELEASE_ARM64_T6000", True, ("/usr/bin/arch", ["-arm64", "python", "-P"])),
        ("RELEASE_ARM64_T6000", False, ("python", ["-P"])),
        ("RELEASE_X86_64", True, ("python", ["-P"])),
    ],
)
def test_on_apple_silicon_an_outside_python_is_started_natively(monkeypatch, kernel, outside, expected):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "version", lambda: f"Darwin Kernel Version 24.1.0: root:xnu-11215/{kernel}")
    assert install.EnginePython("python", outside=outside).command("-P") == expected


def test_deleting_a_volume_clears_only_its_own_choice_and_selects_no_other():
    panel = slicer.util.getModuleWidget("NoduleFollowUp").panel
    other, prior, _ = small_volume(), small_volume(), small_volume()
    panel.prior_selector.setCurrentNode(prior)
    panel.days.value = 200
    slicer.mrmlScene.RemoveNode(other)
    assert panel.days.value == 200
    slicer.mrmlScene.RemoveNode(prior)
    assert panel.days.value == 0 and panel.prior_selector.currentNode() is None


def test_closing_the_scene_frees_its_readings(phantom_volume):
    case = weakref.ref(cases().add(Frame.of(phantom_volume), driving.phantom_reading()))
    slicer.mrmlScene.Clear()
    gc.collect()
    assert case() is None


def test_3d_cameras_move_to_the_volume_and_keep_their_direction():
    camera = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLCameraNode")
    camera.SetFocalPoint(50, 0, 0)
    camera.SetPosition(50, 500, 0)
    views.center_3d_views_on(small_volume())
    assert (camera.GetFocalPoint(), camera.GetPosition()) == ((2, 2, 2), (2, 502, 2))
