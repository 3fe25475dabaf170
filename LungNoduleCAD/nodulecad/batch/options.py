"""Refuses a batch's options before any work, and names them for its settings file."""

import inspect
import os
from typing import Any

from nodulecad.errors import InputError


def check_options(options: dict[str, Any], workers: int | None, scheduler: str | None, timeout_minutes: float) -> None:
    from nodulecad.pipeline import detect

    for name in options.keys() - (inspect.signature(detect).parameters.keys() - {"scan", "region"}):
        raise InputError(f"A batch has no option {name!r}. Check its spelling; regions go in a manifest's column.")
    if not 0 <= options["threshold"] <= 1:
        raise InputError(f"The threshold is {options['threshold']}. Give a probability from 0 to 1.")
    if workers is not None and scheduler:
        raise InputError("A scheduler brings its own workers. Give either the scheduler or a number of workers.")
    if workers is not None and not 1 <= workers <= 1024:
        raise InputError(f"The number of workers is {workers}. Give 1 to 1024, or leave it out.")
    if not 0 < timeout_minutes <= 1e5:
        raise InputError(f"The timeout is {timeout_minutes} minutes. Give more than 0, and at most 100,000.")


def recorded(name: str, value: Any) -> Any:
    """An option as batch.json records it."""
    if not callable(value):
        return os.fspath(value) if isinstance(value, os.PathLike) else value
    known = value if hasattr(value, "__qualname__") else type(value)
    if known.__module__ == "__main__" or "<" in known.__qualname__:
        raise InputError(f"Workers cannot import {name}={known.__qualname__}. Define it at the top of a module.")
    return f"{known.__module__}.{known.__qualname__}"
