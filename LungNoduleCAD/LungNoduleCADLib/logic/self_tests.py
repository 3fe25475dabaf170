"""The modules' self-tests, on a synthetic chest. They clear nothing, since the scene may hold a reader's work."""

import math
from unittest import TestCase

import slicer
from LungNoduleCADLib.logic.detection import DetectionLogic
from LungNoduleCADLib.logic.followup import FollowUpLogic
from LungNoduleCADLib.logic.worker import worker
from LungNoduleCADLib.scene.frame import Node, ras_of
from LungNoduleCADLib.scene.volumes import add_volume
from nodulecad.phantom import PaintedNodule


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
    rows = FollowUpLogic().start(prior, add_volume(later, "Synthetic chest, later"), 365).wait().comparison.rows
    (row,) = (row for row in rows if math.dist(row.prior_lps, grown.center_lps) < 3)
    test.assertEqual(row.status, "matched")
    test.assertAlmostEqual(row.growth.volume_change_percent, 100, delta=25)


def _add_phantom() -> tuple[Node, tuple[PaintedNodule, ...]]:
    volume, truth = worker().submit("nodulecad.remote.tasks:phantom").wait()
    return add_volume(volume, "Synthetic chest"), truth
