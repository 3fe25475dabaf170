"""The modules' self-tests, on a synthetic chest. They clear nothing, since the scene may hold a reader's work."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import TestCase

import numpy as np
import SimpleITK as sitk

import slicer
from LungNoduleCADLib.logic import batch
from LungNoduleCADLib.logic.detection import DetectionLogic
from LungNoduleCADLib.logic.followup import FollowUpLogic
from LungNoduleCADLib.logic.worker import background
from LungNoduleCADLib.scene.frame import Node, ijk_to_ras, ras_of
from LungNoduleCADLib.scene.volumes import SYNTHETIC
from nodulecad.batch import worklist
from nodulecad.phantom import NODULES, paint_nodule, synthetic_chest
from nodulecad.remote.wire import Grid


def check_detection(test: TestCase) -> None:
    reading, nodes = DetectionLogic().detect(_add(_chest(), "Synthetic chest"))
    points = slicer.util.arrayFromMarkupsControlPoints(nodes.markups, world=True)
    test.assertEqual(len(points), len(reading.nodules))
    for drawn in (nodule for nodule in NODULES if nodule.hu > -100):
        ras = ras_of(drawn.center_lps)
        found = [n for n, point in zip(reading.nodules, points, strict=True) if math.dist(point, ras) < 3]
        test.assertEqual(len(found), 1, f"marks on the solid nodule at RAS {ras}")
        test.assertEqual(found[0].side, "right" if ras[0] > 0 else "left")
        test.assertAlmostEqual(found[0].diameter_mm, drawn.diameter_mm, delta=2)


def check_follow_up(test: TestCase) -> None:
    grown, chest = NODULES[0], _chest()
    prior = _add(chest, "Synthetic chest")
    paint_nodule(chest, grown.center_lps, grown.diameter_mm * 2 ** (1 / 3), grown.hu)
    chest.SetOrigin(np.add(chest.GetOrigin(), (15, -25, 300)).tolist())  # the table has moved
    rows = FollowUpLogic().start(prior, _add(chest, "Synthetic chest, later"), 365).wait().comparison.rows
    (row,) = (row for row in rows if math.dist(row.prior_lps, grown.center_lps) < 3)
    test.assertEqual(row.status, "matched")
    test.assertAlmostEqual(row.growth.volume_change_percent, 100, delta=25)


def check_batch(test: TestCase) -> None:
    """Leaves the panel's worklist alone."""
    with TemporaryDirectory() as scratch:
        scan, broken, out = (Path(scratch, name) for name in ("chest.nrrd", "broken.nrrd", "batch"))
        sitk.WriteImage(_chest(reach_mm=12), scan)
        broken.write_text("no scan")
        background("batch").submit(batch.TASK, [str(broken), str(scan)], str(out), workers=1).wait()
        done, failed = worklist(out)
        test.assertEqual((done.status, failed.status), ("done", "failed"))
        test.assertAlmostEqual(done.largest_mm or 0, NODULES[0].diameter_mm, delta=2)


def _chest(reach_mm: float = 65) -> sitk.Image:
    """Coarse, and only this far above and below its first nodule, so that a test is quick."""
    image, _ = synthetic_chest(spacing=(1.25, 1.25, 2.0))
    level, reach = image.TransformPhysicalPointToIndex(NODULES[0].center_lps)[2], round(reach_mm / 2)
    return image[:, :, level - reach : level + reach]


def _add(image: sitk.Image, name: str) -> Node:
    grid = Grid(image.GetSize(), image.GetOrigin(), image.GetSpacing(), image.GetDirection())
    volume = slicer.util.addVolumeFromArray(sitk.GetArrayViewFromImage(image), ijk_to_ras(grid), name)
    volume.SetAttribute(SYNTHETIC, "1")
    return volume
