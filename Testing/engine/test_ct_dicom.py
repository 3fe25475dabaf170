"""DICOM as it really arrives."""

import copy
import gc
import re
import weakref
from pathlib import Path

import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.encaps import encapsulate, generate_frames
from pydicom.uid import (
    MPEG2MPML,
    DeflatedExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
    JPEG2000Lossless,
    JPEGLosslessSV1,
    JPEGLSLossless,
    RLELossless,
    generate_uid,
)

from nodulecad.ct import Patient, load_scan, patient_of
from nodulecad.errors import InputError
from scan_checks import assert_identical, assert_nodule_stays, assert_refused, small_chest
from scan_recipes import (
    dicom_slices,
    enhanced_ct,
    gantry_tilted,
    oblique,
    padded_outside_circle,
    save_dicom,
    voxels_of,
)


@pytest.fixture(scope="module")
def chest():
    """Sixteen slices through the largest nodule, from z = -168 to -108."""
    return small_chest()[:, :, 30:46]


@pytest.fixture
def slices(chest):
    return dicom_slices(chest, ConvolutionKernel=["Br40", "3"])


def test_a_series_gives_its_facts_and_the_patient_only_on_demand(chest, slices, tmp_path):
    scan = assert_identical(save_dicom(slices, tmp_path / "肺 Prüfung"), chest)
    info = scan.info
    assert (info.series_uid, info.study_uid) == (slices[0].SeriesInstanceUID, slices[0].StudyInstanceUID)
    assert (info.study_date, info.slice_thickness_mm, info.kernel) == ("2026-01-31", 4, "Br40 3")
    assert patient_of(scan) == Patient("Phantom, Chest", "PHANTOM-1")
    assert "phantom" not in repr(scan).lower()


def test_only_the_files_named_are_read_from_a_folder_of_many_series(chest, slices, tmp_path):
    save_dicom(slices, tmp_path, "a{}.dcm")
    save_dicom(dicom_slices(chest), tmp_path, "b{}.dcm")
    info = load_scan(tmp_path, files=list(tmp_path.glob("a*"))).info
    assert (info.series_uid, info.path, info.size) == (slices[0].SeriesInstanceUID, str(tmp_path), chest.GetSize())


def test_a_scan_is_freed_without_waiting_for_the_garbage_collector(slices, tmp_path):
    folder = save_dicom(slices, tmp_path)
    gc.disable()
    try:
        image = weakref.ref(load_scan(folder).image)
        assert image() is None
    finally:
        gc.enable()


def test_a_real_series_reads_as_itk_reads_it(dicom_scan):
    expected = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(dicom_scan)))
    scan = assert_identical(dicom_scan, sitk.Clamp(expected, sitk.sitkInt16, -1024, 32767))
    assert (scan.info.kernel, scan.info.slice_thickness_mm, len(scan.warnings)) == ("STANDARD", 2.5, 1)


@pytest.mark.parametrize("code", ["RAS", "LPI", "PLS", "LIP", "PIR"])
def test_prone_feet_first_coronal_and_sagittal_series(chest, tmp_path, code):
    assert_identical(save_dicom(dicom_slices(sitk.DICOMOrient(chest, code)), tmp_path), chest)


def test_an_oblique_series(chest, tmp_path):
    assert_nodule_stays(save_dicom(dicom_slices(oblique(chest, 20)), tmp_path))


def test_gantry_tilt_is_undone_and_slices_keep_their_files(chest, tmp_path):
    slices = dicom_slices(gantry_tilted(chest))
    scan = assert_nodule_stays(save_dicom(slices, tmp_path))
    assert len(scan.dicom_files) == len(scan.info.image_numbers) == scan.info.size[2] == len(slices)
    assert "15.0 degrees" in scan.warnings[-1]


def test_a_lost_intercept_is_named(chest, tmp_path):
    assert_refused(save_dicom(dicom_slices(chest, RescaleIntercept=0), tmp_path), "offset of -1024")


def test_each_slice_has_its_own_rescale(chest, slices, tmp_path):
    slices[5].set_pixel_data(slices[5].pixel_array * 2 + 200, "MONOCHROME2", 16)
    slices[5].RescaleSlope, slices[5].RescaleIntercept = 0.5, -1124
    assert_identical(save_dicom(slices, tmp_path), chest)


@pytest.mark.parametrize("modality", ["MR", "PT"])
def test_other_modalities_are_refused_by_their_tag(chest, tmp_path, modality):
    assert_refused(save_dicom(dicom_slices(chest, Modality=modality), tmp_path), f"modality is {modality}")


@pytest.mark.parametrize("tagged", [False, True])
@pytest.mark.parametrize("value", [-2000, -3024])
def test_padding_becomes_air(chest, tmp_path, value, tagged):
    slices = dicom_slices(padded_outside_circle(chest, value))
    for each in slices if tagged else ():
        each.add_new("PixelPaddingValue", "SS", value + 1024)
    assert_identical(save_dicom(slices, tmp_path), padded_outside_circle(chest, -1024))


def test_missing_slices_are_refused_with_place_and_size(slices, tmp_path):
    message = r"gap of 16 mm between z = -144 mm \(image 7\) and z = -128 mm \(image 11\), where others are 4 mm"
    assert_refused(save_dicom(slices[:7] + slices[10:], tmp_path / "three"), message)
    assert_refused(save_dicom(slices[:8:2] + slices[8:], tmp_path / "mixed"), "gap of 8 mm between z = -168")


@pytest.mark.parametrize("index", range(1, 15))
def test_any_one_missing_slice_is_noticed(slices, tmp_path, index):
    assert_refused(save_dicom(slices[:index] + slices[index + 1 :], tmp_path), "gap of 8 mm")


def test_every_other_slice_missing_warns(slices, tmp_path):
    assert "4 mm thick but 8 mm apart" in load_scan(save_dicom(slices[::2], tmp_path)).warnings[-1]


@pytest.mark.parametrize("jitter", [0.001, 0.03])
def test_jitter_in_positions_is_accepted(chest, slices, tmp_path, jitter):
    for index, each in enumerate(slices):
        each.ImagePositionPatient[2] = round(each.ImagePositionPatient[2] + jitter * (-1) ** index, 4)
    assert_identical(save_dicom(slices, tmp_path), chest)


def cut(path, length):
    path.write_bytes(path.read_bytes()[:length])


@pytest.mark.parametrize("length", [0, 140, 500, 700, -9000, -2])
def test_a_file_cut_short_is_refused_with_its_place(slices, tmp_path, length):
    cut(save_dicom(slices, tmp_path) / "0008.dcm", length)
    assert_refused(tmp_path, "z = -136 mm .* cut short|gap of 8 mm between z = -140")


@pytest.mark.parametrize("length", [140, 500, 700])
def test_a_header_cut_short_at_the_end_of_the_series_warns(chest, slices, tmp_path, length):
    cut(save_dicom(slices, tmp_path) / "0015.dcm", length)
    assert "1 damaged DICOM file" in assert_identical(tmp_path, chest[:, :, :15]).warnings[0]


def test_an_identical_copy_of_a_slice_is_dropped_and_a_differing_one_refused(chest, slices, tmp_path):
    twin = copy.deepcopy(slices[8])
    twin.SOPInstanceUID = generate_uid()
    assert len(assert_identical(save_dicom([*slices, twin], tmp_path), chest).dicom_files) == 16
    twin.set_pixel_data(twin.pixel_array + 50, "MONOCHROME2", 16)
    assert_refused(save_dicom([*slices, twin], tmp_path), "Two different slices lie at z = -136 mm")


def test_order_and_spacing_come_from_positions_alone(chest, tmp_path):
    random = np.random.default_rng(0)
    slices = dicom_slices(chest, SpacingBetweenSlices=-4, SliceThickness=8)
    numbers, order = (random.permutation(16).tolist() for _ in range(2))
    for each, number in zip(slices, numbers, strict=True):
        each.InstanceNumber = number
    scan = assert_identical(save_dicom([slices[index] for index in order], tmp_path), chest)
    assert list(scan.info.image_numbers) == numbers
    assert [int(file.stem) for file in scan.dicom_files] == np.argsort(order).tolist()


@pytest.fixture
def cluttered(chest, slices, tmp_path):
    scouts = dicom_slices(sitk.DICOMOrient(chest, "LIP")[:, :, :2], SeriesInstanceUID="1.1", SeriesNumber=1)
    for scout in scouts:
        scout.ImageType[2] = "LOCALIZER"
    save_dicom(scouts, tmp_path, "a{}")
    save_dicom(dicom_slices(chest, Modality="PT", SeriesNumber=9), tmp_path / "pet")
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "._1.dcm").write_bytes(b"\0\5\26\7" + bytes(4092))
    save_dicom(slices, tmp_path / "study" / "series", "IM{}")
    return tmp_path


def test_the_one_ct_volume_among_clutter_is_read_and_named(chest, slices, cluttered):
    assert slices[0].SeriesInstanceUID in assert_identical(cluttered, chest).warnings[0]


def test_of_two_volumes_the_user_picks_one(chest, slices, cluttered):
    save_dicom(dicom_slices(chest + 7, SeriesNumber=3), cluttered, "b{}")
    assert_refused(
        cluttered, r"(?s)2 CT volumes.*--series.*number 3, CT, 16 slices.*number 2, CT, 16 slices, 4 mm, Br40"
    )
    assert_identical(cluttered, chest + 7, series="3")
    assert_identical(cluttered, chest, series=slices[0].SeriesInstanceUID)
    assert_refused(cluttered, "no series 4 here", series="4")
    assert_refused(cluttered, "modality is PT", series="9")
    assert_refused(cluttered, "only scouts", series="1")


def test_a_reference_picture_in_the_series_is_left_out_but_a_second_stack_is_refused(chest, slices, tmp_path):
    coronal = dicom_slices(sitk.DICOMOrient(chest, "LIP")[:, :, :6], SeriesInstanceUID=slices[0].SeriesInstanceUID)
    assert_identical(save_dicom(coronal[:1] + slices, tmp_path), chest)
    assert_refused(save_dicom(coronal + slices, tmp_path), "6 of its 22 slices differ")


def compress(dataset, syntax, scratch):
    """pydicom has no encoder for lossless JPEG or JPEG 2000, so ITK encodes those frames."""
    compressors = {JPEGLosslessSV1: "JPEG", JPEG2000Lossless: "JPEG2000"}
    if syntax not in compressors:
        return dataset.compress(syntax)
    frames = []
    for frame in dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns):
        sitk.WriteImage(sitk.GetImageFromArray(frame), scratch, True, compressor=compressors[syntax])
        encoded = pydicom.dcmread(scratch)
        assert encoded.file_meta.TransferSyntaxUID == syntax
        frames.extend(generate_frames(encoded.PixelData, number_of_frames=1))
    dataset.add_new("PixelData", "OB", encapsulate(frames))
    dataset.file_meta.TransferSyntaxUID = syntax


COMPRESSED = pytest.mark.parametrize(
    "syntax", [JPEGLosslessSV1, JPEG2000Lossless, JPEGLSLossless, RLELossless], ids=lambda uid: uid.keyword
)


@COMPRESSED
def test_compressed_series_read_alike_unless_cut_short(chest, slices, tmp_path, syntax):
    for each in slices:
        compress(each, syntax, tmp_path / "frame.dcm")
    folder = save_dicom(slices, tmp_path / "肺 Prüfung")
    assert_identical(folder, chest)
    cut(folder / "0008.dcm", -3000)
    assert_refused(folder, "z = -136 mm .* cut short|gap of 8 mm between z = -140")


@COMPRESSED
def test_compressed_multi_frame_files_read_alike(chest, tmp_path, syntax):
    packed = enhanced_ct(chest, np.arange(16)[::-1])
    rescale = copy.deepcopy(packed.SharedFunctionalGroupsSequence[0].PixelValueTransformationSequence)
    del packed.SharedFunctionalGroupsSequence[0].PixelValueTransformationSequence
    for frame, groups in enumerate(packed.PerFrameFunctionalGroupsSequence):
        groups.PixelValueTransformationSequence = copy.deepcopy(rescale)
        groups.PixelValueTransformationSequence[0].RescaleIntercept -= frame
    packed.set_pixel_data(packed.pixel_array + np.arange(16, dtype=np.uint16)[:, None, None], "MONOCHROME2", 16)
    compress(packed, syntax, tmp_path / "frame.dcm")
    assert_identical(save_dicom([packed], tmp_path / "packed"), chest)


@pytest.mark.parametrize("syntax", [MPEG2MPML, JPEGLosslessSV1, JPEG2000Lossless], ids=lambda uid: uid.keyword)
def test_pixels_that_cannot_be_decoded_are_refused_with_the_transfer_syntax(slices, tmp_path, syntax):
    slices[3].add_new("PixelData", "OB", encapsulate([bytes(5000)]))
    slices[3].file_meta.TransferSyntaxUID = syntax
    assert_refused(save_dicom(slices, tmp_path), re.escape(syntax.name))


@pytest.mark.parametrize("syntax", [ImplicitVRLittleEndian, DeflatedExplicitVRLittleEndian])
def test_other_plain_encodings(chest, slices, tmp_path, syntax):
    for each in slices:
        each.file_meta.TransferSyntaxUID = syntax
    assert_identical(save_dicom(slices, tmp_path), chest)


def test_files_without_a_preamble(chest, slices, tmp_path):
    for index, each in enumerate(slices):
        del each.file_meta
        pydicom.dcmwrite(tmp_path / str(index), each, implicit_vr=True, little_endian=True)
    assert_identical(tmp_path, chest)


@pytest.mark.parametrize("order", [np.arange(16), np.random.default_rng(0).permutation(16)])
def test_a_multi_frame_file_reads_alike_in_any_frame_order(chest, tmp_path, order):
    folder = save_dicom([enhanced_ct(chest, order)], tmp_path)
    assert_identical(folder, chest)
    scan = assert_identical(folder / "0000.dcm", chest)
    assert list(scan.info.image_numbers) == (np.argsort(order) + 1).tolist()


def test_one_slice_or_an_empty_folder_is_not_a_volume(slices, tmp_path):
    assert_refused(tmp_path, "not a 3D volume.*no DICOM images")
    assert_refused(save_dicom(slices[:1], tmp_path), "not a 3D volume: its size is 128 x 115 x 1")
    assert_refused(save_dicom(slices, tmp_path) / "0003.dcm", "its size is 128 x 115 x 1. Give the whole series")


def test_headers_that_claim_too_much_are_refused_before_pixels_are_read(chest, slices, tmp_path):
    for each in slices:
        each.Rows = each.Columns = 60000
    assert_refused(save_dicom(slices, tmp_path / "many"), "too large: 60000 x 60000 x 16")
    packed = enhanced_ct(chest, np.arange(16))
    packed.NumberOfFrames = 10**9
    assert_refused(save_dicom([packed], tmp_path / "one"), "too large: 128 x 115 x 1000000000")


@pytest.mark.parametrize("tag", [b"\x08\x00\x60\x00CS", b"\x20\x00\x0d\x00UI", b"\x28\x00\x02\x00US"])
def test_a_damaged_element_in_the_first_file_counts_as_a_damaged_file(chest, slices, tmp_path, tag):
    first = save_dicom(slices, tmp_path) / "0000.dcm"
    first.write_bytes(first.read_bytes().replace(tag, tag[:-1] + b"Z", 1))
    assert "1 damaged DICOM file" in assert_identical(tmp_path, chest[:, :, 1:]).warnings[0]


def test_a_damaged_orientation_is_refused(chest, tmp_path):
    slices = dicom_slices(chest, ImageOrientationPatient=[0] * 6)
    assert_refused(save_dicom(slices, tmp_path), r"geometry is damaged: orientation \[0.0")


def test_the_libraries_own_test_files_give_a_scan_or_a_refusal_with_its_cause():
    """Whatever the installed packages hold: nothing is downloaded."""
    roots = [Path(pydicom.__file__).parent / "data" / "test_files", Path(highdicom.__file__).parent]
    paths = [roots[0], *roots[0].rglob("*"), *roots[1].rglob("*.dcm")]
    assert roots[0] / "CT_small.dcm" in paths
    causes = "not a 3D volume|not a CT scan|CT volumes here|voxel size|not Hounsfield|unevenly spaced"
    for path in paths:
        try:
            assert voxels_of(load_scan(path).image).min() >= -1024
        except InputError as error:
            assert re.search(causes, str(error)), path
    assert_refused(roots[0] / "CT_small.dcm", "its size is 128 x 128 x 1")
