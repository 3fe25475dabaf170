"""Methods that outline a nodule, given about where it is and how large."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from nodulecad.candidates import Candidate
from nodulecad.ct import Scan
from nodulecad.ct.resample import Block
from nodulecad.describe import Describer
from nodulecad.describe.outline import View
from nodulecad.errors import InputError
from nodulecad.evaluation.metrics import by_patient, dice
from nodulecad.mask import Mask
from nodulecad.measure import measure, solid_part
from nodulecad.measure.grid import pieces
from nodulecad.methods.base import Method, Score
from nodulecad.methods.parts.outlined import Outlined, outlined
from nodulecad.methods.parts.spots import Spot
from nodulecad.progress import Progress
from nodulecad.reading import Nodule, NoduleType
from nodulecad.training.pack import Volume

_ROOM_MM = 25  # around the readers' outline, for one that spills over


def with_outlines(volumes: list[Volume], which: str = "training") -> list[Outlined]:
    if not (nodules := outlined(volumes)):
        raise InputError(f"No {which} nodule has an outline. Prepare LIDC-IDRI, or readings from this product.")
    return nodules


def around(spot: Spot, voxels: np.ndarray, mm: np.ndarray) -> Block:
    """An upright patch whose middle is the spot, placed in the patient."""
    return Block(voxels, spot.block.origin + spot.center - mm * np.subtract(voxels.shape, 1) / 2, mm)


class Outliner(Method):
    """In `detect` and `characterize`, it redraws each nodule, which is then measured anew."""

    task = "outline"
    slot = "outliner"

    def segment(self, spot: Spot) -> Block:
        """Logits, above 0 in the nodule, from `around`."""
        raise NotImplementedError

    def outline(self, spot: Spot, grid: sitk.Image) -> sitk.Image:
        """The piece nearest the spot, of at least one voxel, on a crop of the grid."""
        field = self.segment(spot)
        logits = field.voxels if field.voxels.max() > 0 else field.voxels - field.voxels.max() + 1e-3
        labels = pieces(logits > 0)
        inside = np.argwhere(labels)
        own = labels[*inside[np.linalg.norm(field.lps(inside) - spot.block.lps(spot.center), axis=1).argmin()]]
        return View(field, np.where((labels > 0) & (labels != own), -logits, logits), np.empty(0), True).on(grid)

    def validate(self, volumes: list[Volume], progress: Progress) -> Score:
        nodules, overlaps = with_outlines(volumes, "held-out"), []
        for done, nodule in enumerate(nodules):
            progress(done / len(nodules), "Outlining the held-out nodules")
            room = np.ceil(_ROOM_MM / nodule.outline.spacing[::-1]).astype(int).tolist()
            truth = sitk.ConstantPad(nodule.outline.image(), room, room)
            ours = Mask.of(self.outline(Spot(nodule.source, nodule.center, nodule.diameter), truth)).on(truth)
            overlaps.append(dice(sitk.GetArrayViewFromImage(truth), sitk.GetArrayViewFromImage(ours)))
        estimate = by_patient(lambda rows: np.take(overlaps, rows).mean(), [each.patient_id for each in nodules])
        return Score("Dice", estimate, f"{len(nodules)} nodules", "from the readers' centre and diameter")

    def describer(self, usual: Describer) -> Describer:
        def describe(scan: Scan, candidate: Candidate) -> Nodule:
            nodule = usual(scan, candidate)
            size = measure(self.outline(Outlined.measured(scan, nodule.measurements), scan.image), scan)
            nodule = replace(nodule, center_lps=size.center_lps, measurements=size, solid_part=None)
            if not nodule.ratings or nodule.ratings.type == NoduleType.SOLID:
                return nodule
            solid = solid_part(size, scan)
            kind = NoduleType.PART_SOLID if solid else NoduleType.NON_SOLID
            return replace(nodule, solid_part=solid, ratings=replace(nodule.ratings, type=kind))

        return describe
