"""`nodulecad demo`: the real pipeline on a drawn chest."""

import math
from pathlib import Path

from nodulecad.cli.summary import print_reading
from nodulecad.cli.terminal import Switch, progress_bar
from nodulecad.errors import InputError
from nodulecad.settings import Device

SCAN_FILE = "synthetic-chest.nrrd"


def demo(*, out: Path = Path("nodulecad-demo"), device: Device = "auto", overwrite: Switch = False) -> None:
    """Draw a synthetic chest with nodules, and run detection on it. Needs no data.

    Parameters
    ----------
    out
        The folder for the synthetic scan and the results.
    device
        Where the nets run; cpu forces the processor.
    overwrite
        Replace the results in the folder. An earlier demo that no reader has worked on is replaced in any case.
    """
    from nodulecad import export, pipeline
    from nodulecad.export.slicer_files import write_nrrd
    from nodulecad.files import replacing
    from nodulecad.phantom import synthetic_chest

    overwrite = overwrite or _holds_untouched_demo(out)
    export.check_folder(out, overwrite)
    with progress_bar() as progress:
        progress(0, "Drawing a synthetic chest")
        image, painted = synthetic_chest()
        with replacing(out / SCAN_FILE) as path:
            write_nrrd(image, path)
        scan = pipeline.load_and_warm_up(out / SCAN_FILE, None, device, None)
        reading = pipeline.detect(scan, device=device, progress=progress)
    export.write_results(reading, scan, out, overwrite)
    print_reading(reading, out)
    found = sum(
        any(math.dist(mark.center_lps, each.center_lps) < each.diameter_mm / 2 for mark in reading.nodules)
        for each in painted
    )
    print(f"\n{found} of the {len(painted)} drawn nodules were found. For a report:")
    print(f'  nodulecad report "{out}" --context screening')


def _holds_untouched_demo(folder: Path) -> bool:
    from nodulecad.reading import worked_on
    from nodulecad.store import load_reading

    try:
        reading = load_reading(folder)
    except InputError:
        return False
    untouched = not any(map(worked_on, reading.findings)) and not (
        reading.signature or reading.prior or reading.context
    )
    return reading.scan.synthetic and (folder / SCAN_FILE).exists() and untouched
