"""A drawn chest CT with known nodules, for trying and testing the pipeline without patient data."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from nodulecad.ct.geometry import axes_of
from nodulecad.ct.hounsfield import AIR_HU, store, writable_voxels
from nodulecad.ct.scan import SYNTHETIC_KEY
from nodulecad.mask import Point

AIR, LUNG, FAT, MUSCLE, BLOOD, BONE = -1000, -860, -100, 45, 40, 480
EDGE_MM = 1.3  # the scanner's blur: every edge is a ramp this wide
NOISE_HU = 14
FIELD_MM = np.array([320, 230, 280])
CENTER_LPS = np.array([10.0, -20.0, -150.0])  # away from zero, so that a lost origin shows


@dataclass(frozen=True)
class PaintedNodule:
    center_lps: Point
    diameter_mm: float
    hu: float


NODULES = (
    PaintedNodule((92.0, 5.0, -140.0), 16.0, 35.0),  # left, solid
    PaintedNodule((-58.0, -35.0, -90.0), 8.0, 30.0),  # right, solid
    PaintedNodule((-75.0, 10.0, -175.0), 12.0, -420.0),  # right, ground glass
)


def synthetic_chest(
    seed: int = 0, nodules: Sequence[PaintedNodule] = NODULES, spacing: Point = (1.0, 1.0, 1.25)
) -> tuple[sitk.Image, tuple[PaintedNodule, ...]]:
    """A chest in int16 HU, and the nodules in it. The seed changes vessels and noise, not the anatomy."""
    random = np.random.default_rng(seed)
    size = np.round(FIELD_MM / spacing).astype(int)
    image = sitk.Image(size.tolist(), sitk.sitkInt16)
    image.SetSpacing(spacing)
    image.SetOrigin((CENTER_LPS - (size - 1) / 2 * spacing).tolist())
    image.SetMetaData(SYNTHETIC_KEY, "yes")
    voxels = writable_voxels(image)
    x, y, heights = ((np.arange(n, dtype=np.float32) - (n - 1) / 2) * mm for n, mm in zip(size, spacing, strict=True))
    chest = _Chest(x, y[:, None])
    for plane, z in zip(voxels, heights.tolist(), strict=True):
        plane[:] = chest.slice_at(z)
    for rod in [*_vessels(random, nodules), *_airways(wall_mm=2)]:
        _paint(image, rod, BLOOD, only_brighten=True)
    for rod in _airways(wall_mm=0):
        _paint(image, rod, AIR)
    for nodule in nodules:
        paint_nodule(image, nodule.center_lps, nodule.diameter_mm, nodule.hu)
    _add_noise(voxels, random)
    return image, tuple(nodules)


def paint_nodule(image: sitk.Image, center_lps: Sequence[float], diameter_mm: float, hu: float) -> sitk.Image:
    """Paints a ball with a soft edge into an int16 image on any grid, in place. Returns the image."""
    if image.GetPixelID() != sitk.sitkInt16:
        raise TypeError(f"Nodules are painted into int16 images, not {image.GetPixelIDTypeAsString()}.")
    center = np.array(center_lps, float)
    _paint(image, _Rod(center, center, diameter_mm / 2, diameter_mm / 2), hu)
    return image


# The anatomy is laid out in millimetres from the middle of the chest: x left, y posterior, z superior.

CAGE_MM = (128, 84)
AIRWAYS = (((0, -8, 150), (0, 0, 45), 8), ((0, 0, 45), (-32, 4, 18), 5.5), ((0, 0, 45), (38, 6, 12), 5))


def _cover(depth_mm: np.ndarray) -> np.ndarray:
    """The share of a voxel that a shape fills, from how deep the voxel lies in it."""
    return np.clip(depth_mm / EDGE_MM + 0.5, 0, 1)


def _blend(under: np.ndarray | float, hu: float, depth_mm: np.ndarray) -> np.ndarray:
    return under + (hu - under) * _cover(depth_mm)


def _oval(x: np.ndarray, y: np.ndarray, center: tuple[float, float], radii: tuple[float, float]) -> np.ndarray:
    """About how deep each point lies in an ellipse."""
    return (1 - np.sqrt(((x - center[0]) / radii[0]) ** 2 + ((y - center[1]) / radii[1]) ** 2)) * min(radii)


class _Chest:
    """The large shapes, as depths at points x, y. What is alike in all slices is worked out once."""

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        skin, self.cage = _oval(x, y, (0, 0), (152, 106)), _oval(x, y, (0, 0), CAGE_MM)
        self.vertebra = _oval(x, y, (0, 56), (18, 16))
        self.soft = _blend(_blend(AIR, FAT, skin), MUSCLE, skin - 7)
        self.soft = _blend(self.soft, BONE, np.maximum(_oval(x, y, (0, -91), (14, 5)), _oval(x, y, (0, 84), (5, 13))))
        self.middle = np.maximum.reduce([13 - abs(x) + 0 * y, self.vertebra + 4, _oval(x, y, (20, 30), (14, 14))])
        self.heart = _oval(x, y, (20, -30), (56, 44))
        self.dome = np.where(x < 0, -78, -92) - ((abs(x) - 55) ** 2 + (y + 10) ** 2) / 210
        self.dome = self.dome.astype(np.float32)
        self.rib_height = -0.3 * y

    def lung_depth(self, z: float) -> np.ndarray:
        heart = 44 - np.sqrt((44 - self.heart) ** 2 + (0.55 * (z + 65)) ** 2)
        within: np.ndarray = np.minimum(self.cage - _narrowing(z), z - self.dome)
        return np.minimum(within, -np.maximum(self.middle, heart))

    def slice_at(self, z: float) -> np.ndarray:
        ribs = np.minimum(3.5 - abs(self.cage - _narrowing(z) + 6), 5 - abs((z + self.rib_height) % 26 - 13))
        spine: np.ndarray = self.vertebra.clip(max=10 - abs(z % 25 - 12.5))
        bone = np.maximum(np.minimum(ribs, -self.middle), spine)
        return _blend(_blend(self.soft, BONE, bone), LUNG, self.lung_depth(z))


def _narrowing(z: float) -> float:
    """How far the rib cage has drawn in towards the apex."""
    return 70 * (max(z, 0) / 125) ** 3


@dataclass(frozen=True)
class _Rod:
    """A cone with round ends."""

    start: np.ndarray
    end: np.ndarray
    radius: float
    end_radius: float

    def depth(self, offsets: Iterable[np.ndarray]) -> np.ndarray:
        """How deep points lie in it. They are given as x, y and z from its start."""
        line = self.end - self.start
        pairs = list(zip(offsets, line.tolist(), strict=True))
        along = np.clip(sum(offset * step for offset, step in pairs) / max(float(line @ line), 1e-9), 0, 1)
        distance = np.sqrt(sum((offset - along * step) ** 2 for offset, step in pairs))
        return self.radius + along * (self.end_radius - self.radius) - distance


def _airways(wall_mm: float) -> list[_Rod]:
    return [_Rod(CENTER_LPS + start, CENTER_LPS + end, mm + wall_mm, mm + wall_mm) for start, end, mm in AIRWAYS]


def _vessels(random: np.random.Generator, nodules: Sequence[PaintedNodule]) -> Iterator[_Rod]:
    """Trees that fan out from each hilum. They keep clear of the nodules, so that these stay round."""

    def fits(rod: _Rod) -> bool:
        x, y, z = rod.end - CENTER_LPS
        clear = all(rod.depth(each.center_lps - rod.start) < -3 - each.diameter_mm / 2 for each in nodules)
        return clear and bool(_oval(x, y, (0, 0), CAGE_MM) > _narrowing(z))

    def tree(start: np.ndarray, heading: np.ndarray, radius: float) -> list[_Rod]:
        heading = heading / np.linalg.norm(heading)
        rod = _Rod(start, start + heading * (8 + 6.5 * radius) * random.uniform(0.85, 1.15), radius, 0.7 * radius)
        if radius < 0.5 or not fits(rod):
            return []
        turn = np.cross(heading, random.normal(size=3))
        turn *= 0.5 / np.linalg.norm(turn)
        branches = tree(rod.end, heading + turn, 0.68 * radius) + tree(rod.end, heading - turn, 0.6 * radius)
        # A vessel fades out. A blunt end would look like a small nodule, also to the nets.
        return [rod, *branches] if branches else [replace(rod, end_radius=-EDGE_MM / 2)]

    for side in (-1, 1):
        for heading in ((0.45, 0, 1), (1, -0.7, 0.1), (1, 0.5, 0.2), (0.6, 0.5, -1), (1, -0.1, -0.6)):
            yield from tree(np.add(CENTER_LPS, (side * 14, 8, 12)), np.multiply(heading, (side, 1, 1)), 3.6)


def _paint(image: sitk.Image, rod: _Rod, hu: float, *, only_brighten: bool = False) -> None:
    axes, origin = axes_of(image), np.array(image.GetOrigin())
    to_index = np.linalg.inv(axes)
    ends = np.array([rod.start - origin, rod.end - origin]) @ to_index.T
    reach = np.linalg.norm(to_index, axis=1) * (rod.radius + 1)
    first = np.clip(np.ceil(ends.min(axis=0) - reach), 0, image.GetSize()).astype(int)
    stop = np.clip(np.floor(ends.max(axis=0) + reach) + 1, first, image.GetSize()).astype(int)
    box = tuple(map(slice, first[::-1], stop[::-1]))
    indices = [index.astype(np.float32) for index in np.ogrid[box][::-1]]
    depth = rod.depth(
        sum((step * index for step, index in zip(row, indices, strict=True) if step), np.array(offset, np.float32))
        for row, offset in zip(axes.tolist(), origin - rod.start, strict=True)
    )
    voxels = writable_voxels(image)[box]
    # Blending with clear lung keeps a vessel from thickening where two of its rods overlap.
    painted = np.maximum(voxels, _blend(LUNG, hu, depth)) if only_brighten else _blend(voxels, hu, depth)
    voxels[:] = np.where(depth > -EDGE_MM / 2, np.rint(painted), voxels)


def _add_noise(voxels: np.ndarray, random: np.random.Generator) -> None:
    """Each slice takes another window of one sheet of grainy noise: fresh noise for all would be the slowest step."""
    rows, columns = voxels.shape[1:]
    white = random.standard_normal((2 * rows + 1, 2 * columns + 1), np.float32) * NOISE_HU / 2
    sheet = np.rint(white[1:, 1:] + white[:-1, 1:] + white[1:, :-1] + white[:-1, :-1]).astype(np.int16)
    for plane in voxels:
        row, column = random.integers((rows, columns))
        store(plane + sheet[row : row + rows, column : column + columns], plane, AIR_HU)
