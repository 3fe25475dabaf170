"""The `nodulecad` command. Each subcommand has a file, and imports the engine only when it runs."""

import atexit
import gc
import os
import sys

from cyclopts import App

from nodulecad import __version__
from nodulecad.errors import InputError
from nodulecad.settings import RESEARCH_NOTICE

_COMMANDS = {
    "Reading": {
        "detect": "Find, outline, measure and rate a scan's nodules.",
        "demo": "Try detection on a synthetic chest.",
        "report": "Review a reading, and write its report.",
        "compare": "Compare a scan with an earlier one.",
        "batch": "Read a cohort, here or on a cluster.",
    },
    "Research": {
        "evaluate": "Score marks by LUNA16's rules.",
        "prepare": "Make a data set into a pack to train from.",
        "train": "Train one of our models, or a published method.",
        "validate": "Estimate the models' accuracy.",
        "methods": "List the published methods.",
        "benchmark": "Compare methods under one budget.",
        "risk": "Give a whole patient's risk, by a method you trained.",
    },
}

app = App(name="nodulecad", version=__version__, help=f"Lung nodules in chest CT. {RESEARCH_NOTICE}")
for _group, _commands in _COMMANDS.items():
    for _name, _purpose in _commands.items():
        app.command(f"nodulecad.cli.{_name}:{_name}", name=_name, help=_purpose, group=_group)


def main() -> None:
    for stream in sys.stdout, sys.stderr:  # a redirected Windows console cannot encode every path or "≥"
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # torch's import makes many lasting objects. Going through them, then and at exit, slows a cold run.
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)
    try:
        app()
    except BrokenPipeError:
        os._exit(1)  # the reader has gone, so flushing at exit would fail too
    except (InputError, OSError) as error:
        sys.exit(f"nodulecad: {error}")


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # training imports it, and it would print its frozen objects as leaks
        gc.freeze()
