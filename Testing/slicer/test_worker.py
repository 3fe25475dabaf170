"""The child process: shared, warm, and gone when it should be. Field faults 29 and 31."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import driving
import numpy as np
import pytest
import qt

import host
import slicer
from host import scripted
from LungNoduleCADLib import install
from LungNoduleCADLib.logic import EngineError, process
from LungNoduleCADLib.logic import worker as worker_module
from LungNoduleCADLib.logic.worker import worker
from nodulecad.remote import wire


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def describe(volume):
    return worker().submit("engine_stubs:describe", volume).wait()


def start_sleeping(panel, stub_engine):
    stub_engine("sleep")
    panel.detect_button.click()
    host.wait_until(lambda: panel.desk.job_bar.bar.value == 40)
    return worker().process


def test_the_worker_keeps_a_scan_until_its_voxels_change(phantom_volume):
    first, second = describe(phantom_volume), describe(phantom_volume)
    assert first[:2] == second[:2]
    slicer.util.arrayFromVolume(phantom_volume)[:] += 1
    slicer.util.arrayFromVolumeModified(phantom_volume)
    third = describe(phantom_volume)
    assert third[0] == first[0]
    assert third[2].fingerprint != first[2].fingerprint


def test_the_copy_of_a_scan_is_private_and_gone_once_read(phantom_volume):
    describe(phantom_volume)
    scratch = worker().process.scratch
    assert stat.S_IMODE(scratch.stat().st_mode) == 0o700
    assert not list(scratch.iterdir())


def test_a_fault_in_the_engine_is_named_and_logged_and_the_worker_lives(panel, phantom_volume, stub_engine, caplog):
    pid = describe(phantom_volume)[0]
    stub_engine("raise_error")
    assert "ZeroDivisionError: a fault of the engine" in driving.run(panel, panel.detect_button)
    assert "Traceback" in caplog.text
    caplog.clear()
    assert describe(phantom_volume)[0] == pid


def test_cancel_ends_the_real_python_and_leaves_nothing(panel, phantom_volume, stub_engine):
    nodes, ticks, timer = driving.data_nodes(), [], qt.QTimer()
    running = start_sleeping(panel, stub_engine)
    timer.connect("timeout()", lambda: ticks.append(panel.desk.job_bar.running))
    timer.start(100)
    host.wait_until(lambda: len(ticks) >= 3)
    assert all(ticks) and "Sleeping" in panel.desk.job_bar.bar.text and not panel.detect_button.enabled
    launcher = int(subprocess.check_output(["ps", "-o", "ppid=", "-p", str(running.pid)]))
    assert launcher != os.getpid()

    panel.desk.job_bar.cancel_button.click()
    host.wait_until(lambda: not alive(running.pid) and not alive(launcher), seconds=30)  # it would sleep for 60
    assert not running.scratch.exists()
    assert driving.data_nodes() == nodes
    assert "Cancelled" in driving.message(panel) and panel.detect_button.enabled


def test_an_engine_that_exits_halfway_has_its_last_words_shown(panel, phantom_case, stub_engine):
    stub_engine("exit_halfway")
    said = driving.run(panel, panel.detect_button)
    assert "the GPU driver has gone away" in said and "exit code 1" in said
    assert "The reading below is from an earlier run" in said
    assert panel.detect_button.enabled


@pytest.mark.parametrize("ending", ["close the scene", "delete the volume"])
def test_a_run_stops_with_its_scene_or_its_volume(panel, phantom_volume, stub_engine, ending):
    running = start_sleeping(panel, stub_engine)
    if ending == "close the scene":
        slicer.mrmlScene.Clear()
    else:
        slicer.mrmlScene.RemoveNode(phantom_volume)
    host.wait_until(lambda: not alive(running.pid), seconds=30)
    slicer.app.processEvents()
    assert driving.data_nodes() == []
    assert not panel.desk.job_bar.widget.visible and not panel.detect_button.enabled and panel.sample_button.visible


def test_a_reloaded_panel_shows_the_reading_at_once(panel, phantom_case):
    assert scripted.reload_widget("LungNoduleCAD").panel.desk.case is phantom_case


def test_closing_the_scene_resets_the_panel_even_while_adding(panel, phantom_case):
    host.press("ai")
    slicer.mrmlScene.Clear()
    host.press("naxz")
    assert panel.desk.case is None and not panel.marks.table.visible and driving.message(panel) == ""
    assert driving.data_nodes() == [] and panel.sample_button.visible


def test_cancelling_a_waiting_job_spares_the_running_one(phantom_volume):
    first, second = (worker().submit("engine_stubs:describe", phantom_volume) for _ in range(2))
    second.cancel()
    assert first.wait()[2].size == driving.phantom().GetSize()
    assert "Cancelled" in str(second.error)


def test_an_idle_worker_exits(phantom_volume, monkeypatch):
    monkeypatch.setattr(worker_module, "IDLE_MS", 20)
    pid = describe(phantom_volume)[0]
    host.wait_until(lambda: not alive(pid), seconds=30)
    assert worker().process is None


def test_a_python_that_cannot_start_is_named(phantom_volume, monkeypatch):
    monkeypatch.setattr(install, "engine_python", lambda: install.EnginePython("/no/such/python"))
    with pytest.raises(EngineError, match="/no/such/python, could not be started"):
        describe(phantom_volume)


def test_declining_the_installation_starts_nothing(panel, phantom_volume, monkeypatch):
    monkeypatch.setattr(install, "ensure_engine", lambda: False)
    assert "not installed" in driving.run(panel, panel.detect_button)
    assert not panel.desk.job_bar.running


def test_a_busy_worker_leaves_and_cleans_up_when_slicer_dies(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    np.zeros(8).tofile(scratch / "voxels")
    with subprocess.Popen([sys.executable, "-P", process.SCRIPT, scratch], stdin=-1, stdout=-1) as child:
        child.stdin.write(wire.encode(wire.Request("engine_stubs:sleep", (None,), {})))
        child.stdin.flush()
        said = [wire.decode(child.stdout.readline()) for _ in range(2)]
        assert said == [wire.Started(child.pid), wire.Step(0.4, "Sleeping")]
        child.stdin.close()
        assert child.wait(30) == 0
    assert not Path(scratch).exists()


def test_a_jobs_listener_can_wait_for_another_job(phantom_volume):
    job = worker().submit("engine_stubs:describe", phantom_volume).then(lambda first: (first, describe(phantom_volume)))
    first, second = job.wait()
    assert first == second
