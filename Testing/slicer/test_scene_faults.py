"""Volumes and runs as they come in Slicer. Field faults 6, 7 and 30, and refusals arriving in the panel."""

import math

import driving
import numpy as np
import pytest
import SimpleITK as sitk
import vtk
from driving import MISSED, ras

import host
import slicer
from LungNoduleCADLib.logic import DetectionLogic, MeasurementLogic, cases
from LungNoduleCADLib.logic.worker import worker
from LungNoduleCADLib.scene.frame import changes_sizes
from nodulecad.errors import InputError
from nodulecad.phantom import NODULES

SOLID = (NODULES[0], MISSED)


def linear(shift=(0, 0, 0), turn=0, scale=(1, 1, 1), parent=None):
    transform = vtk.vtkTransform()
    transform.Translate(*shift)
    transform.RotateWXYZ(turn, 1, 0.5, 2)
    transform.Scale(*scale)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    node.SetMatrixTransformToParent(transform.GetMatrix())
    node.SetAndObserveTransformNodeID(parent and parent.GetID())
    return node


def warp(mm):
    """Shifts by up to `mm` sideways and lengthwise, smoothly with height."""
    field = vtk.vtkImageData(dimensions=(2, 2, 41), origin=(-400, -400, -450), spacing=(800, 800, 15))
    field.AllocateScalars(vtk.VTK_DOUBLE, 3)
    transform = slicer.vtkOrientedGridTransform()
    transform.SetDisplacementGridData(field)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode")
    node.SetAndObserveTransformToParent(transform)
    slicer.util.arrayFromGridTransform(node)[:] = mm * np.sin(np.arange(41) / 6)[:, None, None, None] * [0.8, 0, 0.6]
    slicer.util.arrayFromGridTransformModified(node)
    return node


def displayed(volume, lps):
    world = [0.0] * 3
    volume.TransformPointToWorld(ras(lps), world)
    return world


def check_marks_lie_on_the_displayed_volume(case):
    for drawn in SOLID:
        place = displayed(case.volume, drawn.center_lps)
        (index,) = (i for i, point in enumerate(driving.points(case)) if math.dist(point, place) < 2)
        nodule = case.reading.reported[index]
        case.select(nodule.number)
        assert math.dist(driving.view_centers()[0], place) < 3
        inside = driving.segment_voxels(case, f"Nodule_{nodule.number}")
        assert np.median(slicer.util.arrayFromVolume(case.volume)[inside]) > -100


def test_under_rigid_transforms_the_result_is_the_same_and_follows_the_volume(panel, phantom_volume):
    clean = worker().submit("nodulecad.pipeline:detect", phantom_volume).wait()
    inner = linear((30, 0, 0), 20)
    phantom_volume.SetAndObserveTransformNodeID(inner.GetID())
    time = phantom_volume.GetImageData().GetMTime()
    case = driving.detect(panel)
    assert [n.measurements for n in case.reading.nodules] == [n.measurements for n in clean.nodules]
    assert phantom_volume.GetParentTransformNode() is inner and phantom_volume.GetImageData().GetMTime() == time
    check_marks_lie_on_the_displayed_volume(case)
    phantom_volume.SetAndObserveTransformNodeID(linear((0, -25, 10), -15, parent=inner).GetID())
    check_marks_lie_on_the_displayed_volume(case)


def test_a_click_under_nested_transforms_adds_the_nodule_that_is_displayed(phantom_case):
    volume = phantom_case.volume
    volume.SetAndObserveTransformNodeID(linear((30, 0, 0), 20, parent=linear((0, 40, 5), -30)).GetID())
    added = phantom_case.add(displayed(volume, MISSED.center_lps)).wait()
    assert math.dist(added.center_lps, MISSED.center_lps) < 1.5


def test_under_a_warp_a_hardened_copy_is_read_and_the_reading_survives_saving(panel, phantom_volume, tmp_path):
    phantom_volume.SetAndObserveTransformNodeID(warp(10).GetID())
    case = driving.detect(panel)
    assert "hardened copy" in panel.warnings.widget.text and phantom_volume.GetParentTransformNode()
    assert math.dist(displayed(phantom_volume, MISSED.center_lps), ras(MISSED.center_lps)) > 2
    check_marks_lie_on_the_displayed_volume(case)
    slicer.util.saveScene(str(tmp_path / "warped.mrb"))
    slicer.util.loadScene(str(tmp_path / "warped.mrb"), {"clear": True})
    (case,) = cases().all()
    nodule = case.add(displayed(case.volume, MISSED.center_lps)).wait()
    assert nodule.state == "accepted" and nodule.probability is not None and not case.current.outline_edited


def test_sizes_are_those_displayed_under_a_transform_that_scales(phantom_volume):
    plain = MeasurementLogic().measure(phantom_volume, ras(NODULES[0].center_lps))
    phantom_volume.SetAndObserveTransformNodeID(linear((5, 0, 0), 20, scale=(1.25, 1.25, 1.25)).GetID())
    scaled = MeasurementLogic().measure(phantom_volume, displayed(phantom_volume, NODULES[0].center_lps))
    assert scaled.diameter_mm == pytest.approx(1.25 * plain.diameter_mm, abs=1)


def test_only_transforms_that_change_sizes_or_sides_count_as_warps(phantom_volume):
    for transform, expected in [
        (linear((30, 0, 0), 20), False),
        (warp(0.01), False),  # as the DICOM import adds for rounded positions
        (warp(1), True),
        (linear(scale=(1, 1, 1.01)), True),
        (linear(scale=(-1, 1, 1)), True),
    ]:
        phantom_volume.SetAndObserveTransformNodeID(transform.GetID())
        assert changes_sizes(phantom_volume) == expected


def test_marks_are_hidden_once_their_volume_is_hardened(panel, phantom_case):
    phantom_case.volume.SetAndObserveTransformNodeID(linear((30, 0, 0)).GetID())
    phantom_case.volume.HardenTransform()
    assert not phantom_case.nodes.markups.GetDisplayVisibility() and "Detect again" in panel.next_step.text
    with pytest.raises(InputError, match="has been moved"):
        phantom_case.add((0, 0, -150))


def test_each_run_belongs_to_the_volume_that_it_started_on(panel, phantom_volume):
    first = driving.detect(panel)
    nodes, kept = driving.data_nodes(), first.current.number
    host.press("ax")
    rejected = [nodule.number for nodule in first.reading.nodules if nodule.state == "rejected"]
    driving.paint(first, f"Nodule_{kept}", driving.ball(driving.phantom(), first.reading.nodule(kept).center_lps, 24))
    first.settle()
    before = first.reading

    panel.detect_button.click()
    moved = sitk.Image(driving.phantom())
    moved.SetOrigin(np.add(moved.GetOrigin(), (0, 0, 500)).tolist())
    other = driving.add_image(moved, "Other")
    panel.selector.setCurrentNode(other)
    host.wait_until(lambda: not panel.desk.job_bar.running)
    assert "on Phantom is done" in driving.message(panel) and panel.desk.case is None
    assert not first.nodes.markups.GetDisplayVisibility() and driving.data_nodes() == sorted([*nodes, "Other"])
    assert first.reading.nodules == before.nodules and rejected and first.reading.nodule(kept).outline_edited

    second = driving.detect(panel)
    assert (
        second.volume is other and (driving.points(second)[:, 2] > 0).all() and (driving.points(first)[:, 2] < 0).all()
    )
    assert len(second.reading.unreviewed) == len(second.reading.nodules)


def test_a_volume_that_is_moved_during_the_run_gets_no_marks(phantom_volume, stub_engine):
    stub_engine("find_nothing")
    job = DetectionLogic().start(phantom_volume)
    phantom_volume.SetOrigin(0, 0, 0)
    with pytest.raises(InputError, match="Run again"):
        job.wait()
    assert not cases().all()


def small():
    return sitk.GetArrayFromImage(driving.phantom())[::2, ::2, ::2]


@pytest.mark.parametrize(
    ("voxels", "said"),
    [
        (lambda: np.interp(small(), (-1350, 150), (0, 255)).astype(np.uint8), "Hounsfield"),
        (lambda: (small() + 1024).clip(0).astype(np.uint16), "1024"),
        (lambda: np.interp(small(), (-1000, 100), (0, 300)).astype(np.float32), "Hounsfield"),
        (lambda: small()[15:16], "not a 3D volume"),
        (
            lambda: np.pad(np.full((60, 70, 100), 40, np.int16), ((0, 0), (9, 9), (9, 9)), constant_values=-1000),
            "No lungs",
        ),
    ],
    ids=["8-bit", "lost intercept", "MR", "one slice", "no lungs"],
)
def test_the_engines_refusals_reach_the_panel_and_leave_nothing(panel, voxels, said):
    slicer.util.addVolumeFromArray(voxels(), np.diag([-2.5, -2.5, 4, 1]), "Bad")
    assert said in driving.run(panel, panel.detect_button)
    assert panel.desk.status.kind == "error" and driving.data_nodes() == ["Bad"] and panel.detect_button.enabled


def test_a_volume_without_an_image_is_refused(panel):
    slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")
    assert "no image" in driving.run(panel, panel.detect_button)


def test_advanced_options_reach_the_engine(panel, phantom_volume, stub_engine, tmp_path):
    panel.advanced.models.currentPath = str(tmp_path / "missing")
    assert str(tmp_path / "missing") in driving.run(panel, panel.detect_button)
    stub_engine("options_given")
    host.choose(panel.advanced.candidates.widget, "Laplacian")
    host.choose(panel.advanced.device.widget, "CPU")
    assert "('candidates', 'log'), ('device', 'cpu')" in driving.run(panel, panel.detect_button)


def test_a_published_method_in_the_models_folder_takes_its_slot(panel, phantom_volume, tmp_path):
    worker().submit("engine_stubs:save_size_alone", str(tmp_path)).wait()
    panel.advanced.models.currentPath = str(tmp_path)
    reading = driving.detect(panel).reading
    assert reading.model.endswith("rater size-alone") and reading.nodules
    for nodule in reading.nodules:  # uncalibrated, its odds are the diameter
        assert nodule.suspicion / (1 - nodule.suspicion) == pytest.approx(nodule.diameter_mm, rel=0.01)


def test_the_sample_button_loads_ct_chest_and_selects_it(panel, monkeypatch):
    panel.sample_button.click()
    assert "could not be downloaded" in panel.desk.status.widget.text
    monkeypatch.setitem(host.sample_data.loaders, "CTChest", lambda: driving.add_image(driving.phantom(), "CTChest"))
    panel.sample_button.click()
    assert panel.selector.currentNode().GetName() == "CTChest" and not panel.sample_button.visible


def test_marks_can_stay_hidden_from_the_first_run_on(panel, phantom_volume):
    panel.study.hide_box.click()
    case = driving.detect(panel)
    assert driving.column(panel, "#") == [] == driving.segment_ids(case) and not case.can_undo
    assert case.nodes.markups.GetNumberOfControlPoints() == 0 and "Search the lungs yourself" in panel.next_step.text
    panel.marks.reveal_button.click()
    assert driving.near(case.reading.nodules, MISSED.center_lps) and case.current
