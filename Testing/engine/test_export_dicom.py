import shutil
import subprocess
from dataclasses import replace
from datetime import UTC, datetime

import highdicom as hd
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from export_cases import CORONAL, NAME, PATIENT_ID, TILTED, nodule_at, reading_of, volume, write_series
from nodulecad import review
from nodulecad.ct import load_scan, patient_of
from nodulecad.datasets.series import series_in
from nodulecad.errors import InputError
from nodulecad.export import write_report
from nodulecad.export.dicom import write_dicom
from nodulecad.reading import Origin

pytestmark = pytest.mark.filterwarnings("ignore:Invalid value for VR")

SERIES = {
    "plain": {},
    "multi-frame": {"multiframe": True},
    "coronal": {"orientation": CORONAL, "step": (0, 1.5, 0)},
    "turned round": {"orientation": (-1, 0, 0, 0, -1, 0)},
    "tilted": {"orientation": TILTED},
    "emptied": {"LossyImageCompression": "", "PatientName": None, "PatientID": None},
    "scrambled": {"PatientSex": "U", "StudyDate": "00000000", "StudyTime": "99", "SliceThickness": None},
}


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    return load_scan(write_series(tmp_path_factory.mktemp("export") / "ct"))


def blocks(scan):
    """The two blocks, also where resampling has blurred their edges."""
    hu = sitk.GetArrayFromImage(scan.image)
    solid = hu > -400
    solid[:, :, :14] = False
    first = np.arange(len(hu))[:, None, None] < 20
    inside = [solid & first, solid & ~first]
    if hu[inside[0]].max() > 150:
        inside.reverse()
    return [nodule_at(scan, each, number, 1 / (1 + number / 9)) for number, each in enumerate(inside, 1)]


def frames_by_label(seg, scan):
    """The CT's stored values under each segment, found only through the SEG's own references."""
    sources = {(header := pydicom.dcmread(file)).SOPInstanceUID: header for file in set(scan.dicom_files)}
    values = {segment.SegmentNumber: [] for segment in seg.SegmentSequence}
    for frame, groups in zip(seg.pixel_array, seg.PerFrameFunctionalGroupsSequence, strict=True):
        image = groups.DerivationImageSequence[0].SourceImageSequence[0]
        pixels = sources[image.ReferencedSOPInstanceUID].pixel_array
        plane = pixels[image.ReferencedFrameNumber - 1] if pixels.ndim == 3 else pixels
        values[groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber] += plane[frame == 1].tolist()
    return {segment.TrackingID: values[segment.SegmentNumber] for segment in seg.SegmentSequence}


def errors_of(folder):
    if not shutil.which("dciodvfy"):
        pytest.skip("needs dciodvfy, from dicom3tools")
    runs = [subprocess.run(["dciodvfy", file], capture_output=True, check=False) for file in folder.glob("*.dcm")]
    lines = [line for run in runs for line in run.stderr.decode(errors="replace").splitlines()]
    assert "ComprehensiveSR" in lines
    return [line for line in lines if "Error" in line]


def texts(dataset):
    return "\n".join(element.value for element in dataset.iterall() if element.keyword == "TextValue")


@pytest.mark.parametrize("kind", SERIES)
def test_outlines_land_on_the_source_pixels_in_valid_files(tmp_path, kind):
    scan = load_scan(write_series(tmp_path / "ct", **SERIES[kind]))
    written = write_report(reading_of(scan, blocks(scan)), scan, tmp_path / "out")
    assert written.notes == ()
    seg = hd.seg.segread(tmp_path / "out/seg.dcm")
    assert frames_by_label(seg, scan) == {"Nodule 1": [100] * 240, "Nodule 2": [200] * 105}
    assert (tmp_path / "out/calipers.dcm").exists() == (kind not in ("coronal", "tilted"))
    assert errors_of(tmp_path / "out") == []


def test_the_seg_lies_in_the_patient_where_the_nodules_do(scan, tmp_path):
    reading = reading_of(scan)
    write_report(reading, scan, tmp_path)
    seg = hd.seg.segread(tmp_path / "seg.dcm")
    labels = seg.get_volume(combine_segments=True)
    for segment in seg.SegmentSequence:
        center = labels.map_indices_to_reference(np.argwhere(labels.array == segment.SegmentNumber)).mean(axis=0)
        assert center == pytest.approx(reading.nodule(segment.TrackingUID).center_lps, abs=0.01)
    source = pydicom.dcmread(scan.dicom_files[0])
    for result in seg, pydicom.dcmread(tmp_path / "sr.dcm"):
        assert (result.PatientName, result.PatientID) == (NAME, PATIENT_ID)
        assert result.StudyInstanceUID == source.StudyInstanceUID
        assert result.SeriesInstanceUID != source.SeriesInstanceUID
    assert seg.FrameOfReferenceUID == source.FrameOfReferenceUID


def test_overlapping_outlines_each_keep_all_their_voxels(scan, tmp_path):
    hu = sitk.GetArrayFromImage(scan.image)
    write_report(reading_of(scan, [nodule_at(scan, hu == 100, 1), nodule_at(scan, hu >= 100, 2)]), scan, tmp_path)
    seg = hd.seg.segread(tmp_path / "seg.dcm")
    values = frames_by_label(seg, scan)
    assert (values["Nodule 1"], sorted(values["Nodule 2"])) == ([100] * 240, [100] * 240 + [200] * 105)
    assert seg.SegmentsOverlap == "YES"


def test_the_sr_measures_each_segment_in_the_same_order(scan, tmp_path):
    first, second = reading_of(scan).findings
    reading = reading_of(scan, [replace(second, origin=Origin.ADDED, probability=None), first])
    write_report(review.override(reading, 1, lobe="upper"), scan, tmp_path)
    seg, sr = hd.seg.segread(tmp_path / "seg.dcm"), hd.sr.srread(tmp_path / "sr.dcm")
    groups = sr.content.get_volumetric_roi_measurement_groups()
    assert [group.tracking_uid for group in groups] == [each.TrackingUID for each in seg.SegmentSequence]
    assert [group.tracking_uid for group in groups] == [first.uid, second.uid]
    assert [each.SegmentAlgorithmType for each in seg.SegmentSequence] == ["AUTOMATIC", "SEMIAUTOMATIC"]
    assert [group.referenced_segment.referenced_segment_numbers for group in groups] == [[1], [2]]
    values = [{each.name.value: each.value for each in group.get_measurements()} for group in groups]
    assert list(values[0]) == list(values[1]) == ["103339001", "103340004", "81827009", "118565006", "112031"]
    assert (values[0]["118565006"], values[0]["112031"]) == (round(240 * 0.8 * 0.7 * 1.5), 100)
    assert values[0]["103339001"] == pytest.approx(first.measurements.long_axis_mm, abs=0.051)
    site = groups[0].finding_sites[0]
    assert (site.value.value, site.laterality.value) == ("45653009", "24028007")
    assert sr.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    evidence = sr.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence
    assert seg.SeriesInstanceUID in [series.SeriesInstanceUID for series in evidence]


def test_calipers_are_drawn_on_the_measured_image(scan, tmp_path):
    reading = reading_of(scan)
    write_report(reading, scan, tmp_path)
    group = hd.sr.srread(tmp_path / "calipers.dcm").content.get_image_measurement_groups()[0]
    (line,) = group.get_measurements()[0].referenced_coordinates
    measured = reading.nodule(1).measurements
    image = pydicom.dcmread(scan.dicom_files[measured.slice_index])
    assert line.ContentSequence[0].ReferencedSOPSequence[0].ReferencedSOPInstanceUID == image.SOPInstanceUID
    ends = hd.spatial.ImageToReferenceTransformer.for_image(image)(np.reshape(line.GraphicData, (2, 2)))
    assert ends == pytest.approx(np.array(measured.long_axis_lps), abs=0.01)


def test_a_draft_says_so_and_signing_verifies(scan, tmp_path):
    draft = review.reject(reading_of(scan), 2)
    write_report(draft, scan, tmp_path)
    seg, sr = pydicom.dcmread(tmp_path / "seg.dcm"), pydicom.dcmread(tmp_path / "sr.dcm")
    assert [segment.SegmentLabel for segment in seg.SegmentSequence] == ["Nodule 1 (unreviewed)"]
    assert (sr.VerificationFlag, sr.PreliminaryFlag) == ("UNVERIFIED", "PRELIMINARY")
    assert seg.SeriesDescription[:5] == sr.SeriesDescription[:5] == "DRAFT"
    assert "Lung-RADS 3" in texts(sr)
    assert "Nodule 2" not in texts(sr)

    known = {"age": 60, "sex": "male", "family_history": False, "emphysema": False}
    reviewed = review.set_risk_factors(review.override(review.accept(draft, 1), 1, lobe="lower"), **known)
    write_report(review.sign(reviewed, "肺 \\ " * 30, datetime(2025, 3, 4, 5, 6, tzinfo=UTC)), scan, tmp_path, True)
    sr = hd.sr.srread(tmp_path / "sr.dcm")
    assert (sr.VerificationFlag, sr.PreliminaryFlag, sr.CompletionFlag) == ("VERIFIED", "FINAL", "COMPLETE")
    assert str(sr.VerifyingObserverSequence[0].VerificationDateTime).startswith("202503040506")
    assert "DRAFT" not in sr.SeriesDescription + texts(sr)
    (group,) = sr.content.get_volumetric_roi_measurement_groups()
    assert [each.name.value for each in group.get_measurements()][-2:] == ["111012", "111047"]
    assert group.tracking_uid == seg.SegmentSequence[0].TrackingUID
    assert errors_of(tmp_path) == []


def test_no_nodule_gives_a_report_but_no_segmentation(scan, tmp_path):
    write_report(reading_of(scan), scan, tmp_path)
    written = write_report(reading_of(scan, []), scan, tmp_path, overwrite=True)
    assert [file.name for file in tmp_path.glob("*.dcm")] == ["sr.dcm"]
    assert "no nodule" in written.notes[0]
    assert "Lung-RADS 1" in texts(pydicom.dcmread(tmp_path / "sr.dcm"))
    assert errors_of(tmp_path) == []


def test_references_are_never_made_up(tmp_path):
    unanchored = write_series(tmp_path / "ct", FrameOfReferenceUID=None)
    for source, cause in (volume(), "not read from DICOM"), (unanchored, "lack a FrameOfReferenceUID"):
        scan = load_scan(source)
        (note,) = write_report(reading_of(scan), scan, tmp_path / "out", overwrite=True).notes
        assert cause in note
        assert (tmp_path / "out/report.html").exists()
        assert not list((tmp_path / "out").glob("*.dcm"))


@pytest.mark.parametrize("wrong_type", [b"FD", b"ZZ"])
def test_a_damaged_patient_id_is_refused_without_being_quoted(tmp_path, wrong_type):
    folder = write_series(tmp_path / "ct", PatientID="SECRET")
    for path in folder.iterdir():
        path.write_bytes(path.read_bytes().replace(b"\x10\x00\x20\x00LO", b"\x10\x00\x20\x00" + wrong_type))
    scan = load_scan(folder)
    with pytest.raises(InputError, match="name or id is damaged") as refusal:
        patient_of(scan)
    assert "SECRET" not in str(refusal.value)
    with pytest.raises(InputError, match="is damaged"):
        series_in(folder)
    (note,) = write_dicom(reading_of(scan), scan, *(tmp_path / name for name in ("seg", "sr", "calipers")))
    assert note.startswith("No DICOM files were written. A value in the scan's DICOM header is damaged")


def test_the_report_names_every_source_frame_of_a_segment(tmp_path):
    scan = load_scan(write_series(tmp_path / "ct", multiframe=True))
    write_dicom(reading_of(scan), scan, *(tmp_path / name for name in ("seg", "sr", "calipers")))
    named = [
        each.value for each in pydicom.dcmread(tmp_path / "sr").iterall() if each.keyword == "ReferencedFrameNumber"
    ]
    # The 40 frames are stored from the last slice to the first; the blocks lie on slices 10 to 13 and 25 to 27.
    assert sorted(map(sorted, named)) == [[13, 14, 15], [27, 28, 29, 30]]
