"""A batch's readings and tables, and what a second run does with them."""

import gc
import math
import os
import re
import shutil
import subprocess
import sys
import weakref
from dataclasses import replace
from functools import wraps
from pathlib import Path

import pytest
import SimpleITK as sitk

import nodulecad
from batch_cases import NODULE, ThisProcess, Watched, rows_of, save_slabs, slab
from nodulecad import review
from nodulecad.batch import Outcome, Review, Status, refresh_tables, run_batch, worklist
from nodulecad.cli import app
from nodulecad.datasets import read_cases
from nodulecad.errors import InputError
from nodulecad.files import WriteError
from nodulecad.nets.weights import SHIPPED, read_weights, write_weights
from nodulecad.reading import Context
from nodulecad.store import load_reading, save_reading
from scan_recipes import dicom_slices, save_dicom


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setattr("nodulecad.batch.run.LocalPool", ThisProcess)


def command(*arguments):
    app([str(argument) for argument in arguments], result_action="return_value")


def change(entry, edit):
    save_reading(edit(load_reading(entry.folder)), entry.folder, overwrite=True)


def readings(out):
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in out.glob("readings/*/*")}


def test_the_command_gives_detects_nodules_and_a_reason_for_each_failure(tmp_path, capsys):
    scans, out = tmp_path / "in/Doe Jane", tmp_path / "in/out"
    first, _ = save_slabs(scans, "a/Doe.nrrd", "b/Doe.nrrd")
    save_dicom(dicom_slices(slab(), PatientName="Doe^Jane", PatientID="Doe1"), scans / "Doe CT")
    (scans / "Doe cut.nrrd").write_bytes(first.read_bytes()[:999])
    (scans / "Doe.mhd").write_text("NDims = 3\nDimSize = 9 9 9\nElementType = MET_SHORT\nElementDataFile = Doe.raw\n")
    (scans / "Doe.nhdr").write_text(
        "NRRD0004\ntype: short\ndimension: 3\nsizes: 9 9 9\nendian: little\nencoding: raw\ndata file: Doe.raw\n"
    )
    (scans / "Doe.txt.bak").write_text("no scan")
    arguments = ["batch", scans.parent, first, scans / "Doe.txt.bak", scans / "Doe gone", "--out", out]
    with pytest.raises(SystemExit, match="3"):
        command(*arguments)

    printed = capsys.readouterr()
    assert "3 done (3 in this run), 5 failed" in printed.out and "Doe cut.nrrd: The .nrrd file cannot" in printed.err
    rows, nodules = rows_of(out / "scans.csv"), rows_of(out / "nodules.csv")
    assert sorted((row["status"], row["nodules"], bool(row["reason"])) for row in rows) == (
        [("done", "1", False)] * 3 + [("failed", "", True)] * 5
    )
    assert [row["scan"] for row in nodules] == [row["scan"] for row in rows if row["status"] == "done"]
    assert all(math.dist([float(row[f"{axis}_lps_mm"]) for axis in "xyz"], NODULE) < 2 for row in nodules)
    alone = nodulecad.detect(first)
    for entry in worklist(out)[:3]:
        (nodule,) = load_reading(entry.folder).nodules
        assert replace(nodule, uid="", measurements=None) == replace(alone.nodules[0], uid="", measurements=None)
        assert entry.suspicion == round(nodule.suspicion, 3) and (entry.folder / "nodule-1.png").exists()
    assert not any(
        "Doe" in file.name or (file.suffix == ".csv" and "Doe" in file.read_text()) for file in out.rglob("*")
    )

    before = readings(out)
    with pytest.raises(SystemExit):
        command(*arguments, "--paths")
    assert "3 done (0 in this run), 5 failed" in capsys.readouterr().out and readings(out) == before
    assert str(first) in [row["source"] for row in rows_of(out / "scans.csv")]


def test_reviews_reach_the_tables_outlast_a_second_run_and_train(tmp_path):
    flat = [each for patient in "ABC" for each in dicom_slices(slab(), PatientID=patient)]
    scans, out = save_dicom(flat, tmp_path / "flat"), tmp_path / "out"
    run_batch(scans, out)
    with pytest.raises(InputError, match=r"No reading of the batch .* has been reviewed"):
        read_cases("readings", out)
    rejected, signed, untouched = worklist(out)
    change(rejected, lambda reading: review.reject(reading, 1))
    change(signed, lambda reading: review.sign(review.set_context(review.accept(reading, 1), Context.SCREENING), "R"))
    assert [(entry.name, entry.review, entry.nodules) for entry in worklist(out)] == [
        (signed.name, Review.SIGNED, 1),
        (untouched.name, Review.UNREVIEWED, 1),
        (rejected.name, Review.REVIEWED, 0),
    ]
    refresh_tables(out)
    assert [row["state"] for row in rows_of(out / "nodules.csv")] == ["accepted", "unreviewed"]
    assert [row["review"] for row in rows_of(out / "scans.csv")] == ["reviewed", "signed", "unreviewed"]

    before = readings(out)
    (out / ".batch/journal.jsonl").write_bytes((out / ".batch/journal.jsonl").read_bytes()[:700])
    assert run_batch(scans, out) == Outcome(done=3, failed=0, skipped=0, new=0) and readings(out) == before

    for folder in (out, out / "readings", tmp_path):
        cases = sorted(read_cases("readings", folder), key=lambda case: case.patient_id)
        assert [(c.patient_id, len(c.findings), c.fully_marked) for c in cases] == [("A", 0, False), ("B", 1, True)]
    command("prepare", "readings", out, "--out", tmp_path / "pack")
    assert len(list(tmp_path.glob("pack/train/*.npz"))) == 2


def test_failures_are_tried_again_last_and_a_reading_is_never_replaced(tmp_path):
    changed, damaged, gone, mended, raises = save_slabs(
        tmp_path, *(f"{n}.nrrd" for n in ("a", "b", "c", "d", "raises"))
    )
    watched, out = Watched(tmp_path / "log"), tmp_path / "out"
    mended.write_bytes(b"")
    assert run_batch([raises, changed, damaged, gone, mended], out, lungs=watched).failed == 2

    entries = {Path(entry.source): entry for entry in worklist(out)}
    assert entries[raises].reason == "Unexpected ZeroDivisionError: a fault of ours"
    sitk.WriteImage(slab() + 1, changed)
    (entries[damaged].folder / "reading.json").write_text("{")
    gone.unlink()
    _, added = save_slabs(tmp_path, "d.nrrd", "e.nrrd")
    before = readings(out)
    for _ in range(2):
        run_batch([raises, changed, damaged, gone, mended, added], out, lungs=watched)
        reasons = {Path(entry.source): entry.reason for entry in worklist(out)}
        assert "has changed since" in reasons[changed] and "damaged" in reasons[damaged]
        assert reasons[gone] == reasons[mended] == reasons[added] == ""
    assert [name for name, _, _ in watched.seen()[4:]] == ["e", "raises", "d", "raises"]
    assert before.items() <= readings(out).items()

    (entries[damaged].folder / "reading.json").unlink()
    shutil.rmtree(entries[changed].folder)
    assert run_batch([changed, damaged], out, lungs=watched) == Outcome(done=4, failed=2, skipped=0, new=1)
    assert "holds files, but no reading.json" in {Path(each.source): each.reason for each in worklist(out)}[damaged]


def test_a_reading_that_appears_meanwhile_stays(tmp_path, monkeypatch):
    scans, out, detect = save_slabs(tmp_path, "a.nrrd"), tmp_path / "out", nodulecad.detect

    @wraps(detect)
    def overtaken(scan, **options):
        save_reading(review.reject(reading := detect(scan, **options), 1), worklist(out)[0].folder)
        return reading

    monkeypatch.setattr("nodulecad.pipeline.detect", overtaken)
    run_batch(scans, out)
    assert [(entry.review, entry.nodules) for entry in worklist(out)] == [(Review.REVIEWED, 0)]


def test_no_scan_stays_in_memory_once_it_is_read(tmp_path, monkeypatch):
    images, detect = [], nodulecad.detect

    @wraps(detect)
    def in_a_cycle(scan, **options):
        cycle = [scan]
        cycle.append(cycle)
        images.append(weakref.ref(scan.image))
        return detect(scan, **options)

    monkeypatch.setattr("nodulecad.pipeline.detect", in_a_cycle)
    gc.disable()
    try:
        run_batch(save_slabs(tmp_path, "a.nrrd"), tmp_path / "out")
        assert [image() for image in images] == [None]
    finally:
        gc.enable()


def test_options_reach_detection_and_may_not_change_on_resuming(tmp_path):
    (scan,), out, models = save_slabs(tmp_path, "a.nrrd"), tmp_path / "out", tmp_path / "models"
    tensors, card = read_weights(SHIPPED / "ratings.safetensors")
    write_weights(models / "ratings.safetensors", tensors, card | {"note": "own"})
    region = sitk.Cast(slab() * 0, sitk.sitkUInt8)
    region[20:50, 60:100, :] = 1  # away from the nodule
    sitk.WriteImage(region, tmp_path / "region.nrrd")
    (tmp_path / "list.csv").write_text("path,id,region\na.nrrd,=1+1,\na.nrrd,twin,\na.nrrd,masked,region.nrrd\n")
    options = {"threshold": 0.2, "candidates": "both", "models": models}
    run_batch(tmp_path / "list.csv", out, pictures=False, **options)

    assert [(row["id"], row["nodules"]) for row in rows_of(out / "scans.csv")] == [
        ("'=1+1; twin", "1"),
        ("masked", "0"),
    ]
    reading, alone = load_reading(worklist(out)[0].folder), nodulecad.detect(scan, **options)
    assert (reading.model, reading.threshold) == (alone.model, 0.2) and not list(out.rglob("*.png"))
    for other, message in [
        ({"threshold": 0.3}, "threshold 0.2, not 0.3"),
        ({"candidates": "unet"}, "candidates both, not unet"),
        ({"models": None}, "made with weights"),
        ({"lungs": Watched(out)}, "lungs as shipped, not batch_cases.Watched"),
    ]:
        with pytest.raises(InputError, match=message):
            run_batch(scan, out, **options | other)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": math.nan}, "threshold is nan"),
        ({"workers": 0}, "number of workers is 0"),
        ({"workers": 2, "scheduler": "unused"}, "brings its own workers"),
        ({"timeout_minutes": 0}, "timeout is 0"),
        ({"treshold": 1}, "no option 'treshold'"),
        ({"lungs": lambda scan: None}, "cannot import lungs"),
        ({"candidates": "best"}, "'best'"),
        ({"models": "nowhere"}, "holds no model"),
    ],
)
def test_a_wrong_option_is_refused_before_any_scan(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        run_batch(save_slabs(tmp_path, "a.nrrd"), tmp_path / "out", **options)
    assert not (tmp_path / "out/scans.csv").exists()


def test_a_folder_of_other_results_is_left_alone(tmp_path):
    (tmp_path / "nodules.csv").write_text("mine")
    with pytest.raises(InputError, match=r"holds nodules.csv, but is not a batch's"):
        run_batch(tmp_path, tmp_path)
    with pytest.raises(InputError, match="not a batch's folder"):
        worklist(tmp_path)
    assert os.listdir(tmp_path) == ["nodules.csv"]  # noqa: PTH208
    for text, message in ("[]", "damaged, or not a batch's"), ('{"nodulecad_batch": 2}', "newer LungNoduleCAD"):
        (tmp_path / "batch.json").write_text(text)
        with pytest.raises(InputError, match=message):
            run_batch(tmp_path, tmp_path)


def test_a_full_disk_stops_the_batch_and_blames_no_scan(tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    scans, out = save_slabs(tmp_path, "a.nrrd", "b.nrrd"), tmp_path / "out"
    monkeypatch.setattr("nodulecad.export.tables.write_nodules", full)
    with pytest.raises(WriteError, match="Free some space"):
        run_batch(scans, out)
    assert [entry.status for entry in worklist(out)] == [Status.PENDING] * 2 and not list(out.rglob("reading.json"))


def test_progress_gives_the_time_left_and_can_cancel(tmp_path, monkeypatch):
    def watch(fraction, step):
        if step.startswith("Read 1 of 3"):
            assert fraction == pytest.approx(0.05 + 0.95 / 3) and re.search(r", \d:\d\d:\d\d left$", step)
            raise InterruptedError

    monkeypatch.setattr("nodulecad.batch.meter._STEADY_S", 0)
    with pytest.raises(InterruptedError):
        run_batch(save_slabs(tmp_path, "a.nrrd", "b.nrrd", "c.nrrd"), tmp_path / "out", progress=watch)
    assert [row["status"] for row in rows_of(tmp_path / "out/scans.csv")] == ["done", "pending", "pending"]


def test_the_worklist_imports_nothing_that_slicer_lacks():
    code = "import sys, nodulecad.batch; print(*{'torch', 'dask', 'filelock', 'psutil', 'skimage'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout.split() == []
