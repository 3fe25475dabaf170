"""Times detection beside MONAI's LUNA16 RetinaNet, on the same scans and processor, in one run.

    python Testing/benchmarks/speed.py [SCAN ...] [--repeats 5]

Needs the `benchmark` dependency group, Linux or macOS, and an idle machine. MONAI's time is an estimated lower bound.
Each scan is timed twice: as the processor is, and with oneDNN held to AVX2 for both sides, as on a laptop without
bfloat16. Figures are medians, and the two sides take turns so that a drifting clock speed falls on both.
"""

import argparse
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from inputs import SOURCE
from timing import cold_detect, print_markdown, python

import nodulecad

WARM = """
import sys, time, nodulecad
nodulecad.detect(sys.argv[1], device="cpu")
started = time.perf_counter()
nodulecad.detect(sys.argv[1], device="cpu")
print(time.perf_counter() - started)
"""
PROCESSORS = {"As it is": {}, "Held to AVX2, without bfloat16": {"ONEDNN_MAX_CPU_ISA": "AVX2"}}


def one_round(scan, extent, environment):
    run = partial(python, environment=environment)
    monai = float(run(Path(__file__).with_name("monai_seconds.py"), *extent).result)
    cold = cold_detect(scan, "cpu", environment)
    return monai, float(run("-c", WARM, scan).result), cold.seconds, cold.peak_gb


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scans", type=Path, nargs="*", default=[SOURCE])
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    rows = []
    for scan in options.scans:
        info = nodulecad.load_scan(scan).info
        for processor, environment in PROCESSORS.items():
            rounds = [
                one_round(scan, np.multiply(info.size, info.spacing), environment) for _ in range(options.repeats)
            ]
            monai, warm, cold, memory = map(median, zip(*rounds, strict=True))
            times = f"{monai:.0f} s", f"{warm:.2f} s", int(monai / warm), f"{cold:.2f} s", int(monai / cold)
            rows.append((scan.stem, processor, *times, f"{memory:.2f} GB"))
    print_markdown(("Scan", "Processor", "MONAI, lower bound", "Warm", "Ratio", "Cold", "Ratio", "Peak memory"), rows)


if __name__ == "__main__":
    main()
