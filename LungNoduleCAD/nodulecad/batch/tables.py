"""A cohort's tables. They are views of the journal and the readings, and are never read back."""

import re
from pathlib import Path

from nodulecad.batch.entry import Entry
from nodulecad.batch.folder import read_journal, read_settings, write_journal, writing
from nodulecad.files import AnyPath, absolute
from nodulecad.tables import write_table

SCANS, NODULES, SKIPPED = "scans.csv", "nodules.csv", "skipped.csv"
_RESULTS = ("nodules", "highest_suspicion", "largest_diameter_mm", "review", "warnings")


def refresh_tables(folder: AnyPath) -> None:
    """Brings a batch's tables up to date with its readings, as after a review. Safe while the batch runs."""
    from nodulecad.export.tables import NODULE_COLUMNS

    batch = absolute(folder)
    paths = bool(read_settings(batch).get("paths"))
    keys = ("scan", "id", "series_uid", *(["source"] if paths else []))

    def key(entry: Entry) -> tuple[object, ...]:
        return (entry.name, entry.label, entry.series, _printable(entry.source))[: len(keys)]

    def reason(entry: Entry) -> str:
        return _printable(entry.reason if paths else _without_paths(entry))

    with writing(batch):
        entries = [entry.current() for entry in read_journal(batch).values()]
        write_journal(batch, entries)
        nodules = ((*key(each), *row) for each in entries for row in each.rows)
        scans = ((*key(each), each.status, reason(each), *_results(each)) for each in entries if not each.skip)
        write_table(batch / NODULES, (*keys, *NODULE_COLUMNS), nodules)
        write_table(batch / SKIPPED, (*keys, "reason"), ((*key(each), reason(each)) for each in entries if each.skip))
        write_table(batch / SCANS, (*keys, "status", "reason", *_RESULTS), scans)


def _results(entry: Entry) -> tuple[object, ...]:
    return entry.nodules, entry.suspicion, entry.largest_mm, entry.review, entry.warnings


def _without_paths(entry: Entry) -> str:
    """Archives name folders and files after the patient, and messages quote them."""
    text = entry.reason
    for path in map(Path, filter(None, [text and entry.source, text and entry.region])):
        text = re.sub(rf"{re.escape(str(path))}(?:[/\\][^:\n]*)?", "[path]", text)
        if path.parent.name:  # the data file beside a detached header
            text = re.sub(rf"{re.escape(str(path.parent))}[^:)\n]*", "[path]", text)
    return text


def _printable(text: str) -> str:
    """A file's name need not be valid Unicode."""
    return text.encode(errors="backslashreplace").decode()
