"""The benchmarks' scans, made from LIDC-IDRI-0001 on first use and kept in the temporary folder.

python Testing/benchmarks/inputs.py NAME [--dicom] [--later]        prints the path
"""

import argparse
import math
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from shared_data import SHARED

SOURCE = SHARED / "data/scans/LIDC-IDRI-0001.nrrd"
CACHE = Path(tempfile.gettempdir()) / "nodulecad-benchmark-inputs"
SCANS = {"100-slices": (100, 0), "700-slices": (700, 0), "100-nodules": (266, 100)}  # slices, painted balls


def scan(name, *, dicom=False, later=False):
    """An uncompressed NRRD file or a DICOM folder. `later` is the same chest a year on: moved, warped and noisier."""
    path = _path(name, dicom, later)
    if not path.exists():  # in a child, because a process's peak memory is counted against those that it starts
        options = ["--dicom"] * dicom + ["--later"] * later
        subprocess.run([sys.executable, __file__, name, *options], check=True, stdout=subprocess.DEVNULL)
    return path


def _path(name, dicom, later):
    return CACHE / f"{name}{'-later' * later}{'-dicom' if dicom else '.nrrd'}"


def _image(name, later):
    import numpy as np
    import SimpleITK as sitk

    from later_scan import Motion, later_scan
    from nodulecad import load_scan
    from nodulecad.lungs import find_lungs

    slices, balls = SCANS[name]
    source, random = load_scan(SOURCE), np.random.default_rng(0)
    lungs = find_lungs(source).labels
    image = _painted(_resliced(source.upright, slices), lungs, balls, random) if balls else sitk.Image(source.upright)
    if later:
        image = later_scan(image, Motion(random, lungs, []), random)
    return _resliced(image, slices)


def _resliced(image, slices):
    import SimpleITK as sitk

    (*size, count), (*spacing, gap) = image.GetSize(), image.GetSpacing()
    grid = image.GetOrigin(), [*spacing, gap * (count - 1) / (slices - 1)], image.GetDirection()
    return sitk.Resample(image, [*size, slices], sitk.Transform(), sitk.sitkLinear, *grid)


def _painted(image, lungs, count, random):
    """Balls of 6 to 14 mm, 22 mm apart; one in five is ground glass."""
    import numpy as np

    from nodulecad.ct.resample import Block
    from nodulecad.lungs.morphology import eroded
    from nodulecad.phantom import paint_nodule

    labels, centers = Block.view(lungs), []
    for place in random.permutation(labels.lps(np.argwhere(eroded(eroded(labels.voxels > 0))))):
        if len(centers) < count and all(math.dist(place, other) > 22 for other in centers):
            centers.append(place)
            paint_nodule(image, place, random.uniform(6, 14), 30 if len(centers) % 5 else -400)
    return image


def _write(name, dicom, later):
    import SimpleITK as sitk

    from scan_recipes import dicom_slices, save_dicom

    CACHE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:  # moved into place when whole
        draft = Path(folder) / _path(name, dicom, later).name
        if dicom:
            tags = {"StudyDate": "20270131" if later else "20260131", "FrameOfReferenceUID": f"2.25.{1 + later}"}
            save_dicom(dicom_slices(sitk.ReadImage(scan(name, later=later)), **tags), draft)
        else:
            sitk.WriteImage(_image(name, later), draft)
        draft.rename(CACHE / draft.name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=SCANS)
    parser.add_argument("--dicom", action="store_true")
    parser.add_argument("--later", action="store_true")
    options = vars(parser.parse_args())
    if not _path(**options).exists():
        _write(**options)
    print(_path(**options))
