"""Joins the scans found now with what earlier runs did."""

import os
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from nodulecad.batch.entry import Entry, Status
from nodulecad.batch.folder import read_journal, write_journal, writing


def plan(batch: Path, found: Iterable[Entry], origins: Collection[str]) -> list[Entry]:
    """Writes the journal, and returns what the workers must look at: new scans, then those that failed before."""
    with writing(batch):
        before = {name: entry.current() for name, entry in read_journal(batch).items()}
        entries = {name: entry for name, entry in before.items() if _stays(entry, origins)}
        work = []
        for entry in _once_each(found):
            old = before.get(entry.name)
            if old and old.status == Status.DONE and (entry.skip or entry.stamp in ("", old.stamp)):
                entries[entry.name] = replace(old, label=entry.label or old.label)  # even if its scan has gone
            elif entry.status != Status.PENDING:
                entries[entry.name] = entry
            else:
                # The new stamp is noted only once a worker has seen that scan and reading agree.
                entries[entry.name] = replace(entry, stamp="?", failure=old.failure if old and old.summary else "")
                work.append(entry)
        write_journal(batch, entries.values())
    return sorted(work, key=lambda entry: entry.name in before and before[entry.name].status == Status.FAILED)


def _stays(entry: Entry, origins: Collection[str]) -> bool:
    """A reading stays listed for good, and another input's failure as long as its file is there."""
    if entry.summary:
        return True
    return entry.origin not in origins and entry.status != Status.PENDING and os.path.exists(entry.source)  # noqa: PTH110


def _once_each(found: Iterable[Entry]) -> Iterable[Entry]:
    """Inputs may overlap, and one row of a manifest may want the series that another passes over."""
    entries: dict[str, Entry] = {}
    for entry in found:
        first = entries.setdefault(entry.name, entry)
        if first.skip and not entry.skip:
            entries[entry.name] = entry
        elif not entry.skip and entry.label and entry.label not in first.label.split("; "):
            entries[entry.name] = replace(first, label="; ".join(filter(None, [first.label, entry.label])))
    return entries.values()
