"""Times every feature through the command line and through Python, on a short, a long and a crowded scan.

    python Testing/benchmarks/features.py [SCAN ...]

Needs the shared scans, Linux or macOS, and an idle machine. Each figure is one run, on the processor.
"""

import argparse
import tempfile
from pathlib import Path

from inputs import SCANS, SHARED, scan
from timing import call, print_markdown, python

MARKS, TABLES = SHARED / "peers/deeplung.csv", SHARED / "data/luna16"
METHODS = "log", "both"


def command(*arguments):
    return python("-m", "nodulecad", *arguments)


def commands(name, out):
    """Each is a cold start, and writes its files."""

    def detect(source, folder, *options):
        return command("detect", source, "--out", out / folder, "--device", "cpu", *options)

    yield "`detect`", detect(scan(name), "nrrd")
    yield "`detect`, from DICOM", detect(scan(name, dicom=True), "dicom")
    for method in METHODS:
        yield f"`detect --candidates {method}`", detect(scan(name), method, "--candidates", method)
    detect(scan(name, later=True), "later")
    dates = out / "nrrd", out / "later", "--days", 365
    yield "`compare`, two readings", command("compare", *dates, "--out", out / "pairs", "--device", "cpu")
    yield "`report`", command("report", out / "nrrd", "--context", "screening")
    yield "`report`, with DICOM export", command("report", out / "dicom", "--context", "screening")


def calls(name, out):
    """Imports are done and the nets loaded. `out` holds what the commands wrote."""
    import nodulecad
    from nodulecad import export, review
    from nodulecad.export.dicom import write_dicom

    yield "`load_scan`", (loaded := call(nodulecad.load_scan, scan(name)))
    yield "`load_scan`, from DICOM", (dicom := call(nodulecad.load_scan, scan(name, dicom=True)))
    ct = loaded.result
    yield "`detect`", (detected := call(nodulecad.detect, ct, device="cpu"))
    for method in METHODS:
        yield f'`detect(candidates="{method}")`', call(nodulecad.detect, ct, candidates=method, device="cpu")
    reading = review.set_context(detected.result, "screening")
    yield "`characterize`", call(nodulecad.characterize, ct, reading.nodules[0].center_lps, device="cpu")
    later = nodulecad.load_reading(out / "later")
    scans = {"prior_scan": ct, "current_scan": nodulecad.load_scan(scan(name, later=True))}
    yield "`compare`", call(nodulecad.compare, reading, later, 365, device="cpu", **scans)
    yield "`save_reading`", call(nodulecad.save_reading, reading, out / "saved")
    yield "`load_reading`", call(nodulecad.load_reading, out / "saved")
    yield "`write_results`", call(export.write_results, reading, ct, out / "results")
    yield "`write_report`", call(export.write_report, reading, ct, out / "report")
    of_dicom = review.set_context(nodulecad.load_reading(out / "dicom"), "screening")
    yield "DICOM export", call(write_dicom, of_dicom, dicom.result, *(out / f"{index}.dcm" for index in range(3)))


def warm_up():
    import nodulecad.export.dicom.sr
    import nodulecad.export.report
    import nodulecad.followup.matching
    import nodulecad.followup.register

    nodulecad.detect(scan("100-slices", dicom=True), candidates="both", device="cpu")


def evaluate():
    from nodulecad.datasets.luna16 import read_marks, read_reference
    from nodulecad.evaluation.froc import Froc, match_marks

    reference = read_reference(TABLES)
    marks = read_marks(MARKS, reference)
    return Froc([match_marks(marks.get(uid, ()), findings) for uid, findings in reference.items()]).bootstrap()


def cell(run):
    seconds = f"{run.seconds:.2f} s ({run.cpu_seconds:.2f})"
    return seconds if run.peak_gb is None else f"{seconds}, {run.peak_gb:.2f} GB"


def print_runs(title, by_scan, counts):
    columns = [f"{name} ({counts[name]} mark{'s' * (counts[name] != 1)})" for name in by_scan]
    features = next(iter(by_scan.values()))
    print_markdown([title, *columns], [[each, *(runs[each] for runs in by_scan.values())] for each in features])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scans", nargs="*", choices=SCANS, help="by default, all")
    names = parser.parse_args().scans or SCANS
    print("Seconds, with the CPU's seconds in brackets, and peak memory.\n")
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        # All commands come first: this process is about to grow, and its peak would count as theirs.
        without_scan = [
            ("`nodulecad --help`", cell(command("--help"))),
            ("`nodulecad evaluate`, 888 scans, 1,000 draws", cell(command("evaluate", MARKS, "--luna16", TABLES))),
        ]
        cold = {name: {feature: cell(run) for feature, run in commands(name, out / name)} for name in names}
        warm_up()
        warm = {name: {feature: cell(run) for feature, run in calls(name, out / name)} for name in names}
        without_scan.append(("The same tables and draws in Python, without the size bands", cell(call(evaluate))))
        counts = {name: len(list((out / name / "nrrd").glob("nodule-*.png"))) for name in names}
    print_runs("Command, cold", cold, counts)
    print_runs("Python, warm", warm, counts)
    print_markdown(("Without a scan", "Time"), without_scan)


if __name__ == "__main__":
    main()
