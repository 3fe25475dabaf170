"""Every feature through the panel and the console: how long it takes, and how long it freezes Slicer's event loop.

python Testing/benchmarks/panel.py [SCAN ...]        with Slicer's Python; see Testing/host

On the headless host: four views are kept in step with the scene, but nothing is rendered. Exits with 1 if a freeze
is over its target.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import host

host.start()

import qt  # noqa: E402
from inputs import SCANS, scan  # noqa: E402
from timing import print_markdown, python  # noqa: E402

import slicer  # noqa: E402
from host.layout import layout  # noqa: E402
from LungNoduleCADLib.logic import cases, folders  # noqa: E402
from LungNoduleCADLib.logic.autosave import autosave  # noqa: E402
from LungNoduleCADLib.logic.batch import BatchLogic  # noqa: E402
from LungNoduleCADLib.logic.worklist import worklist  # noqa: E402
from LungNoduleCADLib.scene.backlog import backlog  # noqa: E402
from nodulecad import review  # noqa: E402

MODULES = ("LungNoduleCAD", "NoduleFollowUp", "NoduleBatch")
FREEZE_S, ENTERING_S, IMPORT_S = 0.1, 0.5, 0.1
IMPORTING = f"""
import sys, time
sys.path.insert(0, {sys.path[0]!r})
import host
host.start()
start = time.perf_counter()
for name in {MODULES}:
    host.load_module(name)
print(time.perf_counter() - start)
"""


class Gap(NamedTuple):
    """Between two turns of the event loop."""

    seconds: float = 0
    cpu_seconds: float = 0

    def __str__(self):
        return f"{1000 * self.seconds:.0f} ({1000 * self.cpu_seconds:.0f})" if self.seconds else ""


class Timing(NamedTuple):
    seconds: float
    freeze: Gap
    entering: Gap


def timed(action, result_enters=True):
    """A result is entering from the turn in which a reading arrives until all of it is drawn."""
    gaps, timer = {False: [Gap()], True: [Gap()]}, qt.QTimer()
    last, readings, drawing = (time.perf_counter(), time.thread_time()), _readings(), False

    def tick():
        nonlocal last, readings, drawing
        now = time.perf_counter(), time.thread_time()
        entering = result_enters and (drawing or backlog().busy or _readings() != readings)
        gaps[entering].append(Gap(now[0] - last[0], now[1] - last[1]))
        last, readings, drawing = now, _readings(), backlog().busy

    timer.connect("timeout()", tick)
    timer.start(1)
    start = time.perf_counter()
    action()
    seconds, turns = time.perf_counter() - start, sum(map(len, gaps.values()))
    host.wait_until(lambda: not (backlog().busy or drawing) and sum(map(len, gaps.values())) > turns + 2)
    timer.stop()
    return Timing(seconds, max(gaps[False]), max(gaps[True]))


def _readings():
    return [id(case.reading) for case in cases()._cases.values()] + [id(worklist().entries)]


class Console:
    """The documented calls, with none of our panels open."""

    def enter(self, module):
        slicer.util.selectModule("Data")

    def detect(self, volume, method):
        _widget("LungNoduleCAD").logic.detect(volume, candidates=method)

    def key(self, case, key):
        {"n": case.step, "a": case.accept, "x": case.reject, "z": case.undo}[key]()

    def add(self, case, ras):
        assert case.add(ras).wait()

    def report(self, case, anonymous):
        folders.save(case, report=True, anonymous=anonymous).wait()

    def compare(self, prior, current):
        _widget("NoduleFollowUp").logic.compare(prior, current, 365, allow_different_patients=True)

    def batch(self, path, out):
        assert _widget("NoduleBatch").logic.start(path, out).wait().done == 1
        _widget("NoduleBatch").logic.worklist(out)

    def open(self):
        worklist().open(0).wait()


class Panel:
    def __init__(self):
        self.main, self.follow_up, self.lister = (_widget(name).panel for name in MODULES)

    def enter(self, module):
        slicer.util.selectModule(module)

    def detect(self, volume, method):
        self.main.advanced.candidates.show(method)
        _click(self.main.detect_button, self.main.desk)

    def key(self, case, key):
        host.press(key)

    def add(self, case, ras):
        """Places the point as a view does; the host's own click would build a view for it."""
        host.press("i")
        self.main.adding.placing.node.AddControlPoint(ras)
        host.wait_until(lambda: not (self.main.adding.placing or case.busy))
        assert case.current.state == "accepted"

    def report(self, case, anonymous):
        self.main.files.anonymous_box.checked = anonymous
        _click(self.main.report.report_button, self.main.desk)

    def compare(self, prior, current):
        panel = self.follow_up
        panel.prior_selector.setCurrentNode(prior)
        panel.current_selector.setCurrentNode(current)
        panel.days.value, panel.override_box.checked = 365, True
        _click(panel.compare_button, panel.desk)

    def batch(self, path, out):
        self.lister.scans.text, self.lister.results.text = str(path), str(out)
        assert _click(self.lister.start_button, self.lister.run_desk).done == 1
        host.wait_until(lambda: worklist().folder == out and worklist().entries and worklist().entries[0].review)

    def open(self):
        _click(self.lister.stepping.next_button, self.lister.desk)


def _widget(name):
    return slicer.util.getModuleWidget(name)


def _click(button, desk):
    button.click()
    assert desk.job_bar.running, desk.status.widget.text
    return desk.job_bar.job.wait()


def detecting(user, volume):
    for method in ("log", "both", "unet"):
        for case in cases().all(volume):  # or the run would merge into it
            cases().remove(case)
        yield f"Detect, `{method}`", timed(lambda method=method: user.detect(volume, method))


def reviewing(user, case):
    case.apply(review.set_context, "screening")
    for name, keys in (("Next nodule", "n" * 10), ("Accept, reject or undo", "axzz" * 3)):
        runs = [timed(lambda key=key: user.key(case, key), result_enters=False) for key in keys]
        yield name, Timing(statistics.median(run.seconds for run in runs), max(run.freeze for run in runs), Gap())
    missed = case.reading.nodules[0]
    case.reject(missed.number)
    yield "Add a nodule", timed(lambda: user.add(case, case.frame.to_world(missed.center_lps)))
    yield "Report", timed(lambda: user.report(case, anonymous=True))
    yield "Report with DICOM export", timed(lambda: user.report(case, anonymous=False))
    assert (folders.folder_of(case) / "seg.dcm").exists(), _widget("LungNoduleCAD").panel.desk.status.widget.text


def reading(user, prior, volume):
    user.enter("LungNoduleCAD")
    slicer.util.setSliceViewerLayers(background=volume)
    slicer.app.processEvents()
    yield from detecting(user, volume)
    yield from reviewing(user, cases().of(volume))
    user.enter("NoduleFollowUp")
    yield "Compare two readings", timed(lambda: user.compare(prior, volume))
    assert cases().of(volume).reading.prior


def batching(user, name, out):
    user.enter("NoduleBatch")
    yield "Batch of one, cold", timed(lambda: user.batch(scan(name), out))
    yield "Open from the worklist", timed(user.open)
    case = worklist().case
    yield "Accept, saved back", timed(lambda: (user.key(case, "a"), host.wait_until(lambda: not case.unsaved)), False)
    host.wait_until(lambda: not (autosave().busy or BatchLogic.latest.running))


def features(users, name, scratch):
    """The users share the loaded scans and the prior's reading, which cost no feature anything."""
    slicer.mrmlScene.Clear()
    prior = slicer.util.loadVolume(str(scan(name)))
    _widget("LungNoduleCAD").logic.detect(prior)
    volume = host.load_through_database(scan(name, dicom=True, later=True))
    timings = [dict(reading(user, prior, volume)) for user in users]
    for user, own in zip(users, timings, strict=True):
        slicer.mrmlScene.Clear()
        own.update(batching(user, name, scratch / f"{name} {type(user).__name__}"))
    return timings


def scene(name, scratch):
    """Of the worklist's open scan. As with Slicer's Save dialog, the volume's own file is not written again."""
    case, file = worklist().case, scratch / f"{name}.mrml"
    case.volume.AddDefaultStorageNode(str(scan(name)))
    marks = len(case.reading.nodules)

    def save():
        for index, node in enumerate((case.nodes.markups, case.nodes.segmentation, case.nodes.lungs)):
            slicer.util.saveNode(node, str(scratch / f"{name} {index}.{'seg.nrrd' if index else 'mrk.json'}"))
        slicer.mrmlScene.SetRootDirectory(str(scratch))
        assert slicer.mrmlScene.Commit(str(file))

    saving = timed(save)
    slicer.util.selectModule("Data")
    slicer.mrmlScene.Clear()
    slicer.util.selectModule("LungNoduleCAD")
    slicer.mrmlScene.SetURL(str(file))
    start = time.perf_counter()
    assert slicer.mrmlScene.Import()
    loading, showing = time.perf_counter() - start, timed(slicer.app.processEvents)
    assert len(_widget("LungNoduleCAD").panel.desk.case.reading.nodules) == marks
    return marks, saving.seconds, loading, max(showing.freeze, showing.entering)


def main(names, scratch):
    importing = statistics.median(float(python("-c", IMPORTING).result) for _ in range(3))
    print(f"Importing the {len(MODULES)} modules at Slicer's start: {1000 * importing:.0f} ms (median of 3).\n")
    layout()
    users, scenes, late = (Panel(), Console()), [], importing > IMPORT_S
    print("Freezes are in ms, with the CPU time of Slicer's thread in brackets. The engine is warm.\n")
    for name in names:
        panel, console = features(users, name, scratch)
        scenes.append((name, *scene(name, scratch)))
        print(f"### {name}\n")
        print_markdown(
            ["Feature", *(f"{who}: {what}" for who in ("Panel", "Console") for what in ("s", "freeze", "entering"))],
            [[feature, *_cells(panel[feature]), *_cells(console[feature])] for feature in panel],
        )
        timings = (*panel.values(), *console.values())
        late |= any(each.freeze.seconds > FREEZE_S or each.entering.seconds > ENTERING_S for each in timings)
    print("### Scenes\n\nSlicer itself blocks while it writes and reads nodes.\n")
    print_markdown(
        ["Scan", "Marks", "Slicer saves: s", "Slicer loads: s", "The reading then enters: ms"],
        [[name, marks, f"{save:.1f}", f"{load:.1f}", gap] for name, marks, save, load, gap in scenes],
    )
    assert not host.problems, host.problems
    return late or any(gap.seconds > ENTERING_S for *_, gap in scenes)


def _cells(timing):
    return f"{timing.seconds:.2f}", timing.freeze, timing.entering


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="SCAN", help=f"of {', '.join(SCANS)}; all by default")
    with tempfile.TemporaryDirectory() as folder, host.live_views():
        missed = main(parser.parse_args().names or list(SCANS), Path(folder))
    sys.exit(missed)
