"""A nodule's lobe from a lobe segmentation, whose labels are known by their names."""

import re
from collections.abc import Mapping

import numpy as np
import SimpleITK as sitk

from nodulecad.reading import Lobe, Measurements, Side

type Site = tuple[Side, Lobe]

_NEAR_LOBE_MM = 5
_INITIALS = {"r": Side.RIGHT, "l": Side.LEFT}, {"u": Lobe.UPPER, "m": Lobe.MIDDLE, "l": Lobe.LOWER}
_LOBE_WORDS = {
    **dict.fromkeys(("upper", "superior", "lingula"), Lobe.UPPER),
    "middle": Lobe.MIDDLE,
    **dict.fromkeys(("lower", "inferior"), Lobe.LOWER),
}


def lobes_named(names: Mapping[int, str]) -> dict[int, Site]:
    """The labels whose names are a lobe's, such as "lung_upper_lobe_left", "superior lobe of left lung" or "LUL"."""
    return {label: site for label, name in names.items() if (site := _site_named(name))}


def _site_named(name: str) -> Site | None:
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
    if words & {"nodule", "liver", "thyroid", "bronchus", "artery", "vein"}:
        return None
    for word in words & {"rul", "rml", "rll", "lul", "lll"}:
        return _INITIALS[0][word[0]], _INITIALS[1][word[1]]
    sides = {side for side in Side if side in words} | ({Side.LEFT} if "lingula" in words else set())
    lobes = {lobe for word, lobe in _LOBE_WORDS.items() if word in words}
    if lobes == {Lobe.MIDDLE}:
        sides.add(Side.RIGHT)
    if len(sides) == len(lobes) == 1 and words & {"lobe", "lung", "lingula"}:
        return sides.pop(), lobes.pop()
    return None


def lobe_from_labels(measurements: Measurements, labels: sitk.Image, sites: Mapping[int, Site]) -> Site | None:
    """The lobe that holds most of the nodule or, where the lobes leave it out, most of its surroundings."""
    outline = measurements.outline.image()
    reach = np.ceil(_NEAR_LOBE_MM / np.array(outline.GetSpacing())).astype(int).tolist()
    outline = sitk.ConstantPad(outline, reach, reach)
    nearby = sitk.GetArrayFromImage(sitk.Resample(labels, outline, sitk.Transform(), sitk.sitkNearestNeighbor))
    for votes in (nearby[sitk.GetArrayViewFromImage(outline) != 0], nearby):
        counts = {label: np.count_nonzero(votes == label) for label in sites}
        if any(counts.values()):
            return sites[max(counts, key=counts.__getitem__)]
    return None
