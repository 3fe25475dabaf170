"""The "Install from file" archive, unpacked into an empty folder and used from there alone."""

import json
import math
import os
import subprocess
import sys
import zipfile
from pathlib import Path

from driving import ras

from batch_cases import NODULE, save_slabs

ROOT = Path(__file__).resolve().parents[2]

IN_A_NEW_SLICER = """
import json, sys
from pathlib import Path

modules, testing, scan = map(Path, sys.argv[1:])
sys.path[:] = [str(testing), *(entry for entry in sys.path if not Path(entry, "nodulecad").exists())]
import host

host.start()
import slicer

for file in sorted(modules.glob("*.py")):
    host.load_module(file.stem, modules)
    slicer.util.selectModule(file.stem)
volume = slicer.util.loadVolume(str(scan))
slicer.util.selectModule("LungNoduleCAD")
panel = slicer.util.getModuleWidget("LungNoduleCAD").panel
panel.detect_button.click()
host.wait_until(lambda: not panel.desk.job_bar.running)
assert panel.desk.case and not host.problems, (panel.desk.status.widget.text, host.problems)

from LungNoduleCADLib.logic.worker import worker

ours = ("LungNoduleCAD", "Nodule", "nodulecad")
files = [module.__file__ for name, module in sys.modules.items() if name.startswith(ours)]
files.append(str(worker().submit("importlib.resources:files", "nodulecad").wait()))
points = slicer.util.arrayFromMarkupsControlPoints(panel.desk.case.nodes.markups).tolist()
Path("result.json").write_text(json.dumps({"files": files, "points": points}))
worker().shut_down()
"""


def test_the_modules_load_from_the_archive_alone_and_detect(tmp_path):
    subprocess.run([sys.executable, ROOT / "packaging/archives.py", "--out", tmp_path], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*-linux.zip"))) as archive:
        archive.extractall(tmp_path / "肺 Prüfung")
    (modules,) = tmp_path.glob("*/*/lib/Slicer-5.12/qt-scripted-modules")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [sys.executable, "-P", "-c", IN_A_NEW_SLICER, modules, ROOT / "Testing", *save_slabs(tmp_path, "a.nrrd")]
    subprocess.run(command, check=True, cwd=tmp_path, env=environment)

    result = json.loads((tmp_path / "result.json").read_text())
    assert {str(modules / "NoduleFollowUp.py"), str(modules / "NoduleBatch.py")} <= set(result["files"])
    assert [file for file in result["files"] if not Path(file).is_relative_to(modules)] == []
    assert min(math.dist(point, ras(NODULE)) for point in result["points"]) < 5
