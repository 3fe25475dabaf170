"""The NoduleBatch module, through its own buttons and keys."""

import gc
import re
import shutil
import weakref
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import driving
import pytest
import qt
import SimpleITK as sitk

import host
import slicer
from batch_cases import NODULE, rows_of, slab
from LungNoduleCADLib.logic import cases, folders
from LungNoduleCADLib.logic.autosave import autosave
from LungNoduleCADLib.logic.batch import BatchLogic
from LungNoduleCADLib.logic.worker import background, worker
from LungNoduleCADLib.logic.worklist import worklist
from LungNoduleCADLib.panels import batch_list
from LungNoduleCADLib.scene import views
from LungNoduleCADLib.scene.lobes import find_lobes
from nodulecad import batch, review
from nodulecad.datasets import readings
from nodulecad.store import load_reading, save_reading

SUSPICION = {"mild": 0.2, "worst": 0.9, "middle": 0.5}


def open_list():
    slicer.util.selectModule("NoduleBatch")
    slicer.app.processEvents()
    return slicer.util.getModuleWidget("NoduleBatch").panel


@pytest.fixture
def lister(panel, monkeypatch):
    """The worklist's panel; `panel` is the review's."""
    monkeypatch.setattr("LungNoduleCADLib.logic.autosave._CATCH_UP_MS", 50)
    yield open_list()
    slicer.mrmlScene.Clear()
    host.wait_until(lambda: not (autosave().busy or worklist().loading))
    listeners = worklist().listeners
    worklist().__init__()
    worklist().listeners = listeners
    autosave()._problems.clear()


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    root = tmp_path_factory.mktemp("肺 cohort")
    for shift, name in enumerate(SUSPICION):
        sitk.WriteImage(slab() + shift, root / f"{name}.nrrd")  # the same grid, and other voxels
    (root / "broken.nrrd").write_text("no scan")
    rows = "".join(f"<b>{name},{name}.nrrd\n" for name in ("broken", *SUSPICION))
    (root / "manifest.csv").write_text(f"id,path\n{rows}")
    return SimpleNamespace(manifest=root / "manifest.csv", out=root / "out", said=None)


@pytest.fixture
def finished(cohort, lister):
    """Run once, from the panel, with the scene closed meanwhile."""
    if cohort.said is None:
        start(lister, f'"{cohort.manifest}"', cohort.out)
        slicer.mrmlScene.Clear()
        host.wait_until(lambda: len(cells(lister, "State")) == 4 and "pending" not in cells(lister, "State"), 600)
        host.wait_until(lambda: not lister.run_desk.job_bar.running)
        cohort.said = lister.run_desk.status.widget.text
    return cohort


@pytest.fixture
def folder(finished, lister, tmp_path, monkeypatch):
    """A copy of that batch with one mark a scan and known suspicions, open in the panel."""
    host.wait_until(lambda: not autosave().busy)
    folder = shutil.copytree(finished.out, tmp_path / "batch")
    for entry in batch.worklist(folder)[:3]:
        reading = load_reading(entry.folder)
        (mark,) = driving.near(reading.nodules, NODULE)
        mark = replace(mark, ratings=replace(mark.ratings, suspicion=SUSPICION[Path(entry.source).stem]))
        save_reading(replace(reading, findings=(mark,)), entry.folder, overwrite=True)
    monkeypatch.setattr(qt.QFileDialog, "getExistingDirectory", lambda *args: str(folder))
    lister.scans.setFocus()  # which must not go on to swallow the keys
    lister.open_button.click()
    host.wait_until(lambda: worklist().folder == folder)
    return folder


def start(lister, scans, out):
    lister.scans.text, lister.results.text = str(scans), str(out)
    lister.start_button.click()


def cells(lister, header):
    return driving.cells(lister.list.table, header)


def step(panel, lister, action):
    """A key or a row; returns the scan that is then under review."""
    host.press(action) if isinstance(action, str) else host.click_row(lister.list.table, action)
    host.wait_until(lambda: not (panel.desk.job_bar.running or lister.desk.job_bar.running))
    slicer.app.processEvents()
    return panel.desk.case and Path(panel.desk.case.reading.scan.path).stem


def states_on_disk(index):
    return [nodule.state for nodule in load_reading(worklist().entries[index].folder).nodules]


def test_a_batch_runs_from_the_panel_past_a_bad_scan_and_a_closed_scene(finished):
    assert finished.said == "The batch has ended: 3 done, 1 failed."
    assert sorted(row["status"] for row in rows_of(finished.out / "scans.csv")) == ["done"] * 3 + ["failed"]


def test_the_most_suspicious_comes_first_and_a_click_opens_it_with_its_reading(panel, lister, folder):
    assert cells(lister, "Scan") == ["<b>worst", "<b>middle", "<b>mild", "<b>broken"]
    assert cells(lister, "Suspicion") == ["90%", "50%", "20%", ""] and cells(lister, "Nodules") == ["1", "1", "1", ""]
    assert lister.list.summary.text == "Scans: 3 unreviewed, 1 failed."
    assert step(panel, lister, 3) is None and worklist().entries[3].reason in driving.message(lister)

    assert step(panel, lister, 1) == "middle" and host.scripted.selected == "LungNoduleCAD"
    case = panel.desk.case
    assert views.shows(case.volume) and views.window_of(case.volume) == views.LUNG_WINDOW
    assert (slicer.util.arrayFromVolume(case.volume) == sitk.GetArrayFromImage(slab() + 2)).all()
    assert driving.view_centers()[0] == pytest.approx(driving.ras(NODULE), abs=2)
    assert panel.stepping.place.text.startswith("Scan 2 of 4: <b>middle")
    assert not any("middle" in name for name in driving.data_nodes())


def test_keys_go_through_the_scans_and_the_reviews_reach_the_tables_and_training(panel, lister, folder):
    assert step(panel, lister, "j") == "worst"
    assert step(panel, lister, "xj") == "middle" and states_on_disk(0) == ["rejected"]
    assert step(panel, lister, "j") == "mild"
    assert step(panel, lister, "aj") == "middle"  # round the end, past the failed and the reviewed
    assert step(panel, lister, "k") == "worst" and driving.column(panel, "Decision") == ["rejected"]
    assert step(panel, lister, "j") == "middle"
    assert step(panel, lister, "aj") == "middle" and "No other scan" in driving.message(panel)

    panel.stepping.list_button.click()
    host.wait_until(lambda: not (autosave().busy or worklist().loading))
    assert cells(lister, "State") == ["reviewed"] * 3 + ["failed"] and lister.list.table.currentRow() == 1
    assert cells(lister, "Nodules")[0] == "0" and cells(lister, "Scan")[0] == "<b>worst"  # rows do not move
    assert sorted(row["id"] for row in rows_of(folder / "nodules.csv")) == ["<b>middle", "<b>mild"]
    assert [len(rows_of(each.folder / "nodules.csv")) for each in worklist().entries[:3]] == [0, 1, 1]
    labels = {case.path.stem: [each.is_nodule for each in case.findings] for case in readings.read(folder)}
    assert labels == {"worst": [], "middle": [True], "mild": [True]} and autosave().problems == []


def test_the_last_signers_name_is_offered_on_the_next_scan(panel, lister, folder):
    step(panel, lister, 0)
    panel.report.contexts["screening"].click()
    host.type_text(panel.report.reader, "Reader A")
    host.press("a")
    panel.report.sign_button.click()
    step(panel, lister, "j")
    assert panel.report.reader.text == "Reader A" and panel.desk.case.reading.reader is None
    assert worklist().entries[0].review == "signed"


@pytest.mark.parametrize("ending", ["nothing", "close the scene", "delete the volume", "quit"])
def test_a_decision_is_saved_whatever_follows(panel, lister, folder, ending):
    step(panel, lister, 0)
    host.press("a")
    if ending == "close the scene":
        slicer.mrmlScene.Clear()
    elif ending == "quit":
        qt.QApplication.instance().metaObject().invokeMethod(qt.QApplication.instance(), "aboutToQuit")
    else:
        if ending == "delete the volume":
            slicer.mrmlScene.RemoveNode(panel.desk.case.volume)
        host.wait_until(lambda: states_on_disk(0) == ["accepted"], 10)
    assert states_on_disk(0) == ["accepted"]


def test_a_report_stays_until_the_reading_changes_even_while_it_is_written(panel, lister, folder, tmp_path):
    step(panel, lister, 0)
    case, report = panel.desk.case, worklist().entries[0].folder / "report.html"
    panel.report.contexts["screening"].click()
    driving.run(panel, panel.report.report_button)
    folders.save(case, tmp_path / "copy").wait()
    autosave().flush()
    assert report.exists()
    panel.report.report_button.click()
    host.press("x")
    host.wait_until(lambda: not case.busy and not case.unsaved)
    assert states_on_disk(0) == ["rejected"] and not report.exists() and autosave().problems == []


def test_two_readers_of_one_scan_both_keep_their_work(panel, lister, folder):
    step(panel, lister, 0)
    theirs = worklist().entries[0].folder
    save_reading(review.reject(reading := load_reading(theirs), reading.nodules[0].number), theirs, overwrite=True)
    case = panel.desk.case
    step(panel, lister, "aj")
    mine = folders.folder_of(case)
    assert states_on_disk(0) == ["rejected"] and load_reading(mine).nodules[0].state == "accepted"
    assert f"saved in {mine}" in panel.stepping.problems.widget.text


def test_a_saved_scene_goes_on_saving_back_and_gives_way_to_a_newer_review(panel, lister, folder, tmp_path):
    step(panel, lister, 0)
    slicer.util.saveScene(scene := str(tmp_path / "scene.mrb"))
    slicer.util.loadScene(scene, {"clear": True})
    host.press("x")
    slicer.util.loadScene(scene, {"clear": True})
    open_list()
    assert states_on_disk(0) == ["rejected"] and step(panel, lister, 0) == "worst"
    assert driving.column(panel, "Decision") == ["rejected"] and len(cases().all()) == 1


def test_a_review_that_can_be_saved_nowhere_stays_in_the_scene_until_it_can(panel, lister, folder, monkeypatch):
    def disk_full(*args, **options):
        raise OSError("No space left on device")

    step(panel, lister, 0)
    case = panel.desk.case
    with monkeypatch.context() as patch:
        patch.setattr("nodulecad.store.save_reading", disk_full)
        assert step(panel, lister, "aj") == "middle"
    assert case in cases().all() and "NOT saved" in panel.stepping.problems.widget.text
    step(panel, lister, "j")
    assert states_on_disk(0) == ["accepted"] and case not in cases().all() and not panel.stepping.problems.widget.text


def test_scans_do_not_pile_up_but_what_is_the_users_own_stays(panel, lister, folder, request):
    gc.disable()  # it counts objects, not bytes, so it cannot be relied on to come by
    request.addfinalizer(gc.enable)
    own = driving.add_image(slab(), "The user's copy of mild")
    step(panel, lister, 0)
    nodes, case = slicer.mrmlScene.GetNumberOfNodes(), weakref.ref(panel.desk.case)
    voxels = weakref.ref(panel.desk.case.volume.GetImageData().GetPointData().GetScalars())
    assert [step(panel, lister, "j") for _ in range(2)] == ["middle", "mild"] and panel.desk.case.volume is own
    assert step(panel, lister, "j") == "worst" and own.GetScene()
    assert slicer.mrmlScene.GetNumberOfNodes() == nodes
    host.wait_until(lambda: case() is None and voxels() is None, 10)

    marked = panel.desk.case
    marked.nodes.markups.AddControlPoint([1.0, 2.0, 3.0], "mine")
    assert step(panel, lister, "j") == "middle" and marked in cases().all() and not marked.nodes.visible
    assert step(panel, lister, "k") == "worst" and panel.desk.case is marked


def test_lobes_left_by_another_scan_are_not_taken_for_this_ones(panel, lister, folder):
    lobes = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    lobes.GetSegmentation().AddEmptySegment("LUL", "LUL")
    step(panel, lister, 0)
    assert find_lobes(panel.desk.case.volume) is None


def test_a_scan_that_has_moved_is_named_and_the_next_key_goes_past_it(panel, lister, folder):
    middle = worklist().entries[1].folder
    reading = load_reading(middle)
    save_reading(replace(reading, scan=replace(reading.scan, path=str(folder / "gone.nrrd"))), middle, overwrite=True)
    step(panel, lister, 0)
    assert step(panel, lister, "j") == "worst" and "gone.nrrd" in driving.message(panel)
    assert step(panel, lister, "j") == "mild"


def test_a_long_list_comes_in_pages_that_follow_the_reader(panel, lister, folder, monkeypatch):
    monkeypatch.setattr(batch_list, "PAGE_ROWS", 2)
    lister.refresh()
    lister.list.page.value = 2
    assert cells(lister, "Scan") == ["<b>mild", "<b>broken"] and step(panel, lister, 0) == "mild"
    step(panel, lister, "k")
    open_list()
    assert cells(lister, "Scan") == ["<b>worst", "<b>middle"] and lister.list.table.currentRow() == 1


def test_reviewing_goes_on_while_a_batch_runs_and_cancel_stops_only_the_batch(panel, lister, folder, monkeypatch):
    monkeypatch.setattr("LungNoduleCADLib.logic.batch.TASK", "engine_stubs:sleep")
    start(lister, "anything", folder)
    host.wait_until(lambda: lister.run_desk.job_bar.bar.value == 40)
    assert not lister.start_button.enabled and step(panel, lister, 0) == "worst" and BatchLogic.latest.running
    reviewing = worker().process
    open_list().run_desk.job_bar.cancel_button.click()
    assert "Start finishes the rest" in lister.run_desk.status.widget.text and lister.start_button.enabled
    assert background("batch").process is None and worker().process is reviewing


def test_advanced_options_reach_the_batch_and_refusals_reach_the_panel(panel, lister, tmp_path, monkeypatch):
    def said(scans, out):
        start(lister, scans, out)
        host.wait_until(lambda: not lister.run_desk.job_bar.running)
        return lister.run_desk.status.widget.text

    assert "no scans to read" in said(" ", tmp_path)
    (tmp_path / "scans.csv").write_text("the user's own")
    assert "is not a batch's folder" in said(tmp_path, tmp_path)
    monkeypatch.setattr(qt.QFileDialog, "getExistingDirectory", lambda *args: str(tmp_path))
    lister.open_button.click()
    host.wait_until(lambda: "has no batch.json" in driving.message(lister))

    monkeypatch.setattr("LungNoduleCADLib.logic.batch.TASK", "engine_stubs:batch_options")
    panel.advanced.models.currentPath = str(tmp_path / "mine")
    host.choose(panel.advanced.candidates.widget, "Laplacian")
    lister.browse_buttons[0].click()
    options = {"candidates": "log", "device": "auto", "inputs": [str(tmp_path)], "models": str(tmp_path / "mine")}
    assert said(lister.scans.text, "") == repr(list(options.items()))
    assert Path(lister.results.text).parent == folders.home()


def test_the_console_example(finished, lister, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(finished.manifest.parent, "cohort", ignore=shutil.ignore_patterns("out", "m*", "broken*"))
    (example,) = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/worklist.md").read_text(), re.S)
    exec(example, {})
    (entry,) = batch.worklist("results")
    assert entry.review == "reviewed" and driving.near(load_reading(entry.folder).accepted, NODULE)


def test_the_modules_self_test_passes():
    host.load_module("NoduleBatch")
    slicer.selfTests["NoduleBatch"]()
    assert worklist().folder is None and driving.data_nodes() == []
