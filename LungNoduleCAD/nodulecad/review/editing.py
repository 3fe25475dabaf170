"""What every edit goes through."""

import math
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any

from nodulecad.errors import InputError
from nodulecad.plain import from_plain, to_plain
from nodulecad.reading import Automatic, Measurements, Nodule, NoduleKey, Reading

_MOST_SIZE_RATIO = 3  # beyond it, rejecting one mark must not hide the other, wherever it lies


def edited(reading: Reading, **changes: Any) -> Reading:
    changed = replace(reading, **changes)
    return reading if changed == reading else replace(changed, signature=None)


def with_nodule(reading: Reading, nodule: Nodule) -> Reading:
    return edited(reading, findings=tuple(nodule if old.uid == nodule.uid else old for old in reading.findings))


def visible(reading: Reading, key: NoduleKey) -> Nodule:
    nodule = reading.nodule(key)
    if reading.marks_hidden and nodule not in reading.nodules:
        raise InputError(f"Nodule {key} is not one of the reader's own. End the own search to see the other marks.")
    return nodule


def automatic(nodule: Nodule) -> Automatic:
    return nodule.automatic or Automatic(
        measurements=nodule.measurements, solid_part=nodule.solid_part, side=nodule.side, lobe=nodule.lobe
    )


def revalued(nodule: Nodule, kept: Automatic | None = None, **changes: Any) -> Nodule:
    """With new values in force, and the software's kept beside them for as long as any differs."""
    kept, changed = kept or automatic(nodule), replace(nodule, automatic=None, **changes)
    return changed if automatic(changed) == kept else replace(changed, automatic=kept)


def checked(kind: Any, value: Any, name: str) -> Any:
    """`value` as a `kind`: text becomes the choice that it names, and anything else is refused."""
    try:
        return from_plain(kind, to_plain(value), name)
    except InputError as error:
        raise InputError(f"{error}.") from None


def amended[Record](record: Record, changes: dict[str, Any]) -> Record:
    plain = to_plain(record)
    if unknown := changes.keys() - plain.keys():
        raise InputError(f"There is no {', '.join(sorted(unknown))} to set. Choose among: {', '.join(plain)}.")
    return checked(type(record), plain | {name: to_plain(value) for name, value in changes.items()}, "")


def next_number(reading: Reading) -> int:
    return 1 + max([reading.last_number, *(nodule.number for nodule in reading.findings)])


def timestamp(time: datetime | None = None) -> str:
    time = time or datetime.now()
    return (time if time.tzinfo else time.astimezone()).isoformat(timespec="seconds")


def twin_of(nodule: Nodule, others: Iterable[Nodule]) -> Nodule | None:
    """The nearest of `others` that marks the same lesion."""
    twins = [other for other in others if same_lesion(nodule, other)]
    return min(twins, key=lambda other: math.dist(nodule.center_lps, other.center_lps), default=None)


def same_lesion(one: Nodule, other: Nodule) -> bool:
    """By the outlines before any edit too, so that a redrawn nodule is still known."""
    return any(_overlap(first, second) for first in _outlines(one) for second in _outlines(other))


def _outlines(nodule: Nodule) -> list[Measurements]:
    return [each.measurements for each in (nodule, nodule.automatic, nodule.mark) if each]


def _overlap(one: Measurements, other: Measurements) -> bool:
    """A small nodule beside a large one is within the large one's radius, but not within its outline."""
    small, large = sorted((one, other), key=lambda measurements: measurements.volume_mm3)
    if large.diameter_mm > _MOST_SIZE_RATIO * small.diameter_mm:
        return False
    distance = math.dist(small.center_lps, large.center_lps)
    if distance < small.diameter_mm / 2:
        return True
    return distance < max(large.long_axis_mm, large.height_mm or 0) and bool(large.outline.label_at(small.center_lps))
