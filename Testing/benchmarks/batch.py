"""A batch's pace on real DICOM, its memory over 500 scans, and its books at NLST's size. Needs Linux.

python Testing/benchmarks/batch.py [pace] [memory] [books]        default: pace
"""

import argparse
import os
import re
import shutil
import statistics
import sys
import tarfile
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from timing import call, print_markdown, python

from batch_cases import save_slabs
from nodulecad.batch import refresh_tables, run_batch, worklist
from nodulecad.batch.folder import append_to_journal, write_journal
from shared_data import SHARED

NLST = 75_000
SCANS_A_CORE = 10


def megabytes(folder, pattern="*"):
    return sum(file.stat().st_size for file in folder.rglob(pattern) if file.is_file()) / 1e6


def scans_read(step):
    return int(match[1]) if (match := re.match(r"Read (\d+) of", step)) else None


def pace(folder):
    """Copies of LIDC-IDRI-0005, one worker a core. The difference of two runs leaves out the workers' start."""
    with tarfile.open(SHARED / "data/scans/LIDC-IDRI-0005.tar.xz") as archive:
        archive.extractall(folder / "source", filter="data")
    cores, runs = len(os.sched_getaffinity(0)), []
    for count in cores, cores * (1 + SCANS_A_CORE):
        for number in range(count):
            shutil.copytree(folder / "source", folder / f"in-{count}/{number}", copy_function=os.link)
        out = folder / f"out-{count}"
        runs.append(python("-m", "nodulecad", "batch", folder / f"in-{count}", "--out", out, "--workers", cores))
        assert [entry.status for entry in worklist(out)] == ["done"] * count
    wall = (runs[1].seconds - runs[0].seconds) / SCANS_A_CORE
    cpu = (runs[1].cpu_seconds - runs[0].cpu_seconds) / SCANS_A_CORE / cores
    read, written = megabytes(folder / "source", "*.dcm"), megabytes(out) / count
    print(f"{cores} worker(s), {count} scans of {read:.0f} MB.")
    print(f"A worker's peak: {runs[0].peak_gb:.2f} GB for 1 scan, {runs[1].peak_gb:.2f} GB for {1 + SCANS_A_CORE}.\n")
    print_markdown(
        ("Clock", "Seconds a scan and core", "Scans an hour per core", f"Core hours for {NLST:,}", "MB/s read a core"),
        [
            (clock, f"{seconds:.2f}", f"{3600 / seconds:.0f}", f"{NLST * seconds / 3600:.0f}", f"{read / seconds:.0f}")
            for clock, seconds in (("Wall", wall), ("CPU", cpu))
        ],
    )
    print(f"{NLST:,} such scans: {NLST * read / 1e6:.1f} TB read, {NLST * written / 1e3:.0f} GB written.\n")


def memory(folder, count=500):
    """Small scans, so that whatever is kept of each shows; one worker, which reads them all."""
    (first,), this, samples = save_slabs(folder, "in/0.nrrd"), psutil.Process(), {}
    for number in range(1, count):
        first.with_stem(str(number)).hardlink_to(first)

    def sample(fraction, step):
        if done := scans_read(step):
            (worker,) = this.children()
            samples[done] = worker.memory_info().rss / 1e6, this.memory_info().rss / 1e6, worker.num_fds(), worker.pid

    os.environ["OMP_NUM_THREADS"] = "1"
    assert run_batch(first.parent, folder / "out", workers=1, progress=sample).done == count
    assert len({pid for *_, pid in samples.values()}) == 1
    rows = []
    for start in range(0, count, 100):
        worker, batch, files, _ = zip(*(each for n, each in samples.items() if start < n <= start + 100), strict=True)
        sizes = (f"{size:.0f}" for size in (statistics.median(worker), max(worker), max(batch)))
        rows.append((f"{start + 1} to {start + 100}", *sizes, max(files)))
    print_markdown(("Scans", "Worker, median MB", "Worker, most MB", "Command, most MB", "Worker's open files"), rows)


def books(folder):
    """What the command's own process does, which no worker can take over. Every scan has one reading's nodules."""
    out = folder / "out"
    run_batch(SHARED / "data/scans/LIDC-IDRI-0001.nrrd", out, workers=1)
    (real,) = worklist(out)
    entries = [replace(real, name=f"scan-{number:016}") for number in range(NLST)]
    for entry in entries:
        entry.folder.symlink_to(real.folder)
    write_journal(out, entries)
    wall, cpu = time.perf_counter(), time.process_time()
    for entry in entries[:1000]:
        append_to_journal(entry)
    rows = [("Noting 1,000 scans", time.perf_counter() - wall, time.process_time() - cpu)]
    rows += [(name, *call(job, out)[:2]) for name, job in (("The tables", refresh_tables), ("The worklist", worklist))]
    print(f"{NLST:,} scans of {real.nodules} nodule(s):\n")
    print_markdown(("Step", "Seconds", "CPU seconds"), [(name, f"{a:.1f}", f"{b:.1f}") for name, a, b in rows])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (pace, memory, books)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", choices=parts)
    for name in parser.parse_args().parts or ["pace"]:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
