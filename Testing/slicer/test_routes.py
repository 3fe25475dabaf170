"""Real scans through the button, the console, Python and the command line, and from scan to report."""

import csv
import itertools
import math
import subprocess
import sys

import driving
import numpy as np
import pydicom
import pytest

import host
import slicer
from LungNoduleCAD import LungNoduleCADLogic
from LungNoduleCADLib.logic import folders
from LungNoduleCADLib.logic.worker import worker
from nodulecad.store import load_reading
from shared_data import shared

PYTHON_AND_COMMAND = """
import sys, nodulecad
from contextlib import suppress
from nodulecad.cli import main
for scan, out in zip(sys.argv[1::2], sys.argv[2::2]):
    nodulecad.save_reading(nodulecad.detect(scan), out + "/python")
    sys.argv[1:] = ["detect", scan, "--out", out + "/command"]
    with suppress(SystemExit):  # a failure leaves no reading
        main()
"""


@pytest.fixture(scope="module")
def outside(nrrd_scan, dicom_scan, tmp_path_factory):
    """By scan, the folder of its readings from Python and the command line. One process imports torch once."""
    outs = {scan: tmp_path_factory.mktemp("outside") for scan in (nrrd_scan, dicom_scan)}
    subprocess.run([sys.executable, "-c", PYTHON_AND_COMMAND, *itertools.chain(*outs.items())], check=True)
    return outs


def luna16(table, patient):
    """Centres and radii of a patient's rows in one of LUNA16's tables."""
    with shared("data/luna16/subsets.csv").open() as file:
        (series,) = (row["seriesuid"] for row in csv.DictReader(file) if patient in row.values())
    with shared(f"data/luna16/{table}.csv").open() as file:
        rows = [[float(cell) for cell in row[1:5]] for row in csv.reader(file) if row[0] == series]
    return [(row[:3], row[3] / 2 if row[3] > 0 else 5) for row in rows]


def hits(nodule, findings):
    return any(math.dist(nodule.center_lps, center) < radius for center, radius in findings)


def numbers(reading):
    return [
        [*n.center_lps, n.diameter_mm, n.probability, n.suspicion, n.measurements.slice_index] for n in reading.nodules
    ]


def check_routes(panel, volume, patient, out):
    """Returns how many LUNA16 nodules were looked for. The console's reading is left in the panel."""
    button = driving.detect(panel).reading
    nodules, excluded = luna16("annotations", patient), luna16("annotations_excluded", patient)
    points = driving.points(panel.desk.case)
    for center, radius in nodules:
        (index,) = (i for i, point in enumerate(points) if math.dist(point, driving.ras(center)) < radius)
        assert button.nodules[index].side == ("right" if points[index][0] > 0 else "left")
        assert driving.column(panel, "Site")[index].startswith(button.nodules[index].side)
    assert sum(not hits(nodule, nodules + excluded) for nodule in button.nodules) <= 2

    slicer.mrmlScene.RemoveNode(panel.desk.case.record.node)  # or the console's run would merge into the button's
    console, nodes = LungNoduleCADLogic().detect(volume)
    assert nodes.markups.GetNumberOfControlPoints() == len(console.nodules)
    for other in (console, load_reading(out / "python"), load_reading(out / "command")):
        np.testing.assert_allclose(numbers(other), numbers(button), atol=1e-3)
        assert [n.measurements.image_number for n in other.nodules] == [
            n.measurements.image_number for n in button.nodules
        ]
    return len(nodules)


def test_a_file_gives_the_same_by_every_route_and_a_commands_reading_opens_on_it(panel, nrrd_scan, outside):
    volume = slicer.util.loadVolume(str(nrrd_scan))
    assert check_routes(panel, volume, "LIDC-IDRI-0001", outside[nrrd_scan]) == 1
    opened = folders.open_reading(outside[nrrd_scan] / "command").wait()
    assert opened.volume is volume and opened.reading == load_reading(outside[nrrd_scan] / "command")


def test_dicom_gives_the_same_by_every_route_and_goes_from_scan_to_signed_report(panel, dicom_scan, outside, tmp_path):
    volume = host.load_through_database(dicom_scan)
    assert check_routes(panel, volume, "LIDC-IDRI-0005", outside[dicom_scan]) == 2
    headers = [pydicom.dcmread(path, stop_before_pixels=True) for path in dicom_scan.glob("*.dcm")]
    case = panel.desk.case
    for shown, nodule in zip(driving.column(panel, "Image"), case.reading.nodules, strict=True):
        height = nodule.measurements.long_axis_lps[0][2]
        assert int(shown) == min(headers, key=lambda each: abs(each.ImagePositionPatient[2] - height)).InstanceNumber

    if len(case.reading.nodules) < 3:
        panel.marks.sensitivity.value = panel.marks.sensitivity.maximum
    # With loading and Detect, these are the common case's seven clicks and keys.
    host.press("aax"[: len(case.reading.nodules)])
    panel.report.contexts["screening"].click()
    assert "Saved" in driving.run(panel, panel.report.report_button)
    folder = folders.folder_of(case)
    assert host.opened == [folder / "report.html"] and "draft" in host.opened[0].read_text().lower()

    host.press("x" * len(case.reading.unreviewed))
    host.type_text(panel.report.reader, "Reader A")
    panel.report.sign_button.click()
    slicer.util.saveScene(str(tmp_path / "case.mrb"))
    slicer.util.loadScene(str(tmp_path / "case.mrb"), {"clear": True})
    assert "Saved" in driving.run(panel, panel.report.report_button)
    report, saved = (folder / "report.html").read_text(), load_reading(folder)
    assert saved.signature.reader == "Reader A" and len(saved.reported) == 2
    assert "Reader A" in report and panel.report.headline.text.split(" (")[0] in report
    seg, sr = (pydicom.dcmread(folder / name) for name in ("seg.dcm", "sr.dcm"))
    assert len(seg.SegmentSequence) == 2 and sr.VerificationFlag == "VERIFIED"
    assert seg.ReferencedSeriesSequence[0].SeriesInstanceUID == headers[0].SeriesInstanceUID
    assert not any(headers[0].PatientID in str(path) for path in folder.iterdir())


def test_the_modules_self_test_passes_with_no_data():
    host.load_module("LungNoduleCAD")
    slicer.selfTests["LungNoduleCAD"]()
    assert slicer.util.getNode("Nodules*").GetNumberOfControlPoints() >= 2
    assert worker().process.pid and "torch" not in sys.modules
