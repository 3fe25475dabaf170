"""Side and lobe. Fissures are not traced, so position gives a lobe only far from where they can run."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from nodulecad.mask import Mask, Point
from nodulecad.reading import LEFT_LUNG, RIGHT_LUNG, Lobe, Side

_FARTHEST_MM = 40  # from aerated lung, which the centre of a large mass can be
_NEAR_MM = 10
_CLEARLY_NEARER_MM = 3
_SHORTEST_LUNG_MM = 130
_TIP_SHARE = 0.3  # a lung whose end slice has more than this share of its largest section was cut off there


@dataclass(frozen=True)
class _Lung:
    points: np.ndarray  # rows of x, y and z, in LPS mm
    low: np.ndarray
    high: np.ndarray
    whole: bool

    def distance(self, point: Point) -> float:
        return float(np.sqrt(((self.points - np.array(point, np.float32)[:, None]) ** 2).sum(axis=0).min()))


def locate(center_lps: Point, lungs: Mask | None) -> tuple[Side | None, Lobe | None]:
    """The side of the nearer lung, and the lobe where position leaves no doubt."""
    found = _lungs_in(lungs) if lungs else {}
    distances = {side: lung.distance(center_lps) for side, lung in found.items()}
    if not distances:
        return None, None
    side, *others = sorted(distances, key=distances.__getitem__)
    if not others:  # the other lung may be there, but dense; or gone, and then this one's fissures have shifted
        return side if distances[side] < _NEAR_MM else None, None
    if distances[side] > _FARTHEST_MM or distances[others[0]] - distances[side] < _CLEARLY_NEARER_MM:
        return None, None
    return side, _lobe_by_position(center_lps, found[side], side)


def _lobe_by_position(point: Point, lung: _Lung, side: Side) -> Lobe | None:
    if not lung.whole:
        return None
    _, back, up = (point - lung.low) / (lung.high - lung.low)
    # The oblique fissure falls from the back, where it can start at the very apex, to low at the front. The right
    # lung's horizontal fissure lies near mid height.
    if (up > 0.85 and back < 0.6) or (up > 0.7 and back < 0.45) or (side == Side.LEFT and up > 0.45 and back < 0.25):
        return Lobe.UPPER
    if (up < 0.55 and back > 0.8) or (up < 0.35 and back > 0.65):
        return Lobe.LOWER
    return None


@lru_cache(maxsize=2)
def _lungs_in(lungs: Mask) -> dict[Side, _Lung]:
    labels, found = lungs.array(), {}
    foot_to_head = int(np.abs(lungs.direction[6:]).argmax())
    for side, label in ((Side.RIGHT, RIGHT_LUNG), (Side.LEFT, LEFT_LUNG)):
        indices = np.argwhere(labels == label)[:, ::-1]
        if len(indices):
            points = np.ascontiguousarray(lungs.points(indices).T, np.float32)
            low, high = points.min(axis=1), points.max(axis=1)
            sections = np.trim_zeros(np.bincount(indices[:, foot_to_head]))
            tapers = max(sections[0], sections[-1]) < _TIP_SHARE * sections.max()
            found[side] = _Lung(points, low, high, bool(tapers and high[2] - low[2] > _SHORTEST_LUNG_MM))
    return found
