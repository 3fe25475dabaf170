"""The `nodulecad` command. Each subcommand has a file, and imports the engine only when it runs."""

import atexit
import gc
import os
import sys

from cyclopts import App

from nodulecad import __version__
from nodulecad.errors import InputError
from nodulecad.settings import RESEARCH_NOTICE

app = App(name="nodulecad", version=__version__, help=f"Lung nodules in chest CT. {RESEARCH_NOTICE}")
_READING = "detect", "demo", "report", "compare", "batch"
_RESEARCH = "evaluate", "prepare", "train", "validate", "methods", "benchmark", "risk"
for _name in (*_READING, *_RESEARCH):
    app.command(f"nodulecad.cli.{_name}:{_name}", name=_name)


def main() -> None:
    for stream in sys.stdout, sys.stderr:  # a redirected Windows console cannot encode every path or "≥"
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # torch's import makes many lasting objects. Going through them, then and at exit, slows a cold run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app()
    except BrokenPipeError:
        os._exit(1)  # the reader has gone, so flushing at exit would fail too
    except (InputError, OSError) as error:
        sys.exit(f"nodulecad: {error}")
