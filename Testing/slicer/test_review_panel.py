"""Reviewing through the panel's own buttons and keys, on a reading made from the phantom's truth."""

import csv
import random

import driving
import numpy as np
import pytest
import SimpleITK as sitk
from driving import MISSED, column, ras
from vtk.util.numpy_support import vtk_to_numpy

import host
import slicer
from LungNoduleCADLib.logic import cases, folders
from LungNoduleCADLib.panels.marks import position_of
from LungNoduleCADLib.scene import views
from LungNoduleCADLib.scene.backlog import backlog
from LungNoduleCADLib.scene.record import Record
from nodulecad import review
from nodulecad.phantom import NODULES
from nodulecad.settings import LOWEST_THRESHOLD


@pytest.fixture
def case(panel, phantom_case):
    slicer.app.processEvents()
    assert panel.desk.case is phantom_case
    return phantom_case


def grow(case, number, diameter_mm):
    nodule = case.reading.nodule(number)
    driving.paint(case, f"Nodule_{number}", driving.ball(driving.phantom(), nodule.center_lps, diameter_mm))


def test_the_table_shows_site_size_type_and_both_scores(panel, case):
    assert [site.split()[0] for site in column(panel, "Site")] == ["left", "right", "right"]
    assert [float(mm) for mm in column(panel, "mm")] == pytest.approx([16, 8, 12], abs=1)
    assert column(panel, "Type") == ["solid", "solid", "non-solid"]
    assert column(panel, "Nodule") == ["98%", "90%", "70%"]
    assert column(panel, "Suspicion") == ["40%"] * 3
    assert "spiculation 1.5, lobulation 2.0, margin 4.0, subtlety 4.5" in panel.nodule_facts.text


def test_points_and_segments_lie_on_the_drawn_nodules(case):
    np.testing.assert_allclose(driving.points(case), [ras(drawn.center_lps) for drawn in NODULES])
    voxels = slicer.util.arrayFromVolume(case.volume)
    for nodule, drawn in zip(case.reading.nodules, NODULES, strict=True):
        inside = driving.segment_voxels(case, f"Nodule_{nodule.number}")
        assert inside.sum() == nodule.measurements.outline.array().sum()
        assert np.median(voxels[inside]) == pytest.approx(drawn.hu, abs=60)


def test_keys_and_rows_centre_all_three_planes_in_a_lung_window(panel, case):
    for keys, index in (("n", 1), ("nn", 0), ("p", 2)):
        host.press(keys)
        np.testing.assert_allclose(driving.view_centers(), [ras(NODULES[index].center_lps)] * 3, atol=2)
        assert panel.marks.table.currentRow() == index
    host.click_row(panel.marks.table, 1)
    np.testing.assert_allclose(driving.view_centers(), [ras(NODULES[1].center_lps)] * 3, atol=2)
    assert views.window_of(case.volume) == (1500, -600)
    host.press("w")
    assert views.window_of(case.volume) == (400, 40)


def test_the_ring_clears_the_nodule_and_both_axes_lie_in_the_axial_view(case):
    ring = slicer.util.arrayFromModelPoints(case.nodes.focus.ring)
    assert np.linalg.norm(ring - ras(NODULES[0].center_lps), axis=1).min() > NODULES[0].diameter_mm / 2 + 2
    measured = case.current.measurements
    for line, mm in zip(case.nodes.focus.axes, (measured.long_axis_mm, measured.short_axis_mm), strict=True):
        assert line.GetDisplayNode().GetViewNodeIDs() == ("vtkMRMLSliceNodeRed",)
        assert line.GetDisplayVisibility() and line.GetLineLengthWorld() == pytest.approx(mm, abs=0.01)
        np.testing.assert_allclose(slicer.util.arrayFromMarkupsControlPoints(line)[:, 2], driving.view_centers()[0][2])


def test_nodules_show_in_3d_inside_translucent_lungs(case):
    host.wait_until(lambda: not backlog().busy)
    lungs, nodules = case.nodes.lungs, case.nodes.segmentation
    right = vtk_to_numpy(lungs.GetClosedSurfaceInternalRepresentation("Right lung").GetPoints().GetData())
    nodule = vtk_to_numpy(nodules.GetClosedSurfaceInternalRepresentation("Nodule_2").GetPoints().GetData())
    assert (right.min(axis=0) < nodule.min(axis=0)).all() and (nodule.max(axis=0) < right.max(axis=0)).all()
    assert 0 < lungs.GetDisplayNode().GetOpacity3D() < 0.5 and nodules.GetDisplayNode().GetOpacity3D() == 1


def test_accept_and_reject_go_on_and_undo_goes_back(panel, case):
    host.press("ax")
    assert column(panel, "Decision") == ["accepted", "rejected", "unreviewed"]
    assert case.current.number == 3 and "1 of 3" in panel.next_step.text
    assert driving.segment_ids(case) == ["Nodule_1", "Nodule_3"] and len(driving.points(case)) == 2
    host.press("z")
    assert column(panel, "Decision") == ["accepted", "unreviewed", "unreviewed"]
    assert case.current.number == 2 and len(driving.segment_ids(case)) == len(driving.points(case)) == 3


def test_keys_do_nothing_in_a_text_field_or_in_another_module(panel, case):
    panel.report.reader.setFocus()
    host.press("max")
    panel.report.reader.clearFocus()
    assert panel.report.reader.text == "max"
    slicer.util.selectModule("Welcome")
    host.press("ax")
    assert len(case.reading.unreviewed) == 3 and not views.mip_is_on()


def test_one_key_hides_every_mark(case):
    shown = [case.nodes.markups, case.nodes.segmentation, *case.nodes.focus.nodes]
    host.press("hn")
    assert not any(node.GetDisplayVisibility() for node in shown)
    host.press("h")
    assert all(node.GetDisplayVisibility() for node in shown)


@pytest.mark.parametrize("spacing", [0.5, 1.0, 2.5])
def test_the_mip_is_as_thick_as_it_says_and_slides(spacing):
    voxels = np.zeros((80, 8, 8), np.int16)
    voxels[40] = 1000
    volume = slicer.util.addVolumeFromArray(voxels, np.diag([1, 1, spacing, 1.0]))
    views.show_volume(volume)
    views.set_mip(10)
    logic = slicer.app.applicationLogic().GetSliceLogicByLayoutName("Red")
    seen = []
    for offset in np.arange(-30, 31) * spacing:
        logic.SetSliceOffset(40 * spacing + offset)
        (reslice := logic.GetBackgroundLayer().GetReslice()).Update()
        seen.append(reslice.GetOutput().GetScalarRange()[1] >= 499)
    assert sum(seen) * spacing == pytest.approx(10, abs=spacing)
    views.set_mip(None)


def test_one_key_turns_the_mip_on_and_leaving_the_module_turns_it_off(panel, case):
    host.press("m")
    panel.viewing.thickness.value = 15
    for node in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        assert node.GetSlabReconstructionEnabled() and node.GetSlabReconstructionThickness() == pytest.approx(
            15, abs=0.01
        )
    slicer.util.selectModule("Welcome")
    assert not views.mip_is_on()


def test_sensitivity_filters_without_a_run_and_spares_decisions(panel, case):
    case.accept(3)
    for position in (position_of(0.3), panel.marks.sensitivity.maximum):
        panel.marks.sensitivity.value = position
    assert case.reading.threshold == LOWEST_THRESHOLD
    assert column(panel, "#") == ["1", "2", "3", "4"] and len(driving.points(case)) == 4
    panel.marks.sensitivity.value = position_of(0.95)
    assert column(panel, "#") == ["1", "3"] and driving.segment_ids(case) == ["Nodule_1", "Nodule_3"]
    assert not panel.desk.job_bar.running
    host.press("z")
    assert column(panel, "#") == ["1", "2", "3"] and case.reading.nodule(3).state == "accepted"


def test_deleting_a_point_or_a_segment_rejects_undoably(panel, case):
    assert case.nodes.markups.GetNthControlPointLocked(0)
    case.nodes.markups.RemoveNthControlPoint(0)
    host.wait_until(lambda: column(panel, "Decision")[0] == "rejected", seconds=10)
    case.nodes.segmentation.RemoveSegment("Nodule_2")
    host.press("n")  # before the panel has looked
    assert column(panel, "Decision") == ["rejected", "rejected", "unreviewed"]
    host.press("zz")
    assert len(case.reading.unreviewed) == len(driving.points(case)) == len(driving.segment_ids(case)) == 3


def test_deleting_whole_nodes_loses_no_decision(panel, case):
    host.press("a")
    for node in (case.nodes.markups, case.nodes.segmentation, case.nodes.lungs, case.nodes.focus.ring):
        slicer.mrmlScene.RemoveNode(node)
    host.press("n")
    assert column(panel, "Decision") == ["accepted", "unreviewed", "unreviewed"]
    assert len(driving.points(case)) == len(driving.segment_ids(case)) == 3


def test_one_click_adds_a_missed_nodule_even_from_a_mip(panel, case):
    nodes = driving.data_nodes()
    host.press("mi")
    assert not views.mip_is_on() and not panel.adding.placing.node.GetHideFromEditors()
    driving.add_at(panel, np.add(ras(MISSED.center_lps), (1, -1, 0)))
    (added,) = driving.near(case.reading.accepted, MISSED.center_lps)
    assert added.diameter_mm == pytest.approx(MISSED.diameter_mm, abs=1.5) and added.side == "right"
    assert added.probability is None and column(panel, "Nodule")[-1] == "added" and case.current == added
    assert driving.data_nodes() == nodes


def test_leaving_place_mode_adds_nothing(panel, case):
    nodes = driving.data_nodes()
    host.press("i")
    slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
    host.wait_until(lambda: not panel.adding.button.checked, seconds=10)
    assert not case.can_undo and driving.data_nodes() == nodes


def test_a_click_outside_the_scan_is_refused_in_the_panel(panel, case):
    host.press("i")
    driving.add_at(panel, (0, 0, 500))
    assert "outside the scan" in driving.message(panel) and not case.can_undo


def test_calipers_take_over_where_nothing_can_be_outlined(panel, case, monkeypatch):
    monkeypatch.setattr("LungNoduleCADLib.logic.case.OUTLINE_TASK", "engine_stubs:find_nothing")
    air = np.array(ras((-140.0, -125.0, -150.0)))
    host.press("i")
    driving.add_at(panel, air)
    assert "Nothing could be outlined" in driving.message(panel) and panel.adding.calipers_button.visible
    panel.adding.calipers_button.click()
    driving.add_at(panel, air, np.add(air, (-9, 0, 0)))
    assert case.current.measurements.long_axis_mm == pytest.approx(9, abs=0.3)
    panel.nodule.short_axis.value = 5
    panel.nodule.calipers_button.click()
    case.settle()
    assert float(column(panel, "mm")[-1]) == pytest.approx(7, abs=0.2) and column(panel, "Suspicion")[-1] == ""


def test_an_edit_in_segment_editor_is_measured_and_changes_the_category(panel, case):
    host.press("x")
    panel.report.contexts["screening"].click()
    automatic = case.current.measurements
    assert case.current.number == 2 and panel.report.headline.text.startswith(("Lung-RADS 3", "Lung-RADS 4A"))
    panel.nodule.edit_button.click()
    editor = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    assert (editor.GetSegmentationNode(), editor.GetSourceVolumeNode()) == (case.nodes.segmentation, case.volume)
    assert editor.GetSelectedSegmentID() == "Nodule_2" and host.scripted.selected == "SegmentEditor"
    segment = case.nodes.segmentation.GetSegmentation().GetSegment("Nodule_2")

    grow(case, 2, 18)
    host.wait_until(lambda: case.reading.nodule(2).outline_edited)
    assert case.nodes.segmentation.GetSegmentation().GetSegment("Nodule_2") is segment  # the editor's undo needs it
    assert case.nodes.focus.axes[0].GetLineLengthWorld() == pytest.approx(18, abs=1.2)
    driving.open_panel()
    assert panel.report.headline.text.startswith("Lung-RADS 4B") and "Before your edit" in panel.nodule_facts.text
    assert case.current.automatic.measurements == automatic

    panel.nodule.restore_button.click()
    case.settle()
    assert case.current.measurements == automatic
    assert driving.segment_voxels(case, "Nodule_2").sum() == automatic.outline.array().sum()


def test_a_decision_made_while_an_edit_is_measured_is_kept(case):
    grow(case, 2, 14)
    case.take_scene_changes()
    assert case.busy
    host.press("a")
    case.settle()
    assert case.reading.nodule(1).state == "accepted" and case.reading.nodule(2).diameter_mm > 13


def test_undo_right_after_a_stroke_takes_back_the_stroke(case):
    host.press("a")
    before = case.reading
    grow(case, 2, 14)
    host.press("z")
    case.settle()
    assert case.reading == before
    assert driving.segment_voxels(case, "Nodule_2").sum() == before.nodule(2).measurements.outline.array().sum()


def test_an_emptied_segment_keeps_its_measurement_and_says_so(panel, case):
    before = case.reading
    driving.paint(case, "Nodule_1", driving.ball(driving.phantom(), NODULES[0].center_lps, 16) * 0, erase=True)
    case.settle()
    assert case.reading is before and "segment is empty" in panel.warnings.widget.text
    host.press("n")
    assert driving.segment_voxels(case, "Nodule_1").any()


def test_overrides_count_and_the_automatic_values_stay(panel, case):
    panel.report.contexts["screening"].click()
    choices = panel.nodule.choices
    host.choose(choices["lobe"].widget, "upper")
    panel.nodule.flags["suspicious_features"].click()
    assert column(panel, "Site")[0] == "left upper" and panel.report.headline.text.startswith("Lung-RADS 4X")
    host.choose(choices["type"].widget, "part-solid")
    case.settle()
    assert "Nodule_1_solid" in driving.segment_ids(case) and "Solid part" in panel.nodule_facts.text
    assert choices["type"].widget.itemText(0) == "automatic: solid"
    host.choose(choices["type"].widget, "automatic")
    case.settle()
    assert column(panel, "Type")[0] == "solid" and "Nodule_1_solid" not in driving.segment_ids(case)


def test_a_refused_choice_is_explained_and_put_back(panel, case):
    host.choose(panel.nodule.choices["side"].widget, "left")
    host.choose(panel.nodule.choices["lobe"].widget, "middle")
    assert "no middle lobe" in driving.message(panel) and panel.nodule.choices["lobe"].value is None
    host.type_text(panel.exam.age, "sixty")
    assert "'sixty'" in driving.message(panel) and panel.exam.age.text == ""


def test_context_and_risk_factors_are_asked_for_and_never_guessed(panel, case):
    assert not any(button.checked for button in panel.report.contexts.values())
    assert not panel.report.report_button.enabled and not panel.report.headline.visible
    host.press("axxn")
    assert "Choose screening or incidental" in panel.next_step.text
    panel.report.contexts["incidental"].click()
    assert panel.report.headline.text.startswith("Fleischner") and "Brock: No figure" in panel.nodule.advice.text
    host.type_text(panel.exam.age, "65")
    for name, text in (("sex", "female"), ("family_history", "no"), ("emphysema", "no")):
        host.choose(panel.exam.factors[name].widget, text)
    host.choose(panel.nodule.choices["lobe"].widget, "upper")
    host.choose(panel.nodule.choices["spiculated"].widget, "no")
    assert "Brock: No figure" not in panel.nodule.advice.text and "%" in panel.nodule.advice.text
    assert case.reading.risk_factors.ever_smoker is None


def test_the_reader_can_set_the_category_with_a_reason(panel, case):
    panel.report.contexts["screening"].click()
    host.choose(panel.exam.category.widget, "3")
    assert "without a reason" in driving.message(panel)
    host.type_text(panel.exam.reason, "Known scar")
    host.choose(panel.exam.category.widget, "3")
    host.type_text(panel.exam.other_finding, "Aneurysm")
    assert panel.report.headline.text.startswith("Lung-RADS 3S") and "Known scar" in panel.report.verdict.text


def test_signing_needs_every_decision_and_an_edit_reopens_the_draft(panel, case):
    panel.report.contexts["screening"].click()
    host.type_text(panel.report.reader, "<b>Reader</b> A")
    panel.report.sign_button.click()
    assert "unreviewed" in driving.message(panel) and case.reading.is_draft
    host.press("aax")
    panel.report.sign_button.click()
    assert f"signed by <b>Reader</b> A, {case.reading.signature.time[:10]}" in panel.report.headline.text
    host.press("nh")
    assert not case.reading.is_draft
    host.press("x")
    assert panel.report.headline.text.endswith("(draft)")


def add_lobes(volume, reference):
    """Upper and lower lobes that meet at S = -150, on a grid of their own."""
    labels = np.zeros((60, 50, 70), np.uint8)
    labels[30:, :, 37:], labels[:30, :, 37:], labels[30:, :, :37], labels[:30, :, :37] = 1, 2, 3, 4
    matrix = np.diag([5, 5, 5, 1.0])
    matrix[:3, 3] = -195, -105, -297.5
    labelmap = slicer.util.addVolumeFromArray(labels, matrix, "Labels", "vtkMRMLLabelMapVolumeNode")
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Lobes")
    slicer.modules.segmentations.logic().ImportLabelmapToSegmentationNode(labelmap, node)
    slicer.mrmlScene.RemoveNode(labelmap)
    for index, name in enumerate(["superior lobe of right lung", "lung_lower_lobe_right", "LUL", "left lower lobe"]):
        node.GetSegmentation().GetNthSegment(index).SetName(name)
    node.SetReferenceImageGeometryParameterFromVolumeNode(reference)
    return node


def test_lobes_come_from_the_volumes_own_segmentation_and_no_other(panel, case):
    sites = column(panel, "Site")
    assert sites != ["left upper", "right upper", "right lower"]
    other = slicer.util.addVolumeFromArray(np.zeros((4, 4, 4), np.int16))
    add_lobes(case.volume, reference=other)
    slicer.util.selectModule("Welcome")
    driving.open_panel()
    assert column(panel, "Site") == sites
    lobes = add_lobes(case.volume, reference=case.volume)
    slicer.util.selectModule("Welcome")
    driving.open_panel()
    assert column(panel, "Site") == ["left upper", "right upper", "right lower"]
    assert panel.nodule.lobes.currentNode() is lobes


def test_a_segmentation_without_lobes_is_refused(panel, case):
    host.choose(panel.nodule.lobes, case.nodes.lungs)
    assert "is named as a lobe" in driving.message(panel) and panel.nodule.lobes.currentNode() is None


def test_a_second_reader_searches_unaided_and_the_decisions_are_written(panel, case):
    host.press("axx")
    case.apply(review.set_reader, "Reader A")
    panel.study.hide_box.click()
    host.type_text(panel.study.name, "=Reader B")
    panel.study.new_button.click()
    second = panel.desk.case
    assert second is not case and not case.nodes.markups.GetDisplayVisibility()
    assert column(panel, "#") == [] == driving.segment_ids(second) and not panel.marks.sensitivity.visible
    host.press("i")
    driving.add_at(panel, ras(NODULES[0].center_lps))
    assert column(panel, "#") == ["1"]
    panel.marks.reveal_button.click()
    assert sorted(column(panel, "Decision")) == ["accepted", "unreviewed", "unreviewed"] and not second.can_undo

    assert "Saved" in driving.run(panel, panel.study.decisions_button)
    with (folders.folder_of(second) / "decisions.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 3 and not rows[0]["reader"].startswith("=") and "Reader B" in rows[0]["reader"]
    assert len({row["found_unaided"] for row in rows}) == 2
    host.choose(panel.study.readings.widget, "Reader A")
    assert column(panel, "Decision") == ["accepted", "rejected", "rejected"] and len(cases().all()) == 2


def test_loading_another_scan_takes_the_marks_off_the_views(panel, case):
    other = driving.add_image(sitk.Shrink(driving.phantom(), (4, 4, 4)), "Other")
    host.wait_until(lambda: panel.selector.currentNode() is other, seconds=10)
    assert not case.nodes.segmentation.GetDisplayVisibility() and not panel.marks.table.visible
    panel.selector.setCurrentNode(case.volume)
    assert case.nodes.segmentation.GetDisplayVisibility() and views.shows(case.volume)


def test_the_users_own_points_and_segments_in_our_nodes_are_left_alone(case):
    segmentation = case.nodes.segmentation.GetSegmentation()
    (copy := slicer.vtkSegment()).DeepCopy(segmentation.GetSegment("Nodule_1"))
    segmentation.AddSegment(copy, "Nodule_1_1")
    case.nodes.markups.AddControlPoint([1.0, 2.0, 3.0], "1")
    host.press("xxx")
    assert len(driving.segment_ids(case)) == 1 and driving.points(case).tolist() == [[1, 2, 3]]


def test_whatever_the_reader_does_the_scene_and_the_table_show_the_reading(panel, case):
    dice, first, markups = random.Random(5), case.reading, case.nodes.markups
    actions = [
        *[lambda: host.press(dice.choice("npaxzh"))] * 4,
        lambda: panel.marks.sensitivity.setValue(position_of(dice.choice([0.15, 0.5, 0.8, 0.99]))),
        lambda: case.reading.reported and markups.RemoveNthControlPoint(dice.randrange(len(case.reading.reported))),
        lambda: case.reading.reported and case.nodes.segmentation.RemoveSegment(dice.choice(driving.segment_ids(case))),
        lambda: case.reading.reported and grow(case, dice.choice(case.reading.reported).number, dice.uniform(13, 20)),
    ]
    for _ in range(60):
        dice.choice(actions)()
        case.settle()
        reported = case.reading.reported
        assert driving.segment_ids(case) == sorted(f"Nodule_{nodule.number}" for nodule in reported)
        assert sorted(driving.points(case).tolist()) == sorted(ras(nodule.center_lps) for nodule in reported)
        assert column(panel, "Decision") == [nodule.state for nodule in case.reading.nodules]
        assert Record(case.record.node).read() == case.reading
    assert case.reading != first
    while case.can_undo:
        host.press("z")
    assert case.reading == first
