import math
import shutil

import numpy as np
import openpyxl
import pydicom
import pytest
import SimpleITK as sitk

from nodulecad import review
from nodulecad.ct import load_scan
from nodulecad.datasets import lidc, luna16, read_cases
from nodulecad.datasets.contours import Contour, consensus, outlines
from nodulecad.errors import InputError
from nodulecad.store import save_reading
from shared_data import shared

IDENTITY = (1, 0, 0, 0, 1, 0, 0, 0, 1)


def square(low, high):
    return np.array([(low, low), (high, low), (high, high), (low, high), (low, low)])


def write_volume(path):
    voxels = np.full((40, 40, 40), -900, np.int16)
    voxels[:, :, :15] = 40
    image = sitk.GetImageFromArray(voxels)
    image.SetOrigin((-10, 20, 100))
    image.SetSpacing((0.5, 0.5, 2))
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(image, path)
    return image


def copy_series(dicom_scan, folder, patient, count=30):
    """Some adjacent slices of a real scan, as another patient's. Returns their headers by image number."""
    folder.mkdir(parents=True)
    kept = {}
    for file in dicom_scan.glob("*.dcm"):
        if 50 <= pydicom.dcmread(file, specific_tags=["InstanceNumber"]).InstanceNumber < 50 + count:
            header = pydicom.dcmread(file)
            header.PatientID, header.SeriesInstanceUID = patient, pydicom.uid.generate_uid(entropy_srcs=[patient])
            header.save_as(folder / file.name)
            kept[header.InstanceNumber] = header
    return kept


def test_a_contour_lies_outside_its_nodule_and_exclusions_cut_holes():
    holed = [Contour(3, True, square(10, 20)), Contour(3, False, square(14, 16))]
    small = [Contour(3, True, square(10, 13)), Contour(4, True, square(10, 12))]
    first, second = outlines([holed, small], (100, 200, 300), (0.5, 0.5, 2), (-1, 0, 0, 0, -1, 0, 0, 0, 1))
    assert (first.array().sum(), second.array().sum()) == (9 * 9 - 3 * 3, 2 * 2 + 1)
    assert (first.origin, first.size) == (second.origin, second.size) == ((95, 195, 306), (11, 11, 2))


@pytest.mark.parametrize(("level", "side"), [(0, 7), (0.25, 7), (0.5, 5), (0.75, 3), (1, 1)])
def test_consensus_keeps_what_enough_readers_outlined(level, side):
    masks = outlines([[Contour(0, True, square(0, high))] for high in (2, 4, 6, 8)], (0, 0, 0), (1, 1, 1), IDENTITY)
    assert consensus(masks, level).array().sum() == side**2


def test_lidc_gives_the_nodules_of_luna16(dicom_scan):
    (case,) = read_cases("lidc", dicom_scan, splits=shared("data/patients.csv"))
    assert (case.name, case.split) == ("LIDC-IDRI-0005", "validation")
    reference = luna16.read_reference(shared("data/luna16"))[case.series_uid]
    nodules = [finding for finding in case.findings if finding.is_nodule]
    assert len(nodules) == 2
    for theirs in reference:
        ours = min(case.findings, key=lambda finding: math.dist(finding.center_lps, theirs.center_lps))
        assert math.dist(ours.center_lps, theirs.center_lps) < 0.5
        if theirs.is_nodule:  # LUNA16 also lists single readers' outlines of its nodules as excluded findings
            assert ours.is_nodule
            assert ours.diameter_mm == pytest.approx(theirs.diameter_mm, abs=0.3)
    assert [len(nodule.outlines) for nodule in nodules] == [len(n.ratings["malignancy"]) for n in nodules] == [4, 4]
    any_reader = lidc.read_findings(next(dicom_scan.glob("*.xml")), case.scan().image, min_readers=1)
    assert sum(finding.is_nodule for finding in any_reader) == 3


def test_lidc_names_the_scans_that_it_leaves_out(dicom_scan, tmp_path):
    uid = copy_series(dicom_scan, tmp_path / "ct", "LIDC-IDRI-9999")[50].SeriesInstanceUID
    with pytest.warns(UserWarning, match="no XML file"), pytest.raises(InputError, match="no usable lidc scans"):
        read_cases("lidc", tmp_path)
    xml = next(dicom_scan.glob("*.xml"))
    (tmp_path / "1.xml").write_text(xml.read_text().replace(lidc._series_uid(xml), uid))
    with pytest.warns(UserWarning, match="outside the scan"), pytest.raises(InputError):
        read_cases("lidc", tmp_path)


def test_luna16_holds_out_a_fold_and_skips_the_lung_masks(tmp_path):
    tables = shutil.copytree(shared("data/luna16"), tmp_path / "evaluationScript/annotations")
    (tables / "subsets.csv").unlink()
    first, second = (tables / "seriesuids.csv").read_text().split()[:2]
    for name in f"subset8/{first}", f"subset5/subset5/{second}", f"seg-lungs-LUNA16/{first}":
        write_volume(tmp_path / f"{name}.mhd")
    cases = {case.name: case for case in read_cases("luna16", tmp_path, fold=8)}
    assert {name: case.split for name, case in cases.items()} == {first: "validation", second: "train"}
    assert cases[first].path.parent.name == "subset8"
    nodules = [finding.diameter_mm for finding in cases[first].findings if finding.is_nodule]
    assert nodules == pytest.approx([5.651, 4.225], abs=0.001)
    with pytest.raises(InputError, match="subset 3"):
        read_cases("luna16", tmp_path, fold=3)


def test_lungx_counts_pixels_from_one_and_slices_by_image_number(dicom_scan, tmp_path):
    headers = copy_series(dicom_scan, tmp_path / "a/b/c", "CT-Training-LC001")
    book = openpyxl.Workbook()
    book.active.append(("Scan Number", "Nodule Center x,y Position*", "Nodule Center Image", "Diagnosis"))
    book.active.append(("CT-Training-lc001", "1, 1", 52, "benign"))
    book.active.append(("CT-Training-lc001", 11101, 70, "malignant"))
    book.active.append(("*specified in pixels",))
    book.save(tmp_path / "CalibrationSet_NoduleData.xlsx")
    (case,) = read_cases("lungx", tmp_path)
    assert (case.split, case.cancer, case.fully_marked) == ("train", True, False)
    assert case.findings[0].center_lps == pytest.approx(list(headers[52].ImagePositionPatient), abs=0.01)
    offset = np.array([10, 100, 0]) * headers[70].PixelSpacing[0]
    assert case.findings[1].center_lps == pytest.approx(offset + headers[70].ImagePositionPatient, abs=0.01)


def test_anode09_gives_voxels_and_keeps_its_test_scans_unlabelled(tmp_path):
    write_volume(tmp_path / "example01.mhd")
    write_volume(tmp_path / "test07.mhd")
    table = tmp_path / "example_annotations.txt"
    table.write_text("example01 10 20 30 1\nexample01 0 0 0 2\n")
    example, test = read_cases("anode09", tmp_path)
    assert [(f.center_lps, f.is_nodule) for f in example.findings] == [((-5, 30, 160), True), ((-10, 20, 100), False)]
    assert (test.split, test.findings, test.fully_marked) == ("test", (), False)
    for line, message in ("example01 1 2 3 6.5", "line 1 is"), ("example01 -5 30 160 1", "voxels, not mm"):
        table.write_text(line)
        with pytest.raises(InputError, match=message):
            read_cases("anode09", tmp_path)


def test_the_data_science_bowl_labels_patients_not_nodules(dicom_scan, tmp_path):
    for patient in "0a", "1b", "2c":
        copy_series(dicom_scan, tmp_path / "stage1" / patient, patient, count=1)
    (tmp_path / "stage1_labels.csv").write_text("id,cancer\n0a,1\n")
    (tmp_path / "stage1_solution.csv").write_text("id,cancer,Usage\n1b,0,Public\n")
    cases = read_cases("dsb2017", tmp_path)
    assert [(case.split, case.cancer) for case in cases] == [("train", True), ("validation", False), ("test", None)]
    assert not any(case.fully_marked for case in cases)


@pytest.fixture
def own(tmp_path):
    image = write_volume(tmp_path / "a/ct.nrrd")
    write_volume(tmp_path / "b/ct.nrrd")
    labels = image * 0
    labels[20:24, 20:23, 10:12] = 3
    labels[30:32, 30:32, 30:32] = 3
    sitk.WriteImage(labels, tmp_path / "a/labels.nrrd")
    return tmp_path / "cases.csv"


def test_a_plain_table_gives_scans_with_and_without_nodules(own):
    own.write_text(
        "Scan;Patient ID;x_lps_mm;y_lps_mm;z_lps_mm;diameter_mm;outline;malignancy;is_nodule;cancer;split\n"
        "a\\ct.nrrd;007;0,5;30,5;120;4,5;a/labels.nrrd;4;;yes;Validation\n"
        "b/ct.nrrd;008\n"
        "a/ct.nrrd;;1;2;3;;;;0\n"
    )
    first, second = read_cases("table", own)
    assert (first.patient_id, first.split, first.cancer) == ("007", "validation", True)
    nodule, other = first.findings
    assert (nodule.center_lps, nodule.diameter_mm, nodule.ratings) == ((0.5, 30.5, 120), 4.5, {"malignancy": (4,)})
    assert (nodule.outlines[0].origin, nodule.outlines[0].array().sum()) == ((0, 30, 120), 24)
    assert not other.is_nodule
    assert (second.findings, second.split, second.cancer) == ((), "train", None)
    assert first.name != second.name


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("c/ct.nrrd", "line 2: scan names .* which does not exist"),
        ("a/ct.nrrd,1,2,", "z_lps_mm is empty"),
        ("a/ct.nrrd,0,-30,120,a/labels.nrrd", "no 3D label image with a label at"),
        ("a/ct.nrrd,1,2,3,,0", "malignancy is 0"),
        ("a/ct.nrrd,,,,,,train\na/ct.nrrd,,,,,,test", "line 3: split differs from line 2"),
        ("a/ct.nrrd,,,,,,train,p\nb/ct.nrrd,,,,,,test,p", "line 3: .* patient is also in train"),
    ],
)
def test_a_plain_table_that_would_mislabel_is_refused(own, rows, message):
    own.write_text("scan,x_lps_mm,y_lps_mm,z_lps_mm,outline,malignancy,split,patient_id\n" + rows)
    with pytest.raises(InputError, match=message):
        read_cases("table", own)


def test_a_readings_labels_are_not_put_on_another_scan_at_its_path(tmp_path):
    image = write_volume(tmp_path / "scan.nrrd")
    save_reading(review.start(load_scan(tmp_path / "scan.nrrd").info), tmp_path / "reading")
    (case,) = read_cases("readings", tmp_path)
    assert case.scan().image.GetOrigin() == image.GetOrigin()
    sitk.WriteImage(image + 5, tmp_path / "scan.nrrd")
    with pytest.raises(InputError, match="same grid, but other voxels"):
        case.scan()


@pytest.mark.parametrize("kind", ["lidc", "luna16", "lungx", "anode09", "dsb2017", "table", "readings", "nlst"])
def test_an_empty_folder_is_no_data_set(tmp_path, kind):
    with pytest.raises(InputError, match=f"{tmp_path.name}|no kind of data set"):
        read_cases(kind, tmp_path)
