"""What is shipped: the CMake lists, the archives, the index entry, and the pip package."""

import csv
import json
import math
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from functools import partial
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
MODULES = ROOT / "LungNoduleCAD"
GENERATED = "LungNoduleCAD/CMakeLists.txt", "LungNoduleCAD/LungNoduleCADLib/install/requirements.txt"
NODULE_LPS = (56.2, 86.3, -115.9)  # LUNA16's one nodule in LIDC-IDRI-0001


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_under(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in paths}


@pytest.fixture
def checkout(tmp_path):
    """A copy that the packaging scripts may change."""
    copy = tmp_path / "checkout"
    for name in ("LungNoduleCAD", "Resources", "packaging"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("CMakeLists.txt", "pyproject.toml", "LICENSE.txt", "README.md"):
        shutil.copy(ROOT / name, copy)
    return copy


def test_the_cmake_lists_and_the_installers_requirements_are_up_to_date(checkout):
    run(sys.executable, checkout / "packaging/refresh.py")
    for file in GENERATED:
        assert (ROOT / file).read_text() == (checkout / file).read_text(), "run: python packaging/refresh.py"


def test_cmake_configures_and_installs_every_file_of_the_module_folder(tmp_path):
    cmake = sys.executable, "-m", "cmake"
    run(*cmake, "-S", ROOT, "-B", tmp_path / "build", f"-DSlicer_DIR={ROOT / 'Testing/slicer_cmake'}", "-Werror=dev")
    run(*cmake, "--install", tmp_path / "build", "--prefix", tmp_path)
    assert files_under(tmp_path / "modules") == files_under(MODULES) - {"CMakeLists.txt"}


def test_the_extension_and_each_module_have_an_icon():
    icons = [MODULES / "Resources/Icons" / f"{module.stem}.png" for module in MODULES.glob("*.py")]
    assert len(icons) >= 2
    assert {Image.open(icon).size for icon in (*icons, ROOT / "Resources/LungNoduleCAD.png")} == {(128, 128)}


def test_archives_are_laid_out_as_the_extensions_manager_reads_them(checkout, tmp_path):
    (checkout / "LungNoduleCAD" / "stray scan.nrrd").touch()
    archives = run(sys.executable, checkout / "packaging/archives.py", "--out", tmp_path).splitlines()
    roots = "package", "package", "package/Slicer.app/Contents/Extensions-34627/LungNoduleCAD"
    for path, root in zip(archives, roots, strict=True):
        with zipfile.ZipFile(path) as archive:
            names = set(archive.namelist())
            description = archive.read(f"{root}/share/Slicer-5.12/LungNoduleCAD.s4ext").decode()
        modules = {f"{root}/lib/Slicer-5.12/qt-scripted-modules/{file}" for file in files_under(MODULES)}
        assert {Path(name).name for name in names ^ modules} == {"CMakeLists.txt", "LungNoduleCAD.s4ext", "LICENSE.txt"}
        assert "depends NA\n" in description and "\ndescription Finds" in description


def test_another_slicer_gets_no_mac_archive_without_its_revision(tmp_path):
    said = run(sys.executable, ROOT / "packaging/archives.py", "--out", tmp_path, "--slicer", "5.14.0")
    assert "No archive for macOS" in said
    assert files_under(tmp_path) == {"LungNoduleCAD-Slicer-5.14-linux.zip", "LungNoduleCAD-Slicer-5.14-win.zip"}


def test_the_index_entry_takes_the_repositorys_address(checkout):
    script, home = checkout / "packaging/index_entry.py", "https://example.org/group/SlicerLungNoduleCAD"
    run(sys.executable, script, f"{home}.git")
    entry = json.loads((checkout / "dist/LungNoduleCAD.json").read_text())
    assert (entry["scm_url"], entry["category"], entry["build_dependencies"]) == (f"{home}.git", "Quantification", [])
    lines = [line for line in (checkout / "CMakeLists.txt").read_text().splitlines() if f"{home}/raw/main/" in line]
    images = [address for line in lines for address in line.split('"')[1].split()]
    assert len(lines) == 2 and all((ROOT / image.partition("/raw/main/")[2]).is_file() for image in images)
    refused = subprocess.run([sys.executable, script, "https://example.org/group/cad"], capture_output=True, text=True)
    assert refused.returncode and "starts with Slicer" in refused.stderr


def wheel_of(checkout):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=checkout)
    return next(checkout.glob("dist/*.whl"))


def git_url_of(checkout):
    shutil.copy(ROOT / ".gitignore", checkout)
    for command in ("init", "add .", "-c user.name=Test -c user.email=test@example.org commit --no-gpg-sign -m Test"):
        run("git", *command.split(), cwd=checkout)
    return f"git+{checkout.as_uri()}"


def installed(source, checkout, tmp_path):
    """Runs `nodulecad` from a new environment, which borrows this one's libraries but not its path to the checkout."""
    environment = {"base": tmp_path / "environment", "platbase": tmp_path / "environment"}
    venv.create(environment["base"], symlinks=os.name != "nt")
    site, scripts = (Path(sysconfig.get_path(name, "venv", environment)) for name in ("purelib", "scripts"))
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    options = {"cwd": tmp_path, "env": {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}}
    offline = "--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed", "--no-compile"
    run(scripts / "python", "-m", "pip", "install", *offline, source, **options)
    checkout.rename(tmp_path / "away")
    assert files_under(site / "nodulecad") == files_under(MODULES / "nodulecad")
    assert str(site) in run(scripts / "python", "-c", "import nodulecad; print(nodulecad.__file__)", **options)
    return partial(run, scripts / "nodulecad", **options)


def test_a_git_install_runs_the_demo_outside_the_checkout(checkout, tmp_path):
    nodulecad = installed(git_url_of(checkout), checkout, tmp_path)
    assert "3 of the 3 drawn nodules were found" in nodulecad("demo")


def test_the_wheel_detects_outside_the_checkout(checkout, tmp_path, nrrd_scan):
    nodulecad = installed(wheel_of(checkout), checkout, tmp_path)
    nodulecad("detect", nrrd_scan, "--out", "real")
    with (tmp_path / "real" / "nodules.csv").open(encoding="utf-8") as file:
        marks = [[float(row[f"{axis}_lps_mm"]) for axis in "xyz"] for row in csv.DictReader(file)]
    assert min(math.dist(mark, NODULE_LPS) for mark in marks) < 5
