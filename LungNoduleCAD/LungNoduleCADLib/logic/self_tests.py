"""The modules' self-tests, on a synthetic chest. They clear nothing, since the scene may hold a reader's work."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import TestCase

import SimpleITK as sitk

import slicer
from LungNoduleCADLib.logic import batch
from LungNoduleCADLib.logic.detection import DetectionLogic
from LungNoduleCADLib.logic.followup import FollowUpLogic
from LungNoduleCADLib.logic.job import Job
from LungNoduleCADLib.logic.worker import background, worker
from LungNoduleCADLib.scene.frame import Node, ras_of
from LungNoduleCADLib.scene.volumes import add_volume
from nodulecad.batch import worklist
from nodulecad.phantom import PaintedNodule, synthetic_chest


def check_detection(test: TestCase) -> None:
    volume, truth = _add_phantom()
    reading, nodes = DetectionLogic().detect(volume)
    points = slicer.util.arrayFromMarkupsControlPoints(nodes.markups, world=True)
    test.assertEqual(len(points), len(reading.nodules))
    for drawn in (nodule for nodule in truth if nodule.hu > -100):
        ras = ras_of(drawn.center_lps)
        found = [n for n, point in zip(reading.nodules, points, strict=True) if math.dist(point, ras) < 3]
        test.assertEqual(len(found), 1, f"marks on the solid nodule at RAS {ras}")
        test.assertEqual(found[0].side, "right" if ras[0] > 0 else "left")
        test.assertAlmostEqual(found[0].diameter_mm, drawn.diameter_mm, delta=2)


def check_follow_up(test: TestCase) -> None:
    prior, (grown, *_) = _add_phantom()
    later = worker().submit("nodulecad.followup.phantom:later_phantom", 2).wait()
    rows = (
        FollowUpLogic()
        .start(prior, Job.in_steps(add_volume(later, "Synthetic chest, later")).wait(), 365)
        .wait()
        .comparison.rows
    )
    (row,) = (row for row in rows if math.dist(row.prior_lps, grown.center_lps) < 3)
    test.assertEqual(row.status, "matched")
    test.assertAlmostEqual(row.growth.volume_change_percent, 100, delta=25)


def check_batch(test: TestCase) -> None:
    """Leaves the panel's worklist alone."""
    with TemporaryDirectory() as scratch:
        scan, broken, out = (Path(scratch, name) for name in ("chest.nrrd", "broken.nrrd", "batch"))
        image, truth = synthetic_chest(spacing=(1.25, 1.25, 2.0))
        level = image.TransformPhysicalPointToIndex(truth[0].center_lps)[2]
        sitk.WriteImage(image[:, :, level - 8 : level + 8], scan)
        broken.write_text("no scan")
        background("batch").submit(batch.TASK, [str(broken), str(scan)], str(out), workers=1).wait()
        done, failed = worklist(out)
        test.assertEqual((done.status, failed.status), ("done", "failed"))
        test.assertAlmostEqual(done.largest_mm or 0, truth[0].diameter_mm, delta=2)


def _add_phantom() -> tuple[Node, tuple[PaintedNodule, ...]]:
    volume, truth = worker().submit("nodulecad.remote.tasks:phantom").wait()
    return Job.in_steps(add_volume(volume, "Synthetic chest")).wait(), truth
