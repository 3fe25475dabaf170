"""`nodulecad risk`: a whole patient's risk, by a published method that you have trained."""

from pathlib import Path
from typing import TYPE_CHECKING

from nodulecad.cli.terminal import print_warnings, progress_bar
from nodulecad.errors import InputError
from nodulecad.settings import RESEARCH_NOTICE, Device

if TYPE_CHECKING:
    from nodulecad.methods.tasks.patient import PatientRisk
    from nodulecad.stages import Stages

_MEANINGS = {
    True: "Stand-in risk {:.2f}, by {}: that radiologists would rate a nodule here above 3 of 5 for malignancy.\n"
    "The method learnt from this stand-in and from no outcomes, so this is not a risk of cancer.",
    False: "Risk of cancer {:.2f}, by {}, for patients like those held out in its training.",
}


def risk(
    scan: Path,
    /,
    *,
    models: Path,
    prior: Path | None = None,
    region: Path | None = None,
    series: str | None = None,
    prior_series: str | None = None,
    device: Device = "auto",
) -> None:
    """Give a whole patient's risk, by a published method that you have trained.

    Parameters
    ----------
    scan
        A DICOM folder, or a NRRD, NIfTI, MetaImage or multi-frame DICOM file.
    models
        A folder from `nodulecad train METHOD`, where the method's task is whole-patient risk.
    prior
        The same patient's earlier scan, for a method that learnt from such pairs.
    region
        A mask image to search in place of the lungs.
    series
        The number or UID of the series to read, where the folder has several.
    prior_series
        The same, for the prior scan.
    device
        Where the nets run; cpu forces the processor.
    """
    from nodulecad import pipeline
    from nodulecad.ct import load_scan
    from nodulecad.ct.volume_file import read_region

    mask = read_region(region) if region else None
    with progress_bar() as progress:
        progress(0, "Reading the scan")
        ct, stages = pipeline.load_and_warm_up(scan, series, device, models), pipeline.warm_up(device, models)
        name, earlier = _method(stages).name, load_scan(prior, prior_series) if prior else None
        progress(0.2, "Searching the lungs")
        found, notes = stages.run(lambda on: _method(on).risk(ct, earlier, mask))
    print_warnings((*found.warnings, *notes))
    print(_MEANINGS[found.stand_in].format(found.probability, name))
    print(RESEARCH_NOTICE)


def _method(stages: "Stages") -> "PatientRisk":
    from nodulecad.methods.tasks.patient import PatientRisk

    for method in stages.methods:
        if isinstance(method, PatientRisk):
            return method
    raise InputError(
        f"{stages.models.folder} holds no method of whole-patient risk. Train one that `nodulecad methods` lists."
    )
