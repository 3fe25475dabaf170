"""Scores each candidate with the 3D CNN, on a crop around it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched

import numpy as np
import torch
from torch import Tensor

from nodulecad.candidates import Candidate
from nodulecad.ct import Scan
from nodulecad.ct.resample import Block
from nodulecad.mask import Point
from nodulecad.nets.centre import CELL, SMALLEST_MM, decode, step_for
from nodulecad.nets.patches import MIRRORS, patch_of_scan
from nodulecad.nets.weights import Models
from nodulecad.progress import Progress, silent

CROP = 32
_PROMISING = -0.5  # a logit, well below that of any mark that a reading keeps
_MIDDLE = (slice(CROP // CELL // 2 - 1, CROP // CELL // 2 + 1),) * 3
_CELLS = torch.cartesian_prod(*[torch.arange(CROP // CELL)] * 3).view(*[CROP // CELL] * 3, 3)


@dataclass(frozen=True)
class CnnClassifier:
    models: Models

    def __call__(self, scan: Scan, candidates: Sequence[Candidate], progress: Progress = silent) -> list[Candidate]:
        ct, classified = Block.view(scan.upright), list[Candidate]()
        slope, intercept = self.models.tensors("calibration")["logistic"].tolist()
        for batch in batched(candidates, 8):
            progress(len(classified) / len(candidates), "Classifying candidates")
            crops = [_crop(ct, c.center_lps, step_for(c.diameter_mm)) for c in batch]
            hu = torch.cat([torch.from_numpy(crop.voxels)[None, None] for crop in crops])
            for crop, mark in zip(crops, self.marks(hu), strict=True):
                found = _candidate(crop, mark)
                probability = 1 / (1 + math.exp(-slope * found.score - intercept))
                classified.append(Candidate(found.center_lps, found.diameter_mm, found.score, probability))
        return classified

    @torch.inference_mode()
    def marks(self, hu: Tensor) -> np.ndarray:
        """For each crop, the best of its middle cells. A promising one's logit is the mean over mirrored looks."""
        net, hu = self.models.net("classifier"), hu.to(self.models.device)
        marks = _best_middle(net(hu, _MIDDLE))
        for row in np.flatnonzero(marks[:, 4] > _PROMISING):
            mirrored = _best_middle(net(torch.cat([hu[row, None].flip(axes) for axes in MIRRORS[1:]]), _MIDDLE))
            marks[row, 4] = np.mean([marks[row, 4], *mirrored[:, 4]])
        return marks

    @torch.inference_mode()
    def lesion_at(self, scan: Scan, point_lps: Point) -> Candidate | None:
        """The likeliest nodule or mass that a point lies in or touches, if the net sees one."""
        found = []
        for step, smallest in SMALLEST_MM.items():
            crop = _crop(Block.view(scan.upright), point_lps, step)
            out = self.models.net("classifier")(torch.from_numpy(crop.voxels).to(self.models.device)[None, None])[0]
            marks = decode(out.flatten(1), _CELLS.view(-1, 3))
            touches = np.linalg.norm(marks[:, :3] - crop.index(point_lps), axis=1) < 0.55 * marks[:, 3] + 1
            marks = marks[touches & (marks[:, 3] * step >= smallest) & (marks[:, 4] > (-3 if step == 1 else 1))]
            if len(marks):
                found.append(_candidate(crop, marks[marks[:, 4].argmax()]))
        return max(found, key=lambda candidate: candidate.score, default=None)


def _crop(ct: Block, center_lps: Point, step: int) -> Block:
    """Centred on a corner between voxels of the 1 mm grid, so that they are not blurred by interpolation."""
    middle = ct.origin + np.floor(np.flip(center_lps) - ct.origin) + 0.5
    voxels = patch_of_scan(ct, np.flip(middle), step, CROP)[0].numpy()
    return Block(voxels, middle - step * (CROP - 1) / 2, np.full(3, step))


def _best_middle(out: Tensor) -> np.ndarray:
    middle = out.flatten(2).cpu()
    best = middle[:, 0].argmax(1)
    return decode(middle[torch.arange(len(best)), :, best].T, _CELLS[_MIDDLE].reshape(-1, 3)[best])


def _candidate(crop: Block, mark: np.ndarray) -> Candidate:
    x, y, z = crop.lps(mark[:3]).tolist()
    return Candidate((x, y, z), float(mark[3] * crop.spacing[0]), float(mark[4]))
