"""Engines that misbehave. They run in the worker, in place of detection."""

import contextlib
import os
import sys
import time
from pathlib import Path


def sleep(scan, *args, progress, **options):
    progress(0.4, "Sleeping")
    time.sleep(60)


def exit_halfway(scan, *args, progress, **options):
    progress(0.5, "Halfway")
    print("the GPU driver has gone away", file=sys.stderr, flush=True)
    os._exit(1)


def raise_error(scan, *args, **options):
    raise ZeroDivisionError("a fault of the engine")


def describe(scan):
    print("a library that prints")
    return os.getpid(), id(scan), scan.info, scan.warnings, len(scan.dicom_files)


def options_given(scan, *args, **options):
    from nodulecad.errors import InputError

    raise InputError(repr(sorted(options.items())))


def find_nothing(scan, *args, **options):
    return None


def run_examples(examples, folder):
    """Plain Python, as a user would run it; the worker merely has the nets loaded already."""
    names = {}
    with contextlib.chdir(folder):
        for example in examples:
            exec(example, names)
    return names["reading"]


def batch_options(inputs, out, **options):
    options_given(None, **options, inputs=inputs)


def save_size_alone(folder):
    from nodulecad.methods.catalogue import method_named
    from nodulecad.methods.saving import save_method

    save_method(method_named("size-alone")(), Path(folder), {})
