"""How the benchmarks take times and print them. Needs Linux or macOS."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_gb: float | None
    result: object


def python(*arguments, environment=None):
    """A fresh interpreter; the result is its output. Call it while this process is small, or that sets the peak."""
    command, started = [sys.executable, *map(str, arguments)], time.perf_counter()
    with tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen(command, env=os.environ | (environment or {}), stdout=-1, stderr=errors) as child:
            output = child.stdout.read()
            _, status, usage = os.wait4(child.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(f"Failed: {command}\n{errors.read()}")
    peak = usage.ru_maxrss / 1e9 * (1 if sys.platform == "darwin" else 1024)
    return Run(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak, output)


def cold_detect(scan, device, environment=None):
    """The whole `nodulecad detect` command."""
    with tempfile.TemporaryDirectory() as out:
        return python("-m", "nodulecad", "detect", scan, "--out", out, "--device", device, environment=environment)


def call(job, *arguments, **options):
    wall, cpu = time.perf_counter(), time.process_time()
    result = job(*arguments, **options)
    return Run(time.perf_counter() - wall, time.process_time() - cpu, None, result)


def print_markdown(columns, rows):
    for row in columns, ["---"] * len(columns), *rows:
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)
