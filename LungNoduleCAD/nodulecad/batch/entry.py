"""What a batch knows of one scan."""

import hashlib
import json
import os
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Self

from nodulecad.batch.summary import Review, Summary, summarise
from nodulecad.store import READING_FILE

READINGS = "readings"


class Status(StrEnum):
    PENDING = "pending"  # only until the batch has run to its end
    DONE = "done"
    FAILED = "failed"
    SKIPPED = "skipped"  # a series that is no CT volume, such as a scout


@dataclass(frozen=True, kw_only=True, slots=True)
class Entry:
    name: str  # of its reading's folder; says nothing of the patient
    batch: Path
    source: str  # a file or a DICOM folder; may name the patient
    origin: str  # the input that led to it
    series: str | None = None  # UID
    label: str = ""  # the manifest's id
    region: str | None = None
    parts: tuple[str, ...] = ()  # the folders that hold the series' files
    stamp: str = ""  # changes when the scan's files do
    failure: str = ""
    skip: str = ""
    summary: Summary | None = None

    @property
    def folder(self) -> Path:
        """Where its reading is, once it is done."""
        return self.batch / READINGS / self.name

    @property
    def reason(self) -> str:
        return self.skip or self.failure or (self.summary.damage if self.summary else "")

    @property
    def status(self) -> Status:
        if self.reason:
            return Status.SKIPPED if self.skip else Status.FAILED
        return Status.DONE if self.summary else Status.PENDING

    @property
    def nodules(self) -> int | None:
        """How many are accepted or unreviewed. None, never 0, for a scan that is not done."""
        return self._result.nodules

    @property
    def suspicion(self) -> float | None:
        """The highest among those nodules."""
        return self._result.suspicion

    @property
    def largest_mm(self) -> float | None:
        return self._result.largest_mm

    @property
    def review(self) -> Review | None:
        return Review(self._result.review) if self._result.review else None

    @property
    def warnings(self) -> str:
        return self._result.warnings

    @property
    def rows(self) -> list[list[object]]:
        return json.loads(self._result.rows)

    @property
    def _result(self) -> Summary:
        return self.summary if self.summary and not self.reason else _NO_RESULT

    def current(self) -> Self:
        """As its reading is now. Costs one `stat` unless that has changed."""
        try:
            stat = os.stat(f"{self.batch}/{READINGS}/{self.name}/{READING_FILE}")  # noqa: PTH116 - 5 times as fast
        except (FileNotFoundError, NotADirectoryError):
            return replace(self, summary=None) if self.summary else self
        version = f"{stat.st_mtime_ns} {stat.st_size}"
        if self.summary and self.summary.version == version and not self.summary.damage:
            return self
        return replace(self, summary=summarise(self.folder / READING_FILE, version))


_NO_RESULT = Summary(version="")


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:16]
