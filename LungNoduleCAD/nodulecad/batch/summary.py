"""What a batch keeps of each reading: its counts, its rows, and how far its review has come."""

import json
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from nodulecad.errors import InputError
from nodulecad.reading import Reading, worked_on
from nodulecad.store import from_json


class Review(StrEnum):
    UNREVIEWED = "unreviewed"
    STARTED = "started"
    REVIEWED = "reviewed"  # every mark is accepted or rejected
    SIGNED = "signed"


@dataclass(frozen=True, kw_only=True, slots=True)
class Summary:
    """What the tables need of a reading, kept so that they can be written without opening every reading again."""

    version: str  # of the file that it was taken from
    damage: str = ""
    nodules: int | None = None
    suspicion: float | None = None
    largest_mm: float | None = None
    review: str | None = None
    warnings: str = ""
    rows: str = "[]"  # the nodules' rows as JSON, in which a cohort's take a fifth of the memory


def summarise(file: Path, version: str) -> Summary:
    from nodulecad.export.tables import nodule_row

    try:
        reading = from_json(file.read_bytes(), name="Its reading")
    except InputError as error:
        return Summary(version=version, damage=str(error))
    except OSError as error:
        return Summary(version=version, damage=f"Its reading cannot be opened: {error.strerror}.")
    nodules = replace(reading, marks_hidden=False).reported  # a reader's unfinished own search is not "0 nodules"
    return Summary(
        version=version,
        nodules=len(nodules),
        suspicion=max((round(each.suspicion, 3) for each in nodules if each.suspicion is not None), default=None),
        largest_mm=max((round(each.diameter_mm, 2) for each in nodules), default=None),
        review=_review(reading),
        warnings=" ".join(reading.warnings),
        rows=json.dumps([nodule_row(each) for each in nodules]),
    )


def _review(reading: Reading) -> Review:
    if not reading.is_draft:
        return Review.SIGNED
    if not any(map(worked_on, reading.findings)):
        return Review.UNREVIEWED
    return Review.STARTED if reading.unreviewed or reading.marks_hidden else Review.REVIEWED
