"""What Slicer's own process pays for. Fresh interpreters, since this one has imported everything."""

import json
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
SCRIPT = """
import json, sys
sys.path[:0] = sys.argv[1:]
import host
host.start()
import slicer
def loaded():
    return sorted(sys.modules)
before = loaded()
for name in ("LungNoduleCAD", "NoduleFollowUp", "NoduleBatch"):
    host.load_module(name)
started = loaded()

import driving
from LungNoduleCADLib.logic import cases
from LungNoduleCADLib.scene.frame import Frame
slicer.util.selectModule("NoduleFollowUp")
slicer.util.selectModule("NoduleBatch")
panel = driving.open_panel()
cases().add(Frame.of(driving.add_image(driving.phantom((2.5, 2.5, 2.5)))), driving.phantom_reading((2.5, 2.5, 2.5)))
panel.report.contexts["screening"].click()
host.press("ax")
assert "Saved" in driving.run(panel, panel.report.report_button), driving.message(panel)
print(json.dumps([before, started, loaded()]))
"""
NOT_BUNDLED = {
    "torch",
    "skimage",
    "nrrd",
    "matplotlib",
    "jinja2",
    "rich",
    "safetensors",
    "cyclopts",
    "filelock",
    "psutil",
}


def test_start_up_is_light_and_a_review_imports_only_what_slicer_bundles():
    run = subprocess.run([sys.executable, "-c", SCRIPT, HERE.parent, HERE / "support"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    before, started, reviewed = map(set, json.loads(run.stdout))
    added = {name for name in started - before if name.split(".")[0] not in sys.stdlib_module_names}
    shared = {"LungNoduleCADLib", "LungNoduleCADLib.module", "nodulecad", "nodulecad.settings"}
    assert added == {"LungNoduleCAD", "NoduleFollowUp", "NoduleBatch", *shared}
    assert "LungNoduleCADLib.panels.main" in reviewed and not NOT_BUNDLED & (reviewed - before)
