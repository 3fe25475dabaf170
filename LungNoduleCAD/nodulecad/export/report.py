"""The report: one HTML file that holds its own pictures and loads nothing."""

import base64
import io
from collections.abc import Mapping
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import jinja2
from PIL import Image

from nodulecad import __version__
from nodulecad.ct import Scan, ScanSource, patient_of, scan_of
from nodulecad.errors import InputError
from nodulecad.export import pictures, wording
from nodulecad.export.dates import Dates
from nodulecad.guidelines import NoduleAssessment, assess, size_of
from nodulecad.lungs import volumes_ml
from nodulecad.reading import Reading
from nodulecad.settings import RESEARCH_NOTICE

_RISK_FACTORS = {
    "family_history": "family history of lung cancer",
    "ever_smoker": "ever smoked",
    "past_cancer": "past cancer outside the chest",
    "high_risk": "high risk",
}
_READER_SIGNS = {
    "spiculated": "spiculated",
    "fat": "contains fat",
    "juxtapleural": "juxtapleural, of benign shape",
    "suspicious_features": "further suspicious features",
    "slow_growth": "slow growth",
    "proved_benign": "proved benign",
}


def write_page(
    reading: Reading,
    scan: Scan,
    drawn: Mapping[int, pictures.KeyImages],
    path: Path,
    prior_scan: ScanSource | None,
    anonymous: bool,
) -> list[str]:
    """`drawn` is by nodule number. Returns notes on what it had to leave out."""
    assessment, notes = assess(reading), []
    try:
        prior = scan_of(replace(reading, scan=reading.prior.scan), prior_scan) if reading.prior else None
    except InputError:
        if prior_scan is not None:
            raise
        prior, notes = None, ["The prior's scan is not where it was, so the report has no pictures of it."]
    dates = Dates(reading, scan, prior, drawn)
    page = _template().render(
        reading=reading,
        assessment=assessment,
        patient=None if anonymous else patient_of(scan),
        anonymous=anonymous,
        exam=_exam(reading, scan, anonymous),
        notes=list(dict.fromkeys([*reading.warnings, *assessment.notes, *notes])),
        nodules=[(each, _facts(each), dates.of_nodule(each)) for each in assessment.nodules],
        prior_only=[
            (nodule, size_of(nodule.measurements), fate, dates.of_prior_nodule(nodule, pair.status))
            for nodule, pair, fate in wording.on_prior_only(reading)
        ],
        wording=wording,
        notice=RESEARCH_NOTICE,
        version=__version__,
    )
    path.write_bytes(page.encode())
    return notes


def _exam(reading: Reading, scan: Scan, anonymous: bool) -> dict[str, str]:
    info, prior = reading.scan, reading.prior
    thickness = f"{info.slice_thickness_mm:g} mm slices" if info.slice_thickness_mm else None
    voxel = " × ".join(f"{step:.3g}" for step in info.spacing)
    lungs = volumes_ml(reading.lungs.image()) if reading.lungs else {}
    prior_date = f"{prior.scan.study_date}, " if prior and prior.scan.study_date and not anonymous else ""
    rows = {
        "Exam date": None if anonymous else info.study_date,
        "Context": reading.context,
        "Series": None if anonymous else _series_number(scan),
        "Technique": ", ".join(
            filter(None, [thickness, info.kernel and f"kernel {info.kernel}", f"voxels {voxel} mm"])
        ),
        "Prior": f"{prior_date}{prior.days} days earlier" if prior else "none, so read as a baseline",
        "Lung searched": ", ".join(f"{side} {ml / 1000:.1f} litres" for side, ml in lungs.items()),
        "Risk factors": _risk_factors(reading),
        "Other finding": reading.other_finding,
    }
    return {name: value for name, value in rows.items() if value}


def _series_number(scan: Scan) -> str | None:
    if not scan.dicom_files:
        return None
    from nodulecad.ct.dicom_slices import quiet_pydicom, read_header

    with quiet_pydicom():
        return str(read_header(scan.dicom_files[0]).get("SeriesNumber") or "")


def _risk_factors(reading: Reading) -> str:
    factors = vars(reading.risk_factors)
    known = [
        f"{_RISK_FACTORS.get(name, name.replace('_', ' '))}: {('no', 'yes')[value] if type(value) is bool else value}"
        for name, value in factors.items()
        if value is not None
    ]
    if len(known) < len(factors):
        known.append("others unknown" if known else "unknown")
    return "; ".join(known)


def _facts(each: NoduleAssessment) -> dict[str, str]:
    nodule, said, rated = each.nodule, each.nodule.overrides, each.nodule.ratings
    signs = [words for name, words in _READER_SIGNS.items() if getattr(said, name)]
    signs += [f"{name}: {value}" for name in ("calcification", "airway", "cyst") if (value := getattr(said, name))]
    rows = {
        "Size": f"{each.size_text}; {each.size.volume} mm³",
        "Solid part": str(each.solid_size or ""),
        "Type": f"{nodule.type}{', set by the reader' if said.type else ''}; mean {nodule.measurements.mean_hu:.0f} HU",
        "Change": wording.change_of(each),
        "Reader": "; ".join(signs),
        "Source": wording.source_of(nodule),
        "Ratings": rated
        and (
            f"by the model: radiologist-rated suspicion {rated.suspicion:.2f} (not a risk of cancer); spiculation "
            f"{rated.spiculation:.1f} and lobulation {rated.lobulation:.1f} of 5; calcification {rated.calcification}"
        ),
        "Position": "LPS " + ", ".join(f"{value:.1f}" for value in nodule.center_lps) + " mm",
    }
    return {name: value for name, value in rows.items() if value}


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["data_url"] = _data_url
    return environment.from_string(files(__package__).joinpath("report.html.jinja").read_text(encoding="utf-8"))


def _data_url(picture: Image.Image) -> str:
    data = io.BytesIO()
    picture.save(data, "JPEG", quality=90, subsampling=0)  # full colour resolution keeps the thin lines sharp
    return "data:image/jpeg;base64," + base64.b64encode(data.getvalue()).decode()
