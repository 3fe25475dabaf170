"""Draws the worklist's screenshot in the headless host, from a finished batch: `screenshot_worklist.py BATCH`."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[0] = str(ROOT / "docs/images")

from make_panel_pictures import HOST, captured, picture_of, save  # noqa: E402

import host  # noqa: E402
import slicer  # noqa: E402
from LungNoduleCADLib.logic.autosave import autosave  # noqa: E402
from LungNoduleCADLib.logic.worklist import worklist  # noqa: E402


def main(batch):
    """Accepts the marks of the first scan, and goes on to the second."""
    slicer.util.selectModule("NoduleBatch")
    worklist().load(batch).wait()
    host.press("j")
    host.wait_until(lambda: host.scripted.selected == "LungNoduleCAD", 40)
    host.press("a" * len(worklist().case.reading.unreviewed) + "j")
    host.wait_until(lambda: worklist().case and not autosave().busy)
    review = picture_of(slicer.util.mainWindow())
    view = captured(lambda path: host.render_slice(path, "Red", review.height))
    slicer.util.selectModule("NoduleBatch")
    caption = f"{HOST} Scans: LIDC-IDRI (Armato et al. 2011, CC BY 3.0)."
    save(ROOT / "docs/images/worklist.png", caption, picture_of(slicer.util.mainWindow()), review, view)


if __name__ == "__main__":
    main(*sys.argv[1:])
