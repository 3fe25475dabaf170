"""DICOM results in the CT's own study: a SEG, a TID 1500 measurement report, and calipers for web viewers."""

from pathlib import Path

from nodulecad.ct import Scan
from nodulecad.errors import InputError
from nodulecad.guidelines import assess
from nodulecad.reading import Reading


def write_dicom(reading: Reading, scan: Scan, seg_path: Path, sr_path: Path, calipers_path: Path) -> list[str]:
    """Returns notes on what it had to leave out. References to source images are never made up."""
    if not scan.dicom_files:
        return ["No DICOM files were written, since the scan was not read from DICOM."]
    from nodulecad.ct.dicom_slices import quiet_pydicom  # pydicom and highdicom are slow to import

    with quiet_pydicom():
        return _write(reading, scan, seg_path, sr_path, calipers_path)


def _write(reading: Reading, scan: Scan, seg_path: Path, sr_path: Path, calipers_path: Path) -> list[str]:
    from nodulecad.export.dicom.seg import segmentation
    from nodulecad.export.dicom.source import Source
    from nodulecad.export.dicom.sr import caliper_report, measurement_report

    try:
        source = Source.of(scan)
    except InputError as error:
        return [f"No DICOM files were written. {error}"]
    assessment = assess(reading)
    seg = segmentation(reading, [each.nodule for each in assessment.nodules], source) if assessment.nodules else None
    results = {
        seg_path: seg,
        sr_path: measurement_report(reading, assessment, source, seg),
        calipers_path: caliper_report(reading, source),
    }
    for path, dataset in results.items():
        if dataset is not None:
            dataset.SpecificCharacterSet = "ISO_IR 192"
            dataset.save_as(path, enforce_file_format=True)
    return [] if seg is not None else ["No DICOM segmentation was written, since there is no nodule."]
