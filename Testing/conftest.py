import tarfile

import pytest

from shared_data import shared


@pytest.fixture(scope="session")
def nrrd_scan():
    """LIDC-IDRI-0001: one nodule, in the left lung."""
    return shared("data/scans/LIDC-IDRI-0001.nrrd")


@pytest.fixture(scope="session")
def dicom_scan(tmp_path_factory):
    """The folder of LIDC-IDRI-0005's DICOM files, with the readers' XML: two nodules."""
    folder = tmp_path_factory.mktemp("dicom")
    with tarfile.open(shared("data/scans/LIDC-IDRI-0005.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return next(folder.rglob("*.dcm")).parent


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The volumes of a drawn problem: those to learn from, and those held out."""
    from tiny_cases import make

    return make(tmp_path_factory.mktemp("tiny"))
