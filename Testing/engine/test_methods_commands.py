"""`methods`, `train METHOD` and `benchmark`, and trained methods in `detect`."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import torch

import nodulecad
from nodulecad import InputError
from nodulecad.cli import app
from nodulecad.methods.catalogue import catalogue
from nodulecad.methods.run import train_method
from nodulecad.methods.trainer import Budget
from nodulecad.nets.weights import read_weights
from nodulecad.tables import read_table
from nodulecad.training import loop
from nodulecad.training.pack import split_pack

CPU = torch.device("cpu")
DOCS = Path(__file__).parents[2] / "docs"


def run(*words):
    app([str(word) for word in words], result_action="return_value", exit_on_error=False)


@pytest.fixture(scope="module")
def pack(tiny, tmp_path_factory):
    """The drawn problem, were its scans chests. They are stored as in 0.1.0, without outcome or date."""
    folder = shutil.copytree(tiny[0][0].path.parents[1], tmp_path_factory.mktemp("methods") / "pack")
    for path in folder.glob("*/scan-*.npz"):
        with np.load(path) as fields:
            whole = {key: fields[key] for key in fields if key not in ("cancer", "date")} | {"whole": True}
        np.savez(path, **whole)
    return folder


@pytest.fixture(scope="module")
def scan(tiny):
    return next(volume for volume in tiny[1] if volume.whole)


def found(scan, **options):
    image = scan.block().image()
    return nodulecad.detect(image, 0, sitk.Equal(image, image), **options)


def test_methods_lists_reference_task_and_published_figure(capsys):
    run("methods")
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == len(catalogue()) + 1
    assert any(re.match(r"deeplung +\[69\] +detection +CPM 0.842", line) for line in lines)
    with pytest.raises(InputError, match="Did you mean deeplung"):
        run("train", "deep-lung", "pack", "--out", "nowhere")


def test_a_trained_detector_takes_both_slots_in_detect(pack, scan, tmp_path, capsys):
    run("train", "pca-aligned", pack, "--out", tmp_path, "--steps", 20, "--batch", 8, "--device", "cpu")
    assert "Estimated CPM" in capsys.readouterr().out
    reading = found(scan, models=tmp_path)
    assert reading.model.endswith(", detector pca-aligned")
    best = [nodule.center_lps for nodule in reading.nodules[:3]]
    assert all(np.linalg.norm(np.subtract(best, truth.center_lps), axis=1).min() < 2 for truth in scan.findings())
    assert {n.probability for n in reading.nodules}.isdisjoint(n.probability for n in found(scan).nodules)
    with pytest.raises(InputError, match="finds its own candidates"):
        found(scan, models=tmp_path, candidates="log")
    with pytest.raises(InputError, match="other method"):
        run("train", "patech", pack, "--out", tmp_path, "--steps", 20, "--batch", 8)


def test_the_manuals_own_method_trains_and_judges_any_candidates(pack, scan, tmp_path, monkeypatch):
    (tmp_path / "my_method.py").write_text(
        re.search(r"```python\n(.*?)```", (DOCS / "methods.md").read_text(), re.S)[1]
    )
    monkeypatch.syspath_prepend(tmp_path)
    run("train", "my_method:Mine", pack, "--out", tmp_path / "mine", "--steps", 10, "--batch", 4, "--device", "cpu")
    readings = [found(scan, models=tmp_path / "mine", candidates=choice) for choice in ("unet", "log")]
    assert all(reading.model.endswith("detector mine") for reading in readings)
    assert 3 <= len(readings[0].nodules) <= len(readings[1].nodules)


def test_a_stopped_method_resumes_to_the_same_weights(pack, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_STEPS", 2)
    steps = []

    def train(folder, progress):
        volumes = ([v for v in side if v.whole] for side in split_pack(pack, ["validation"]))
        train_method(
            catalogue()["weak-labels"], *volumes, tmp_path / folder, Budget(4, 4), device=CPU, progress=progress
        )
        return read_weights(tmp_path / folder / "detector.safetensors")

    def stop(fraction, step):
        if step.startswith("Net 2. Step 3"):
            raise KeyboardInterrupt

    unbroken = train("a", lambda *_: None)[0]
    with pytest.raises(KeyboardInterrupt):
        train("b", stop)
    resumed, card = train("b", lambda _, step: steps.append(step[:13]))
    assert [step for step in steps if step.startswith("Net")] == ["Net 2. Step 3", "Net 2. Step 4"]
    assert all(torch.equal(tensor, unbroken[key]) for key, tensor in resumed.items())
    assert card["training_seconds"] is None


def test_benchmark_writes_every_row_and_does_nothing_twice(pack, tmp_path, monkeypatch):
    options = "--out", tmp_path, "--steps", 4, "--batch", 4, "--device", "cpu"
    run("benchmark", pack, "log-alone", *options)
    first = (tmp_path / "log-alone/detector.safetensors").stat().st_mtime_ns
    run("benchmark", pack, "multi-view-late", "slab-agent", *options)
    assert (tmp_path / "log-alone/detector.safetensors").stat().st_mtime_ns == first
    columns = ["method", "value", "low", "high", "published", "parameters", "seconds_a_scan", "training_seconds"]
    rows = {row.text("method"): row for row in read_table(tmp_path / "results.csv", columns)}
    assert rows.keys() == {"log-alone", "multi-view-late", "slab-agent"}
    late = rows["multi-view-late"]
    assert late.number("low") <= late.number("value") <= late.number("high")
    assert (late.text("published"), late.integer("parameters")) == ("CPM 0.827", 140_113)
    assert late.number("seconds_a_scan") > 0
    assert all((tmp_path / name).read_bytes().startswith(b"\x89PNG") for name in ("results.png", "froc.png"))
    table = (tmp_path / "results.md").read_text()
    with pytest.raises(InputError, match="3 of 3 methods have no row"):
        run("benchmark", pack, "log-alone", "--out", tmp_path, "--steps", 5)
    assert (tmp_path / "results.md").read_text() == table


def test_the_committed_results_have_a_row_for_every_method():
    assert {row.text("method") for row in read_table(DOCS / "benchmark/results.csv", ["method"])} == {*catalogue()}
