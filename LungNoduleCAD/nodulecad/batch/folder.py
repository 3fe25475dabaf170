"""A batch's folder: its settings, and the journal of its scans, in which a scan's last line counts."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from nodulecad.batch.entry import Entry, Status
from nodulecad.batch.summary import Summary
from nodulecad.errors import InputError
from nodulecad.files import AnyPath, absolute, replacing, write_text

FORMAT = 1
SETTINGS = "batch.json"
STATE = ".batch"
_FORMAT_KEY = "nodulecad_batch"
_JOURNAL = f"{STATE}/journal.jsonl"


def is_batch(folder: AnyPath) -> bool:
    batch = absolute(folder)
    return (batch / STATE).is_dir() and (batch / SETTINGS).is_file()


def worklist(folder: AnyPath) -> list[Entry]:
    """A batch's scans with their readings as they are now: most suspicious first, then pending, then failed.

    Writes nothing, and may be called while the batch runs.
    """
    batch = absolute(folder)
    read_settings(batch)
    return sorted((entry.current() for entry in read_journal(batch).values() if not entry.skip), key=_rank)


def _rank(entry: Entry) -> tuple[int, float, int]:
    place = (Status.DONE, Status.PENDING, Status.FAILED).index(entry.status)
    return place, -(entry.suspicion or 0), -(entry.nodules or 0)


def read_settings(batch: Path) -> dict[str, Any]:
    file = batch / SETTINGS
    if not file.is_file():
        raise InputError(f"{batch} is not a batch's folder: it has no {SETTINGS}. Give the folder that a batch wrote.")
    try:
        settings = json.loads(file.read_bytes())
        newer = settings[_FORMAT_KEY] > FORMAT
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{file} is damaged, or not a batch's. Restore it, or choose another folder.") from None
    if newer:
        raise InputError(f"{batch} is from a newer LungNoduleCAD. Update LungNoduleCAD to open it.")
    return settings


def write_settings(batch: Path, settings: dict[str, Any]) -> None:
    write_text(batch / SETTINGS, json.dumps({_FORMAT_KEY: FORMAT, **settings}, indent=1) + "\n")


@contextmanager
def writing(batch: Path) -> Iterator[None]:
    """Held around each change of the journal, since a reader may save a review while the batch runs."""
    from filelock import FileLock

    with FileLock(batch / STATE / "journal.lock"):
        yield


def read_journal(batch: Path) -> dict[str, Entry]:
    entries = {}
    with suppress(FileNotFoundError), (batch / _JOURNAL).open("rb") as lines:
        for line in lines:
            with suppress(ValueError, TypeError, KeyError):  # a line cut short by a kill; its reading is still there
                fields = json.loads(line)
                summary = fields["summary"] and Summary(**fields["summary"])
                fields |= {"batch": batch, "parts": tuple(fields["parts"]), "summary": summary}
                entries[fields["name"]] = Entry(**fields)
    return entries


def write_journal(batch: Path, entries: Iterable[Entry]) -> None:
    with replacing(batch / _JOURNAL) as temporary, temporary.open("wb") as file:
        file.writelines(map(_line, entries))


def append_to_journal(entry: Entry) -> None:
    with writing(entry.batch), (entry.batch / _JOURNAL).open("ab") as file:
        file.write(_line(entry))


def _line(entry: Entry) -> bytes:
    return json.dumps(asdict(entry) | {"batch": None}).encode() + b"\n"  # the folder may move
