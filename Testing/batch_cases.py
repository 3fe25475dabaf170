"""Small scans, unruly stages and a Dask cluster on loopback, for the batch's tests and benchmark."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import SimpleITK as sitk

from nodulecad import phantom
from nodulecad.batch.job import Job
from nodulecad.lungs import find_lungs

NODULE = phantom.NODULES[0].center_lps


@cache
def slab():
    """The phantom's left lung, 20 mm of it, with one nodule."""
    chest, _ = phantom.synthetic_chest()
    middle = chest.TransformPhysicalPointToIndex(NODULE)[2]
    return chest[160:, :, middle - 8 : middle + 8]


def save_slabs(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        sitk.WriteImage(slab(), folder / name)
    return [folder / name for name in names]


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return found


class ThisProcess:
    """A pool of one, which spares a test the import of torch in another process."""

    def __init__(self, workers=None):
        pass

    def workers(self):
        return {"here": 1}

    def call(self, worker, task):
        import torch

        return task(torch.get_num_threads())

    def close(self):
        pass


@dataclass
class Watched:
    """A lung stage that logs each scan's name, process and net, and does to the process what the name says."""

    log: Path

    def __call__(self, scan):
        from nodulecad.pipeline import warm_up

        name = Path(scan.info.path).stem
        first_time = name not in [seen for seen, _, _ in self.seen()]
        with self.log.open("a") as file:
            file.write(json.dumps([name, os.getpid(), id(warm_up().models.net("screen"))]) + "\n")
        if name == "crashes":
            os.kill(os.getpid(), signal.SIGKILL)  # as the system does when memory runs out
        if name == "raises":
            raise ZeroDivisionError("a fault of ours")
        if name == "stalls-once" and first_time:
            time.sleep(600)
        return find_lungs(scan)

    def seen(self):
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1]] if self.log.exists() else []


class Hanging(Job):
    def load_models(self, threads):
        pass

    def _read(self, entry):
        time.sleep(600)


@contextmanager
def dask_cluster(folder, workers=2):
    """Yields the address of a real scheduler, and the processes: the scheduler's, then the workers'."""
    file, processes = folder / "scheduler.json", []
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *map(str, arguments), *loopback, "--scheduler-file", file]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "DASK_TEMPORARY_DIRECTORY": str(folder)}
        with (folder / "dask.log").open("a") as log:
            processes.append(subprocess.Popen(command, env=environment, stderr=log))

    try:
        start("scheduler", "--port", 0)
        for _ in range(workers):
            start("worker", "--no-nanny", "--nthreads", 1, "--memory-limit", 0)
        wait_for(lambda: (folder / "dask.log").read_text().count("Registered to:") == workers)
        yield json.loads(file.read_text())["address"], processes
    finally:
        for process in processes:
            process.kill()
            process.wait()
