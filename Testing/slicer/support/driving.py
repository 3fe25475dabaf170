"""Scans for the Slicer tests, and ways to work the panel and look at the scene."""

import math
from functools import cache

import numpy as np
import SimpleITK as sitk

import host
import slicer
from nodulecad.ct import load_scan
from nodulecad.lungs import find_lungs
from nodulecad.mask import Mask
from nodulecad.measure import locate, measure
from nodulecad.phantom import NODULES, PaintedNodule, synthetic_chest
from nodulecad.reading import Calcification, Nodule, NoduleType, Ratings, Reading

WEAK = PaintedNodule((80.0, -40.0, -100.0), 7.0, 30.0)
MISSED = PaintedNodule((-80.0, -20.0, -130.0), 10.0, 35.0)  # in the phantom, and not in its reading


def ras(lps):
    """Written out here, so that the tests do not share a mistake with the code."""
    return [-lps[0], -lps[1], lps[2]]


@cache
def phantom(spacing=(1.25, 1.25, 2.0)):
    """Only the 130 mm that hold the nodules, which halves the cost of every test."""
    image = synthetic_chest(nodules=(*NODULES, WEAK, MISSED), spacing=spacing)[0]
    low, high = (image.TransformPhysicalPointToIndex((0, 0, height))[2] for height in (-200, -70))
    return image[:, :, low:high]


@cache
def phantom_reading(spacing=(1.25, 1.25, 2.0)):
    scan = load_scan(phantom(spacing))
    lungs = Mask.of(find_lungs(scan).labels)
    findings = []
    for number, (drawn, probability) in enumerate(zip((*NODULES, WEAK), (0.98, 0.9, 0.7, 0.2), strict=True), 1):
        kind = NoduleType.SOLID if drawn.hu > -100 else NoduleType.NON_SOLID
        scores = {"suspicion": 0.4, "spiculation": 1.5, "lobulation": 2.0, "margin": 4.0, "subtlety": 4.5}
        measured = measure(ball(scan.image, drawn.center_lps, drawn.diameter_mm), scan)
        side, lobe = locate(drawn.center_lps, lungs)
        ratings = Ratings(type=kind, calcification=Calcification.ABSENT, **scores)
        fields = {"measurements": measured, "ratings": ratings, "side": side, "lobe": lobe}
        findings.append(Nodule(number=number, center_lps=drawn.center_lps, probability=probability, **fields))
    return Reading(scan=scan.info, model="the phantom's truth", threshold=0.5, findings=tuple(findings), lungs=lungs)


def ball(grid, center_lps, diameter_mm):
    """On a crop of an upright image."""
    middle, reach = grid.TransformPhysicalPointToIndex(center_lps), np.ceil(diameter_mm / np.array(grid.GetSpacing()))
    crop = grid[tuple(slice(int(i - r), int(i + r + 1)) for i, r in zip(middle, reach, strict=True))]
    points = np.moveaxis(np.indices(crop.GetSize()[::-1])[::-1], 0, -1) * crop.GetSpacing() + crop.GetOrigin()
    mask = sitk.GetImageFromArray((np.linalg.norm(points - center_lps, axis=-1) <= diameter_mm / 2).astype(np.uint8))
    mask.CopyInformation(crop)
    return mask


def matrix_of(image):
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing(), image.GetOrigin()])
    return np.diag([-1, -1, 1, 1]) @ matrix


def add_image(image, name="Phantom"):
    volume = slicer.util.addVolumeFromArray(sitk.GetArrayViewFromImage(image), matrix_of(image), name)
    slicer.util.setSliceViewerLayers(background=volume)
    slicer.app.processEvents()
    return volume


def open_panel():
    slicer.util.selectModule("LungNoduleCAD")
    slicer.app.processEvents()
    return slicer.util.getModuleWidget("LungNoduleCAD").panel


def run(panel, button):
    """Clicks a button that starts a job, waits for it, and returns the panel's message."""
    slicer.app.processEvents()
    assert button.enabled
    button.click()
    host.wait_until(lambda: not panel.desk.job_bar.running)
    return message(panel)


def detect(panel):
    assert run(panel, panel.detect_button) == ""
    return panel.desk.case


def message(panel):
    return panel.desk.status.widget.text


def column(panel, header):
    return cells(panel.marks.table, header)


def cells(table, header):
    index = [table.horizontalHeaderItem(i).text() for i in range(table.columnCount)].index(header)
    return [table.item(row, index).text() for row in range(table.rowCount)]


def add_at(panel, *points_ras):
    """Clicks in the axial view once the panel has asked for it, and waits for the measurement."""
    host.click(*points_ras)
    host.wait_until(lambda: panel.adding.placing is None and not panel.desk.case.busy)


def paint(case, segment_id, mask, erase=False):
    """Changes a segment as Segment Editor's brush does."""
    labelmap = slicer.vtkOrientedImageData()
    scratch = slicer.util.addVolumeFromArray(
        sitk.GetArrayFromImage(mask), matrix_of(mask), "Brush", "vtkMRMLLabelMapVolumeNode"
    )
    labelmap.DeepCopy(slicer.modules.segmentations.logic().CreateOrientedImageDataFromVolumeNode(scratch))
    slicer.mrmlScene.RemoveNode(scratch)
    logic = slicer.vtkSlicerSegmentationsModuleLogic
    mode = logic.MODE_REPLACE if erase else logic.MODE_MERGE_MAX
    assert logic.SetBinaryLabelmapToSegment(labelmap, case.nodes.segmentation, segment_id, mode)


def points(case):
    return slicer.util.arrayFromMarkupsControlPoints(case.nodes.markups, world=True)


def segment_ids(case):
    return sorted(case.nodes.segmentation.GetSegmentation().GetSegmentIDs())


def segment_voxels(case, segment_id):
    """On the volume's own grid, by Slicer's own export."""
    return slicer.util.arrayFromSegmentBinaryLabelmap(case.nodes.segmentation, segment_id, case.volume) != 0


def view_centers():
    nodes = slicer.util.getNodesByClass("vtkMRMLSliceNode")
    return [slicer.util.arrayFromVTKMatrix(node.GetSliceToRAS())[:3, 3] for node in nodes]


def near(nodules, center_lps, mm=3):
    return [nodule for nodule in nodules if math.dist(nodule.center_lps, center_lps) < mm]


def data_nodes():
    """What the user would see in the Data module, and the readings."""
    kinds = ("vtkMRMLDisplayableNode", "vtkMRMLScriptedModuleNode")
    nodes = [node for kind in kinds for node in slicer.util.getNodesByClass(kind)]
    return sorted(node.GetName() for node in nodes if not node.GetName().startswith(("Red ", "Green ", "Yellow ")))
