"""The one data path: the nodules, other places and false marks that methods learn from."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from nodulecad.candidates.volume import SearchVolume
from nodulecad.ct.resample import Block
from nodulecad.errors import InputError
from nodulecad.methods.parts.spots import Spot, places, spots_of
from nodulecad.training.pack import NODULE, Volume

_CROPS_A_SCAN = 15
_CROP_EDGE = 7  # voxels; nearer a crop's edge, a net sees too little to be blamed


class Cases:
    def __init__(self, volumes: list[Volume], searches: int = 40) -> None:
        """One search for false marks covers `searches` scans and some crops, however large the pack."""
        self.volumes, self.searches = volumes, searches
        self.patients = {volume.patient_id for volume in volumes}
        self._crops = [volume for volume in volumes if not volume.whole and volume.fully_marked]

    @cached_property
    def scans(self) -> list[Volume]:
        """The whole scans in which every nodule is marked."""
        scans = [volume for volume in self.volumes if volume.whole and volume.fully_marked]
        if not scans:
            raise InputError("The pack has no fully marked whole scan to learn from. A detector needs some.")
        return scans

    @cached_property
    def nodules(self) -> list[Spot]:
        marks = ((v, v.marks if v.whole else v.marks[:1]) for v in self.volumes if v.fully_marked)
        nodules = [spot for volume, own in marks for spot in spots_of(volume, own[own[:, 4] == NODULE])]
        if not nodules:
            raise InputError("The pack has no nodule in a fully marked case. A detector needs some.")
        return nodules

    def anywhere(self, count: int, rng: np.random.Generator, above_hu: float = -750) -> list[Spot]:
        """About `count` places in the lungs that are no finding. Four in five are as dense as `above_hu`."""
        spots = []
        scans, crops = self._some(rng, 4 * self.searches)
        for volumes, share in (scans, 0.7 if crops else 1), (crops, 0.3):
            for volume in volumes:
                each = int(np.ceil(share * count / len(volumes)))
                cells = np.argwhere(volume.searched().region)
                points = 2 * cells[rng.integers(len(cells), size=40 * each)] + rng.integers(2, size=(40 * each, 3))
                hu = volume.block().voxels[*points.T]
                # Thinned, or the chest wall in the region's margin would outnumber the vessels.
                dense = (hu > above_hu) & ((hu < -150) | (rng.random(len(hu)) < 0.04))
                points = points[dense | (rng.random(len(hu)) < dense.mean() / 4 + 1e-3)]
                spots += self._false(volume, np.column_stack([points, np.full((len(points), 2), [5, 0])]))[:each]
        return spots

    def false_marks(
        self, find: Callable[[SearchVolume], np.ndarray], rng: np.random.Generator, scans: Sequence[Volume] = ()
    ) -> list[Spot]:
        """What a finder marks that is no finding: in the given scans, or else in a sample of scans and crops."""
        volumes = scans or [volume for kind in self._some(rng, self.searches) for volume in kind]
        return [spot for volume in volumes for spot in self._false(volume, find(volume.searched()))]

    def alike(self, spot: Spot, rng: np.random.Generator) -> tuple[Spot, np.ndarray]:
        """The spot as a net should meet it in training, and its place in the lungs.

        Where nodules come from crops and the rest from scans, a crop's edge or its unknown place would give a nodule
        away. So a scan's spot is given such an edge, and a crop's spot a place from a scan.
        """
        block = spot.block
        if isinstance(spot.source, Volume) and not spot.source.whole:
            scan = self._lungs[rng.integers(len(self._lungs))] if self._lungs else spot.source
            return spot, places(scan.block(), rng.choice(scan.lung_points))
        place = spot.place
        if not self._crops:
            return spot, place
        low = (np.rint(spot.center).astype(int) - 25).clip(0, np.subtract(block.voxels.shape, 1))
        crop = np.pad(block.voxels[*map(slice, low, low + 50)], (0, 2), "edge")
        return replace(spot, source=Block(crop, block.origin + low, block.spacing), center=spot.center - low), place

    @cached_property
    def _lungs(self) -> list[Volume]:
        return [volume for volume in self.volumes if volume.whole][:40]

    def _some(self, rng: np.random.Generator, count: int) -> tuple[list[Volume], list[Volume]]:
        scans, crops = (
            [kind[row] for row in rng.permutation(len(kind))[:most]]
            for kind, most in ((self.scans, count), (self._crops, _CROPS_A_SCAN * count))
        )
        return scans, crops

    def _false(self, volume: Volume, marks: np.ndarray) -> list[Spot]:
        reach = volume.marks[:, 3] / 2 + 2
        keep = (cdist(marks[:, :3], volume.marks[:, :3]) > reach).all(1)
        if not volume.whole:
            inner = np.subtract(volume.block().voxels.shape, _CROP_EDGE + 2)
            keep &= ((marks[:, :3] > _CROP_EDGE) & (marks[:, :3] < inner)).all(1)
        return spots_of(volume, marks[keep])
