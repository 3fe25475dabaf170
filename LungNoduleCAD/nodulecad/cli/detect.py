"""`nodulecad detect`: from a scan to a folder of results."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from nodulecad.cli.terminal import Switch, print_table, print_warnings, progress_bar
from nodulecad.errors import InputError
from nodulecad.settings import DEFAULT_THRESHOLD, RESEARCH_NOTICE, CandidateMethod, Device

if TYPE_CHECKING:
    from nodulecad.reading import Nodule, Reading

_NO_UID = "LUNA16's format needs a series UID, which neither the scan nor its name gives. Add --seriesuid."
_COLUMNS = ("No.", "Probability", "Axes mm", "Volume mm3", "Type", "Suspicion", "Side", "Lobe")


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


def print_reading(reading: "Reading", folder: Path) -> None:
    from nodulecad.export.wording import SYNTHETIC
    from nodulecad.lungs import volumes_ml

    print_warnings(reading.warnings)
    if reading.scan.synthetic:
        print(SYNTHETIC)
    lungs = volumes_ml(reading.lungs.image()) if reading.lungs else {}
    searched = (
        " and ".join(f"{ml / 1000:.1f} litres of {side} lung" for side, ml in lungs.items()) or "the region given"
    )
    count = len(reading.nodules)
    print(f"{count} nodule{'' if count == 1 else 's'} at threshold {reading.threshold:g}, in {searched}.")
    if count:
        place = "Image" if reading.scan.image_numbers else "Slice"
        print()
        print_table((*_COLUMNS, place), [_row(nodule, place) for nodule in reading.nodules])
        print("\nProbability: that it is a nodule. Suspicion: as radiologists would rate it; not a risk of cancer.")
    print(f"Results are in {folder}. {RESEARCH_NOTICE}")


def _row(nodule: "Nodule", place: str) -> tuple[object, ...]:
    from nodulecad.guidelines import size_of

    measured, size = nodule.measurements, size_of(nodule.measurements)
    probability, suspicion = (
        None if value is None else f"{value:.2f}" for value in (nodule.probability, nodule.suspicion)
    )
    return (
        *(nodule.number, probability, f"{size.long} x {size.short}", size.volume, nodule.type, suspicion),
        *(nodule.side, nodule.lobe, measured.image_number if place == "Image" else measured.slice_index),
    )


def _uid_in_name(scan: Path) -> str | None:
    """LUNA16 names its files by UID. Any other name may be a patient's, so it stays out of the table."""
    from nodulecad.ct.volume_file import volume_suffix

    suffix = volume_suffix(scan) if scan.is_file() else None
    if not suffix:
        return None
    if not re.fullmatch(r"\d+(\.\d+){3,}", uid := scan.name[: -len(suffix)]):
        raise InputError(_NO_UID)
    return uid
