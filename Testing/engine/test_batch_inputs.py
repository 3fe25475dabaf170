"""Which scans a batch finds in trees and manifests. No net runs here."""

import os
import random
import shutil
from pathlib import Path

import openpyxl
import pytest
import SimpleITK as sitk

from nodulecad.batch import Status
from nodulecad.batch.discover import entries_of, list_files
from nodulecad.batch.inputs import requests_in
from nodulecad.batch.survey import files_of, survey
from nodulecad.errors import InputError
from scan_recipes import dicom_slices, enhanced_ct, save_dicom

SMALL = sitk.Image((8, 8, 12), sitk.sitkInt16)


@pytest.fixture
def find(tmp_path_factory):
    batch = tmp_path_factory.mktemp("batch")

    def find(*inputs, series=None):
        listings = [list_files(request, lambda: None) for request in requests_in(inputs, series)]
        surveys = {folder: survey(batch, folder) for listing in listings for folder in listing.folders}
        return [entry for listing in listings for entry in entries_of(listing, surveys, batch)]

    return find


def series(uid, image=SMALL, **tags):
    return dicom_slices(image, SeriesInstanceUID=f"1.2.{uid}", SeriesNumber=uid, StudyInstanceUID="1.9", **tags)


def outcomes(entries):
    return {entry.series or Path(entry.source).name: entry.status for entry in entries}


def test_an_archives_export_gives_each_ct_volume_and_accounts_for_the_rest(find, tmp_path):
    scout = series(3, SMALL[:, :, :2], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    mixed = series(1) + series(2) + scout + series(4, Modality="PT")
    random.Random(0).shuffle(mixed)
    study = save_dicom(mixed, tmp_path / "DOE^JANE/STUDY", name="IM{:06}")
    save_dicom([enhanced_ct(SMALL, list(range(12)))], tmp_path / "enhanced")
    cut = save_dicom(series(5), tmp_path / "cut")
    for file in cut.iterdir():
        os.truncate(file, 300)
    for junk in ("Thumbs.db", "viewer.exe", "._a.nii.gz", "a.seg.nrrd", "more.zip", "a.nii.gz"):
        (study / junk).write_bytes(b"\x08\x00junk")
    save_dicom(series(6), tmp_path / ".Trash")
    (study / "ring").symlink_to(tmp_path)
    os.mkfifo(study / "pipe")

    entries = find(tmp_path)
    (enhanced,) = [entry.series for entry in entries if entry.source.endswith("enhanced")]
    assert outcomes(entries) == {
        **dict.fromkeys(("1.2.1", "1.2.2", enhanced, "a.nii.gz"), Status.PENDING),
        **dict.fromkeys(("1.2.3", "1.2.4"), Status.SKIPPED),
        **dict.fromkeys(("cut", "more.zip"), Status.FAILED),
    }
    reasons = " ".join(entry.reason for entry in entries)
    assert all(words in reasons for words in ("modality is PT", "scout", "12 DICOM file(s) here are damaged", "Unpack"))
    assert [len(files_of(entry)) for entry in entries if entry.series in ("1.2.1", "1.2.2")] == [12, 12]


@pytest.mark.parametrize("folders", [2, 3, 12])
def test_a_series_spread_over_folders_is_one_scan_and_its_copy_another(find, tmp_path, folders):
    slices = series(1)
    random.Random(folders).shuffle(slices)
    for part in range(folders):
        save_dicom(slices[part::folders], tmp_path / f"first/{part}")
    shutil.copytree(tmp_path / "first", tmp_path / "second")
    entries = find(tmp_path)
    assert [(Path(entry.source).name, len(files_of(entry))) for entry in entries] == [("first", 12), ("second", 12)]
    assert len({entry.name for entry in entries}) == 2


def test_scans_that_an_anonymiser_gave_one_uid_stay_apart(find, tmp_path):
    elsewhere = sitk.Image(SMALL)
    elsewhere.SetOrigin((0, 0, 12))
    save_dicom(series(1), tmp_path / "a")
    save_dicom(series(1, elsewhere), tmp_path / "b")
    assert [Path(entry.source).name for entry in find(tmp_path)] == ["a", "b"]


@pytest.mark.parametrize("wanted", ["2", "1.2.2"])
def test_a_series_may_be_asked_for(find, tmp_path, wanted):
    save_dicom(series(1) + series(2), tmp_path)
    assert outcomes(find(tmp_path, series=wanted)) == {"1.2.1": Status.SKIPPED, "1.2.2": Status.PENDING}
    assert "no CT volume with the series number or UID 7" in find(tmp_path, series="7")[-1].reason


def test_an_input_without_a_ct_volume_fails_and_a_dicomdir_stands_for_its_folder(find, tmp_path):
    save_dicom(series(1, Modality="MR"), tmp_path / "mr")
    save_dicom(series(2), tmp_path / "disc/DICOM")
    (tmp_path / "disc/DICOMDIR").write_bytes(bytes(128) + b"DICM")
    (tmp_path / "empty").mkdir()
    assert outcomes(find(tmp_path / "mr", tmp_path / "empty", tmp_path / "disc/DICOMDIR")) == {
        "1.2.1": Status.SKIPPED,
        "mr": Status.FAILED,
        "empty": Status.FAILED,
        "1.2.2": Status.PENDING,
    }


def test_a_folder_is_looked_through_again_only_when_its_files_change(find, tmp_path, monkeypatch):
    slices = series(1)
    (before,) = find(save_dicom(slices[:6], tmp_path))
    with monkeypatch.context() as patch:
        patch.delattr("nodulecad.ct.dicom_series.find_series")
        assert find(tmp_path) == [before]
    (after,) = find(save_dicom(slices, tmp_path))
    assert (after.name, len(files_of(after))) == (before.name, 12) and after.stamp != before.stamp


@pytest.mark.parametrize(
    "text",
    [
        "path,id,series\nscans/a b.nrrd,007,3\n",
        "\ufeffCohort 1;;\r\n\r\nID;Series Number;File Path;Patient Name\r\n007;3,0;scans\\a b.nrrd;Doe\r\n;;;\r\n",
        'Series UID\tFile Location\tcase\n3\t""".\\scans\\a b.nrrd"""\t007\n',
        "workbook",
    ],
)
def test_a_manifest_reads_alike_however_it_was_saved(tmp_path, text):
    (tmp_path / "scans").mkdir()
    (tmp_path / "scans/a b.nrrd").touch()
    manifest = tmp_path / ("list.xlsx" if text == "workbook" else "list.CSV")
    if text == "workbook":
        book = openpyxl.Workbook()
        book.active.append(["path", "id", "series"])
        book.active.append(["scans/a b.nrrd", "007", 3])
        book.save(manifest)
    else:
        manifest.write_bytes(text.encode())
    (request,) = requests_in([manifest])
    assert (request.path, request.label, request.series) == (str(tmp_path / "scans/a b.nrrd"), "007", "3")


def test_a_bare_list_of_paths_is_a_manifest_and_a_row_without_a_path_fails_alone(find, tmp_path):
    (tmp_path / "a, b.nrrd").touch()
    (tmp_path / "list.txt").write_text("./a, b.nrrd\n\nc.nrrd\n")
    assert outcomes(find(tmp_path / "list.txt")) == {"a, b.nrrd": Status.PENDING, "c.nrrd": Status.PENDING}
    (tmp_path / "list.txt").write_text("gone.nrrd\n./a, b.nrrd\n")
    assert list(outcomes(find(tmp_path / "list.txt"))) == ["gone.nrrd", "a, b.nrrd"]
    (tmp_path / "list.csv").write_text('id,path\n1,\n2,"a, b.nrrd"\n')
    blank, scan = find(tmp_path / "list.csv")
    assert (blank.label, blank.reason[:34], scan.reason) == ("1", "Line 2 of the manifest has no path", "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name\na.nrrd\n", "no header with the columns path"),
        ("path\n", "lists no scans"),
        ("path\nmissing.nrrd\n", "nothing at .*missing.nrrd"),
    ],
)
def test_an_unusable_manifest_is_refused(tmp_path, text, message):
    (tmp_path / "a.nrrd").touch()
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        requests_in([tmp_path / "list.csv"])
