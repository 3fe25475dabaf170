"""Teaches a centre net where nodules are, and above all the places that it mistakes for them."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor, nn
from torch.nn import functional as F

from nodulecad.candidates.unet import UNetCandidates, sweep
from nodulecad.errors import InputError
from nodulecad.nets.centre import CELL, SMALLEST_MM, step_for
from nodulecad.nets.patches import cut, lattice
from nodulecad.nets.weights import for_inference
from nodulecad.training.augment import degrade, random_mirror, random_turn
from nodulecad.training.pack import IGNORED, MINOR, NODULE, Volume

_REVIEWS = (0.0, 0.25, 0.6)  # the fractions of a run at which false marks are sought
_MINED_FLOOR = -3.0
_MINOR_WEIGHT = 0.2  # as a negative: enough to rank them below nodules, which they resemble
_PATCH = 32


@dataclass(frozen=True)
class Sample:
    """A patch, and what is known of it. `marks` are as a volume's, in the patch's voxels from its middle."""

    hu: Tensor
    marks: np.ndarray
    known: Tensor  # the cells that lie within the scan
    fully_marked: bool


class CentreTask:
    def __init__(self, volumes: list[Volume], searches: int = 40) -> None:
        """A review covers `searches` scans and ten times as many crops, however large the pack."""
        self.volumes, self.searches = volumes, searches
        self.patients = {volume.patient_id for volume in volumes}
        self.nodules = [(v, m) for v in volumes for m in (v.marks if v.whole else v.marks[:1]) if m[4] == NODULE]
        self.outlined = [(v, row) for v in volumes for row in v.outlined if v.marks[row, 4] == NODULE]
        self.lungs = [v for v in volumes if v.whole and v.fully_marked]
        if not self.nodules or not self.lungs:
            raise InputError(
                f"The pack has {len(self.nodules)} nodules and {len(self.lungs)} fully marked whole scans. "
                "A detector needs some of both."
            )
        self.chances = np.array([1 if volume.fully_marked else 0.4 for volume, _ in self.nodules])
        self.memory: dict[str, Tensor] = {}  # by review: rows of volume, z, y, x, voxel size, logit

    def review(self, net: nn.Module, done: float) -> None:
        due = str(max(at for at in _REVIEWS if at <= done))
        if due not in self.memory:
            ready = for_inference(copy.deepcopy(net), next(net.parameters()).device)
            rng, rows = np.random.default_rng(len(self.memory)), [np.empty((0, 6))]
            for whole, most in (True, self.searches), (False, 10 * self.searches):
                kind = [i for i, v in enumerate(self.volumes) if v.whole == whole and v.fully_marked]
                rows += [self._false_marks(ready, i) for i in rng.permutation(kind)[:most].tolist()]
            self.memory[due] = torch.from_numpy(np.concatenate(rows))

    def loss(self, net: nn.Module, batch: int, rng: np.random.Generator) -> Tensor:
        device = next(net.parameters()).device
        hard = torch.cat([*self.memory.values()]).numpy()
        samples = [self._draw(rng, hard) for _ in range(batch)]
        positive, negative, offset, size = (
            torch.stack(part).to(device) for part in zip(*map(self._targets, samples), strict=True)
        )
        out = net(degrade(torch.stack([sample.hu for sample in samples]).to(device))).float().flatten(2)
        logit = out[:, 0]
        missed = F.softplus(-logit) * positive
        false = F.softplus(logit) * logit.sigmoid() ** 2 * negative  # focal: easy cells count for nothing
        misplaced = F.smooth_l1_loss(out[:, 1:4].mT, offset, reduction="none").mean(-1)
        missized = (out[:, 4] - size).abs()
        return (missed.sum() + 0.5 * false.sum() + ((0.3 * misplaced + missized) * positive).sum()) / (0.5 * batch)

    def _false_marks(self, net: nn.Module, index: int) -> np.ndarray:
        volume = self.volumes[index]
        searched = volume.searched()
        if volume.whole:
            found = UNetCandidates(net, _MINED_FLOOR, most=200)(searched)[:200]
            rows = [(*searched.block.index(c.center_lps), step_for(c.diameter_mm), c.score) for c in found]
        else:
            inner = np.subtract(searched.block.voxels.shape, 10)
            marks = sweep(net, searched, floor=_MINED_FLOOR + 0.5, most=16)
            rows = [(*m[:3], 1, m[4]) for m in marks if (m[:3] > 6).all() and (m[:3] < inner).all()][:4]
        table, marks = np.reshape(rows, (-1, 5)), volume.marks[volume.marks[:, 4] != MINOR]
        touches = cdist(table[:, :3], marks[:, :3]) < marks[:, 3] / 2 + 2
        return np.insert(table[~touches.any(1)], 0, index, axis=1)

    def _draw(self, rng: np.random.Generator, hard: np.ndarray) -> Sample:
        """Of 100 patches, 38 are on a nodule, 12 on a pasted one, 40 on a false mark and 10 anywhere in a lung."""
        shift, lot = rng.uniform(-0.5, 0.5, 3) * (_PATCH - 22), rng.random()
        if lot < 0.38:
            volume, mark = self.nodules[rng.choice(len(self.nodules), p=self.chances / self.chances.sum())]
            step = step_for(mark[3] * rng.uniform(0.7, 1.4)) if volume.whole else 1
            return self._sample(rng, volume, mark[:3], shift, step)
        if lot < 0.5 and self.outlined:
            return self._pasted(rng, shift)
        if lot < 0.9 and len(hard):
            chances = np.exp(0.5 * hard[:, 5].clip(max=2))
            index, *point, step, _ = hard[rng.choice(len(hard), p=chances / chances.sum())]
            return self._sample(rng, self.volumes[int(index)], np.array(point), shift, step)
        volume, step = self.lungs[rng.integers(len(self.lungs))], int(rng.choice([*SMALLEST_MM], p=[0.6, 0.25, 0.15]))
        return self._sample(rng, volume, rng.choice(volume.lung_points), shift, step)

    def _sample(
        self, rng: np.random.Generator, volume: Volume, at: np.ndarray, shift: np.ndarray, step: float
    ) -> Sample:
        """A patch in which the point `at` lies `shift` voxels from the middle."""
        if rng.random() < 0.3:  # uninterpolated, as a scan's voxels are when it is searched
            matrix = random_mirror(rng)[:, rng.choice([[0, 1, 2], [0, 2, 1]])] * step
            center = np.floor(at - matrix @ shift) + 0.5
        else:
            matrix = random_turn(rng, tumble=0.25) * step * np.exp(rng.uniform(-0.22, 0.22))
            center = at - matrix @ shift
        voxels, marks = volume.block().voxels, volume.marks.copy()
        cells = lattice(_PATCH, CELL).numpy() @ matrix.T + center
        known = torch.from_numpy(((cells > 3) & (cells < np.subtract(voxels.shape, 5))).all(1))
        marks[:, :3] = (marks[:, :3] - center) @ np.linalg.inv(matrix).T
        marks[:, 3] /= np.cbrt(abs(np.linalg.det(matrix)))
        if step > 1:  # what is small on a coarse grid is the finer grid's to find
            marks[marks[:, 3] < 8, 4] = IGNORED
        return Sample(cut(voxels, center, matrix, _PATCH), marks, known, volume.fully_marked)

    def _pasted(self, rng: np.random.Generator, shift: np.ndarray) -> Sample:
        """A real nodule against other vessels and walls. On a coarse patch it stands for a mass."""
        step = int(rng.choice([*SMALLEST_MM], p=[0.75, 0.15, 0.1]))
        donors = [self.outlined[i] for i in rng.integers(len(self.outlined), size=1 if step == 1 else 12)]
        volume, row = max(donors, key=lambda donor: donor[0].marks[donor[1], 3])
        block, outline, (*at, diameter, _) = volume.block(), volume.outline(row)[0], volume.marks[row]
        zoom = np.exp(rng.uniform(-0.1, 0.25)) if step == 1 else rng.uniform(11, 22) / diameter
        matrix = random_turn(rng, tumble=0) / zoom
        center = at - matrix @ shift
        mask = cut(outline.voxels, outline.index(block.lps(center)), matrix / outline.spacing[:, None], _PATCH, "zeros")
        # The share of each voxel that the nodule fills, faded out just beyond its outline.
        filled = ((cut(block.voxels, center, matrix, _PATCH) + 850) / 890).clamp(0, 1)
        filled *= (F.avg_pool3d(mask, 3, 1, 1) * 3).clamp(max=1)
        around = self._sample(rng, *self._against_something(rng, diameter * zoom * step), shift, step)
        if (mask * (around.hu < -600)).sum() < 0.4 * mask.sum():  # it would be hidden
            return around
        hu = around.hu + filled * (40 - around.hu).clamp(min=0)
        return Sample(hu, np.vstack([[*shift, diameter * zoom, NODULE], around.marks]), around.known, True)

    def _against_something(self, rng: np.random.Generator, diameter: float) -> tuple[Volume, np.ndarray]:
        """A place where a ball of this size lies mostly, but not wholly, in air."""
        volume = self.lungs[rng.integers(len(self.lungs))]
        voxels, places = volume.block().voxels, rng.choice(volume.lung_points, 40)
        probes = (places[:, None] + rng.normal(0, diameter / 4, (30, 3))).astype(int)
        in_air = (voxels[*probes.clip(0, np.subtract(voxels.shape, 1)).T] < -600).mean(0)
        return volume, places[np.abs(in_air - rng.uniform(0.6, 0.9)).argmin()]

    def _targets(self, sample: Sample) -> tuple[Tensor, ...]:
        """By cell: its share of a nodule's reward, its weight as a negative, and the offset and log size to give."""
        cells = lattice(_PATCH, CELL)
        near = sample.marks[np.abs(sample.marks[:, :3]).max(1) < _PATCH / 2 + sample.marks[:, 3]]
        marks = torch.tensor(np.vstack([[999, 0, 0, 1, IGNORED], near]), dtype=torch.float32)
        distance, radius = torch.cdist(cells, marks[:, :3]), marks[:, 3] / 2
        core = (distance < (0.4 * radius).clamp(min=1.8)) & (marks[:, 4] == NODULE)
        positive = (core / core.sum(0).clamp(min=1)).sum(1) * sample.known
        negative = torch.where(distance < radius * 1.1 + 2, (marks[:, 4] == MINOR) * _MINOR_WEIGHT, 1.0).amin(1)
        own = marks[core.float().argmax(1)]
        offset = (own[:, :3] - cells) * (positive > 0)[:, None]
        return positive, negative * sample.known * sample.fully_marked, offset, own[:, 3].log()
