"""`nodulecad detect`: from a scan to a folder of results."""

import re
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from nodulecad.cli.summary import print_reading
from nodulecad.cli.terminal import Switch, progress_bar
from nodulecad.errors import InputError
from nodulecad.settings import DEFAULT_THRESHOLD, CandidateMethod, Device

_NO_UID = "LUNA16's format needs a series UID, which neither the scan nor its name gives. Add --seriesuid."


def detect(
    scan: Path,
    /,
    *,
    out: Path,
    threshold: Annotated[float, Parameter(validator=validators.Number(gte=0, lte=1))] = DEFAULT_THRESHOLD,
    region: Path | None = None,
    series: str | None = None,
    candidates: CandidateMethod = "unet",
    device: Device = "auto",
    models: Path | None = None,
    luna16: Switch = False,
    seriesuid: str | None = None,
    pictures: bool = True,
    overwrite: Switch = False,
) -> None:
    """Find, outline, measure and rate the nodules of a chest CT.

    Parameters
    ----------
    scan
        A DICOM folder, or a NRRD, NIfTI, MetaImage or multi-frame DICOM file.
    out
        The folder for the results.
    threshold
        The lowest probability to list. The default gives about one false mark a scan; 0 gives every candidate.
    region
        A mask image to search in place of the lungs.
    series
        The number or UID of the series to read, where the folder has several.
    candidates
        How candidates are found: the U-Net, the Laplacian of Gaussian, or both.
    device
        Where the nets run; cpu forces the processor.
    models
        A folder of weights from `nodulecad train`.
    luna16
        Also write the marks in LUNA16's format, for `nodulecad evaluate`.
    seriesuid
        The scan's UID in that table, where neither its DICOM files nor its file name give one. Implies --luna16.
    pictures
        Write a picture of each nodule.
    overwrite
        Replace the results in the folder, with any reader's work and report.
    """
    from nodulecad import export, pipeline
    from nodulecad.ct.volume_file import read_region

    export.check_folder(out, overwrite)
    if luna16 and not seriesuid:
        seriesuid = _uid_in_name(scan)
    mask = read_region(region) if region else None
    with progress_bar() as progress:
        progress(0, "Reading the scan")
        ct = pipeline.load_and_warm_up(scan, series, device, models)
        reading = pipeline.detect(
            ct, threshold, mask, candidates=candidates, device=device, models=models, progress=progress
        )
    if luna16 and not seriesuid:
        seriesuid = ct.info.series_uid
        if not seriesuid:
            raise InputError(_NO_UID)
    export.write_results(reading, ct, out, overwrite, pictures=pictures, luna16_series=seriesuid)
    print_reading(reading, out)


def _uid_in_name(scan: Path) -> str | None:
    """LUNA16 names its files by UID. Any other name may be a patient's, so it stays out of the table."""
    from nodulecad.ct.volume_file import volume_suffix

    suffix = volume_suffix(scan) if scan.is_file() else None
    if not suffix:
        return None
    if not re.fullmatch(r"\d+(\.\d+){3,}", uid := scan.name[: -len(suffix)]):
        raise InputError(_NO_UID)
    return uid
