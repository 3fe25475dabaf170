"""A reader's work through saved scenes and readings' folders. Field fault 31."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import driving
import pytest
import qt
import SimpleITK as sitk
from driving import column

import host
import slicer
from LungNoduleCADLib.logic import cases, folders
from nodulecad import review
from nodulecad.errors import InputError
from nodulecad.store import load_reading, save_reading


def reload(tmp_path):
    assert slicer.util.saveScene(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(tmp_path / "scene.mrb"))
    slicer.app.processEvents()


def answer_folder(monkeypatch, folder):
    monkeypatch.setattr(qt.QFileDialog, "getExistingDirectory", lambda *args: str(folder))


def test_all_of_a_readers_work_survives_saving_and_goes_on_after(panel, phantom_case, tmp_path):
    case = phantom_case
    host.press("ax")
    driving.paint(case, "Nodule_3", driving.ball(driving.phantom(), case.current.center_lps, 18))
    case.settle()
    case.override(3, type="part-solid", lobe="lower").wait()
    case.accept()
    case.apply(review.set_context, "screening")
    case.apply(review.sign, 'Prüfer "肺" <&>')
    reading, nodes = case.reading, driving.data_nodes()
    assert slicer.util.saveScene(str(tmp_path / "first.mrb"))
    case.settle()
    assert case.reading is reading  # saving repacks the segments, which is no edit

    reload(tmp_path)
    case = panel.desk.case
    case.settle()
    assert case is not phantom_case and case.reading == reading and driving.data_nodes() == nodes
    assert 'signed by Prüfer "肺" <&>' in panel.report.headline.text
    host.click_row(panel.marks.table, 2)
    assert driving.view_centers()[0] == pytest.approx(driving.ras(case.current.center_lps), abs=2)
    driving.paint(case, "Nodule_1", driving.ball(driving.phantom(), reading.nodule(1).center_lps, 22))
    case.nodes.markups.RemoveNthControlPoint(1)
    case.settle()
    assert column(panel, "Decision") == ["accepted", "rejected", "rejected"] and case.reading.is_draft
    assert case.reading.nodule(1).diameter_mm == pytest.approx(22, abs=0.5)


def test_an_outline_edited_before_the_module_is_opened_is_measured(phantom_case, tmp_path):
    center = phantom_case.reading.nodule(2).center_lps
    driving.paint(phantom_case, "Nodule_2", driving.ball(driving.phantom(), center, 14))
    reload(tmp_path)  # before the stroke has been looked at
    (case,) = cases().all()
    case.settle()
    assert case.reading.nodule(2).diameter_mm == pytest.approx(14, abs=0.5)


def test_a_scene_of_format_1_opens(panel):
    slicer.util.loadScene(str(Path(__file__).with_name("fixtures") / "scene-format-1.mrb"))
    slicer.app.processEvents()
    case = panel.desk.case
    case.settle()
    assert (
        column(panel, "Decision") == ["accepted", "rejected", "accepted"] and column(panel, "Site")[0] == "left upper"
    )
    assert panel.report.headline.text.startswith("Lung-RADS 4B (signed by Reader A")
    assert driving.segment_ids(case) == ["Nodule_1", "Nodule_3"] and len(driving.points(case)) == 2


def test_a_reading_from_a_newer_version_is_named_and_left_alone(panel, phantom_case, tmp_path):
    node = phantom_case.record.node
    newer = node.GetParameter("reading").replace('"nodulecad_format": 1', '"nodulecad_format": 99')
    node.SetParameter("reading", newer)
    reload(tmp_path)
    assert "newer LungNoduleCAD" in panel.warnings.widget.text and panel.detect_button.enabled
    assert slicer.util.getNode("Nodule reading*").GetParameter("reading") == newer


def test_a_reading_goes_to_the_command_line_and_back(panel, phantom_case, tmp_path, monkeypatch):
    folder = tmp_path / "肺 Prüfung"
    answer_folder(monkeypatch, folder)
    host.press("axa")
    assert "reading-scan.nrrd" in driving.run(panel, panel.files.save_as_button)  # the volume came from no file
    command = [sys.executable, "-m", "nodulecad", "report", folder, "--context", "incidental"]
    subprocess.run(command, check=True)
    assert "Fleischner" in (folder / "report.html").read_text()

    save_reading(review.set_context(load_reading(folder), "incidental"), folder, overwrite=True)
    assert "Nothing was written" in driving.run(panel, panel.files.save_button)  # it has changed since we saved it
    assert load_reading(folder).context == "incidental"
    slicer.mrmlScene.Clear()
    assert driving.run(panel, panel.files.open_button) == ""
    assert column(panel, "Decision") == ["accepted", "rejected", "accepted"]
    assert panel.report.contexts["incidental"].checked and driving.segment_voxels(panel.desk.case, "Nodule_1").any()
    host.press("x")
    assert "Saved" in driving.run(panel, panel.files.save_button)
    assert load_reading(folder).nodule(1).state == "rejected"


def test_a_reading_opens_on_its_own_voxels_in_any_order_and_never_on_others(tmp_path):
    reading = driving.phantom_reading()
    save_reading(replace(reading, scan=replace(reading.scan, path=str(tmp_path / "moved.nrrd"))), tmp_path)
    driving.add_image(driving.phantom() + 5, "Another patient")
    with pytest.raises(InputError, match="load the scan into Slicer"):
        folders.open_reading(tmp_path).wait()
    volume = driving.add_image(sitk.DICOMOrient(driving.phantom(), "SRP"))
    case = folders.open_reading(tmp_path).wait()
    assert case.volume is volume
    assert driving.segment_voxels(case, "Nodule_1").sum() == reading.nodule(1).measurements.outline.array().sum()
    added = case.add(driving.ras(driving.MISSED.center_lps)).wait()
    middle = driving.phantom().TransformPhysicalPointToIndex(driving.MISSED.center_lps)
    assert added.measurements.slice_index == pytest.approx(middle[2], abs=1)


def test_a_folder_without_a_reading_is_refused_in_the_panel(panel, tmp_path, monkeypatch):
    answer_folder(monkeypatch, tmp_path)
    assert "no reading" in driving.run(panel, panel.files.open_button)


def test_files_that_are_not_this_readings_are_replaced_only_when_the_reader_agrees(
    panel, phantom_case, tmp_path, monkeypatch
):
    (tmp_path / "nodules.csv").write_text("the user's own")
    answer_folder(monkeypatch, tmp_path)
    assert "Nothing was written" in driving.run(panel, panel.files.save_as_button)
    with pytest.raises(InputError, match="holds other results"):
        folders.save(phantom_case, tmp_path)
    assert (tmp_path / "nodules.csv").read_text() == "the user's own"
    monkeypatch.setattr(slicer.util, "confirmYesNoDisplay", lambda text: True)
    assert "Saved" in driving.run(panel, panel.files.save_as_button)
    assert len((tmp_path / "nodules.csv").read_text().splitlines()) == 4
