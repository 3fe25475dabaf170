"""A reading as versioned JSON. `reading.json` holds everything; the other files of its folder are views."""

import json
from pathlib import Path

from nodulecad.errors import InputError
from nodulecad.files import AnyPath, write_text
from nodulecad.plain import from_plain, to_plain
from nodulecad.reading import Reading

FORMAT = 1
READING_FILE = "reading.json"
_FORMAT_KEY = "nodulecad_format"
_IF_DAMAGED = "Restore it from a copy, or run detection again into another folder."


def save_reading(reading: Reading, folder: AnyPath, overwrite: bool = False) -> Path:
    """Writes `reading.json` into `folder` and returns its path."""
    text = to_json(reading)
    if not overwrite:
        refuse_overwrite(folder)
    path = Path(folder) / READING_FILE
    write_text(path, text)
    return path


def refuse_overwrite(folder: AnyPath) -> None:
    """For callers that would rather hear it before a long job than after."""
    if (Path(folder) / READING_FILE).exists():
        raise InputError(
            f"{folder} already holds a reading, which may hold a reader's work. "
            "Choose another folder, or ask to overwrite it."
        )


def load_reading(path: AnyPath) -> Reading:
    """From a reading's folder, or from the file itself."""
    file = Path(path) / READING_FILE if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"There is no reading at {file}. Give the folder that detection wrote, or its {READING_FILE}.")
    return from_json(file.read_bytes(), name=str(file))


def to_json(reading: Reading) -> str:
    data = to_plain(reading)
    try:
        from_plain(Reading, data)  # a file that will not load must never replace one that does
    except InputError as error:
        raise InputError(f"This reading cannot be saved: {error}. Correct that value.") from error
    return json.dumps({_FORMAT_KEY: FORMAT, **data}, indent=1) + "\n"


def from_json(text: str | bytes, name: str = "The reading") -> Reading:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is damaged: it is not valid JSON ({error}). {_IF_DAMAGED}") from error
    version = data.pop(_FORMAT_KEY, None) if isinstance(data, dict) else None
    if type(version) is not int or version < 1:
        raise InputError(f"{name} is not a reading: it names no format. Give the {READING_FILE} that detection wrote.")
    if version > FORMAT:
        raise InputError(
            f"{name} has format {version}, from a newer LungNoduleCAD; this one reads up to format {FORMAT}. "
            "Update LungNoduleCAD to open it."
        )
    try:
        return from_plain(Reading, data)
    except InputError as error:
        raise InputError(f"{name} is damaged: {error}. {_IF_DAMAGED}") from error
