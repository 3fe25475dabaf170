"""Whether a GPU gives the CPU's nodules, and how much sooner.

    python Testing/benchmarks/gpu.py [SCAN ...] [--device cuda]

Marks are those at the default threshold, paired by their centres. Exits with 1 if one has no partner.
"""

import argparse
import math
import sys
from pathlib import Path
from statistics import median

from inputs import SOURCE
from timing import call, cold_detect, print_markdown

import nodulecad

SAME_PLACE_MM = 1
GAPS = {
    "Centre, mm": lambda a, b: math.dist(a.center_lps, b.center_lps),
    "Probability": lambda a, b: abs(a.probability - b.probability),
    "Diameter, mm": lambda a, b: abs(a.diameter_mm - b.diameter_mm),
    "Suspicion": lambda a, b: abs(a.suspicion - b.suspicion),
}


def warm(scan, device):
    runs = [call(nodulecad.detect, scan, device=device) for _ in range(4)][1:]
    assert not any("GPU failed" in warning for warning in runs[-1].result.warnings), runs[-1].result.warnings
    return runs[-1].result.nodules, median(run.seconds for run in runs)


def main(scans, device):
    rows, unpaired = [], 0
    for scan in scans:
        (on_cpu, cpu_s), (on_gpu, gpu_s) = warm(scan, "cpu"), warm(scan, device)
        pairs = [(a, b) for a in on_cpu for b in on_gpu if GAPS["Centre, mm"](a, b) < SAME_PLACE_MM]
        unpaired += len(on_cpu) + len(on_gpu) - 2 * len(pairs)
        gaps = [f"{max((gap(*pair) for pair in pairs), default=0):.4f}" for gap in GAPS.values()]
        rows.append([scan.stem, len(on_cpu), len(on_gpu), len(pairs), *gaps, f"{cpu_s:.2f}", f"{gpu_s:.2f}"])
    print("The largest difference in each scan, and a warm `detect`'s seconds (medians of three).\n")
    print_markdown(["Scan", "CPU's marks", "GPU's marks", "Paired", *GAPS, "CPU, s", "GPU, s"], rows)
    cpu_s, gpu_s = (cold_detect(scans[0], each).seconds for each in ("cpu", device))
    print(f"Cold, {scans[0].stem}: CPU {cpu_s:.1f} s, GPU {gpu_s:.1f} s.")
    return unpaired > 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scans", type=Path, nargs="*", default=[SOURCE])
    parser.add_argument("--device", choices=["cuda", "mps"], default="cuda")
    sys.exit(main(**vars(parser.parse_args())))
