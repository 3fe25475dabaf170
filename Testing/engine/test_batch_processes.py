"""Real processes, really killed."""

import shutil
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import psutil
import pytest

from batch_cases import Hanging, ThisProcess, Watched, dask_cluster, rows_of, save_slabs, wait_for
from nodulecad.batch import Outcome, run_batch, worklist
from nodulecad.batch.cluster import ClusterPool
from nodulecad.batch.job import Job
from nodulecad.batch.local import LocalPool
from nodulecad.batch.pool import run_tasks
from nodulecad.errors import InputError


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_killed_run_holds_its_folder_no_longer_and_is_finished_by_the_next(tmp_path, monkeypatch):
    scans, out = save_slabs(tmp_path, *(f"{number}.nrrd" for number in range(6))), tmp_path / "out"
    monkeypatch.setattr("nodulecad.batch.run.LocalPool", ThisProcess)
    command = [sys.executable, "-m", "nodulecad", "batch", *scans, "--out", out, "--workers", "1"]
    with psutil.Popen(command, stderr=subprocess.DEVNULL) as first:
        try:
            wait_for(lambda: list(out.glob("readings/*")))
            first.suspend()
            (worker,) = first.children()
            with pytest.raises(InputError, match="Another batch is running"):
                run_batch(scans, out)
        finally:
            first.kill()
    wait_for(partial(has_ended, worker))
    before = {file: file.read_bytes() for file in out.glob("readings/*/reading.json")}
    assert 0 < len(before) < 6

    assert run_batch(scans, out) == Outcome(done=6, failed=0, skipped=0, new=6 - len(before))
    assert all(file.read_bytes() == text for file, text in before.items())  # a new reading would have new UIDs
    assert len(rows_of(out / "nodules.csv")) == 6 and not list(out.glob(".batch/unfinished*"))


def test_a_scan_that_kills_its_worker_fails_alone(tmp_path):
    scans, watched = save_slabs(tmp_path, "a.nrrd", "crashes.nrrd", "b.nrrd"), Watched(tmp_path / "log")
    assert run_batch(scans, tmp_path / "out", workers=1, lungs=watched) == Outcome(done=2, failed=1, skipped=0, new=2)
    assert [name for name, _, _ in watched.seen()] == ["a", "crashes", "b", "crashes"]
    assert "worker ended twice" in rows_of(tmp_path / "out/scans.csv")[1]["reason"]


def test_a_scan_that_hangs_is_given_up(tmp_path):
    job, pool = Hanging(batch=tmp_path, staging=tmp_path, options={}, pictures=False, timeout_s=0.05), LocalPool(1)
    tasks = {"hangs": partial(job.read, None), "well": partial(max, 99)}
    assert list(run_tasks(pool, tasks, lambda workers: None)) == [("well", 99), ("hangs", None)]
    pool.close()


def test_local_workers_keep_to_the_threads_allowed(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert list(LocalPool().workers().values()) == list(LocalPool(1).workers().values()) == [1]


def test_a_worker_without_the_folder_or_with_other_weights_is_refused(tmp_path):
    options = {"device": "cpu", "models": None, "candidates": "unet"}
    job = Job(batch=tmp_path, staging=tmp_path, options=options, pictures=False, timeout_s=60, weights="others")
    with pytest.raises(InputError, match="but the batch has others"):
        ThisProcess().call("here", job.load_models)
    shutil.rmtree(tmp_path)
    with pytest.raises(InputError, match="A worker cannot see"):
        ThisProcess().call("here", job.load_models)


def test_a_dask_cluster_finishes_when_one_of_two_workers_is_killed(tmp_path):
    pytest.importorskip("distributed")
    names = ["a", "stalls-once", "b", "c", "d"]
    scans, watched = save_slabs(tmp_path, *(f"{name}.nrrd" for name in names)), Watched(tmp_path / "log")
    with dask_cluster(tmp_path) as (address, (scheduler, *workers)):
        alive = {worker.pid: worker for worker in workers}

        def kill_the_stalled(fraction, step):
            for name, pid, _ in watched.seen():
                if name == "stalls-once" and len(alive) == 2:
                    alive.pop(pid).kill()

        outcome = run_batch(scans, tmp_path / "out", scheduler=address, lungs=watched, progress=kill_the_stalled)
        assert outcome == Outcome(done=5, failed=0, skipped=0, new=5) and len(alive) == 1
        assert sorted(name for name, _, _ in watched.seen()) == sorted([*names, "stalls-once"])
        nets = {(pid, net) for _, pid, net in watched.seen()}
        assert sorted(pid for pid, _ in nets) == sorted(worker.pid for worker in workers)  # loaded once in each
        assert {Path(entry.source): entry.nodules for entry in worklist(tmp_path / "out")} == dict.fromkeys(scans, 1)

        with pytest.raises(InputError, match=r"scheduler at .* has gone"):
            run_batch(scans, tmp_path / "other", scheduler=address, progress=lambda *_: scheduler.kill())


def test_a_scheduler_that_does_not_answer_or_a_missing_dask_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("nodulecad.batch.cluster._CONNECT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            ClusterPool(address)
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(InputError, match=r"dask\[distributed\]"):
            ClusterPool(address)
