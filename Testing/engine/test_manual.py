"""The manual against the product: its links, its commands' options, and the Python examples that need no Slicer."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import nodulecad
from batch_cases import ThisProcess, rows_of, save_slabs
from nodulecad import phantom, review
from nodulecad.cli import app
from shared_data import shared

ROOT = Path(__file__).resolve().parents[2]
PAGES = {page.relative_to(ROOT).as_posix(): page for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md"))}
TESTED_ELSEWHERE = {"docs/scripting.md", "docs/worklist.md", "docs/methods.md"}
NEEDS_SLICER = re.compile(r"from (LungNoduleCAD|Nodule)")


def text_of(page):
    return page.read_text(encoding="utf-8")


def examples_of(name):
    examples = re.findall(r"```python\n(.*?)```", text_of(PAGES[name]), re.S)
    return [example for example in examples if not NEEDS_SLICER.search(example)]


def run_examples(name, **names):
    for example in examples_of(name):
        exec(example, names)
    return names


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def options_of(command):
    arguments = app[command].assemble_argument_collection()
    return {name for argument in arguments for name in argument.names} | {"--help"}


@pytest.fixture(scope="module")
def detected(tmp_path_factory):
    """The part of the phantom that holds its three nodules, as a file and as a reading."""
    file = tmp_path_factory.mktemp("manual") / "chest.nrrd"
    sitk.WriteImage(phantom.synthetic_chest()[0][:, :, 75:175], file)
    return file, nodulecad.detect(file)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_link_leads_to_a_file_and_heading_and_every_page_is_linked():
    reached, broken = {ROOT / "README.md"}, []
    for name, page in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text_of(page)):
            target = (page.parent / file).resolve() if file else page
            reached |= {target} - {page}
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{name}: {file}#{anchor}")
    assert not broken
    assert not set(PAGES.values()) - reached


def test_every_command_is_listed_and_takes_the_options_that_the_manual_gives_it():
    commands = {name for name in app if not name.startswith("-")}
    assert set(re.findall(r"^\| `nodulecad (\w+)", text_of(PAGES["docs/command-line.md"]), re.M)) == commands
    options = {command: options_of(command) for command in commands}
    for name, page in PAGES.items():
        for command, rest in re.findall(r"(?:`|^ *|; do )nodulecad (\w+)([^`#\n]*)", text_of(page), re.M):
            assert set(re.findall(r"--[\w-]+", rest)) <= options[command], name
    tables = {"command-line": "detect", "batch": "batch", "reports": "report", "evaluation": "evaluate"}
    for page, command in tables.items():
        cells = re.findall(r"^\| (`--.*?) \|", text_of(PAGES[f"docs/{page}.md"]), re.M)
        assert cells and set(re.findall(r"--[\w-]+", " ".join(cells))) <= options[command]


def test_no_page_has_an_example_that_no_test_runs():
    run_here = set(re.findall(r'run_examples\("(.*?)"', text_of(Path(__file__))))
    assert {name for name in PAGES if examples_of(name)} - TESTED_ELSEWHERE <= run_here


def test_detecting(capsys):
    save_slabs(Path(), "chest.nrrd")
    run_examples("README.md")
    assert len(capsys.readouterr().out.splitlines()) == 1
    assert [nodule.side for nodule in run_examples("docs/architecture.md")["reading"].nodules] == ["left"]
    run_examples("docs/command-line.md")
    assert len(rows_of(Path("results/nodules.csv"))) == 1


def test_reviewing_and_reporting(detected, capsys):
    reading = review.reject(detected[1], 3)
    nodulecad.save_reading(reading, "case")
    nodulecad.save_reading(reading, "results")
    run_examples("docs/formats.md")
    assert [nodule.state for nodule in nodulecad.load_reading("case").nodules] == ["accepted", "rejected", "rejected"]
    run_examples("docs/guidelines.md")
    assert capsys.readouterr().out.startswith("Lung-RADS ")
    run_examples("docs/reports.md")
    assert "Reader 1" in text_of(Path("results/report.html"))


def test_follow_up(detected):
    for year in ("2025", "2026"):
        nodulecad.save_reading(detected[1], f"{year}/reading")
    run_examples("docs/follow-up.md")
    pairs = [(row["prior_number"], row["current_number"]) for row in rows_of(Path("follow-up/comparison.csv"))]
    assert {("1", "1"), ("2", "3")} <= set(pairs)


def test_batch(monkeypatch):
    monkeypatch.setattr("nodulecad.batch.run.LocalPool", ThisProcess)
    save_slabs(Path(), "archive/a.nrrd", "b.nrrd")
    Path("manifest.csv").write_text("path\nb.nrrd\n")
    assert run_examples("docs/batch.md")["outcome"].done == 2


def test_data_sets(dicom_scan):
    shutil.copytree(dicom_scan, "LIDC-IDRI")
    shutil.copy(shared("data/patients.csv"), ".")
    Path("LUNA16/subset0").mkdir(parents=True)
    for table in shared("data/luna16").glob("*.csv"):
        shutil.copyfile(table, Path("LUNA16", table.name))
    Path("LUNA16/subset0", text_of(Path("LUNA16/seriesuids.csv")).split()[1] + ".mhd").touch()
    assert [case.split for case in run_examples("docs/datasets.md")["cases"]] == ["validation"]


def test_scores_and_model_cards(capsys):
    truth = np.arange(40) % 2 == 0
    arrays = {"truth": truth, "suspicion": 0.9 * truth, "diameters": np.full(40, 6.0), "patients": np.arange(40)}
    assert run_examples("docs/evaluation.md", **arrays)["gain"][0] == pytest.approx(0.5)
    run_examples("docs/models.md")
    assert "LIDC-IDRI-0001" in capsys.readouterr().out
