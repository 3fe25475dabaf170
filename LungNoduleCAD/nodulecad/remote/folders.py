"""The worker's side of opening and writing a reading's folder."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from nodulecad import export
from nodulecad.ct import Scan, scan_of
from nodulecad.errors import InputError
from nodulecad.export.folder import DECISIONS
from nodulecad.export.slicer_files import write_nrrd
from nodulecad.files import replacing
from nodulecad.progress import Progress
from nodulecad.reading import Reading
from nodulecad.remote.volume import as_read, same_voxels, volume_of
from nodulecad.remote.wire import Volume

SCAN_COPY = "reading-scan.nrrd"


def scan_for(reading: Reading, *loaded: Scan, scratch: Path) -> int | Volume:
    """Which of the loaded scans the reading was made from, or else its scan from disk."""
    for index, scan in enumerate(loaded):
        with suppress(InputError):
            as_read(scan, reading.scan)
            return index
    try:
        return volume_of(scan_of(reading), scratch)
    except InputError as error:
        raise InputError(f"{error} To do that, load the scan into Slicer and open the reading again.") from error


def write(
    reading: Reading,
    scan: Scan,
    folder: str,
    *,
    report: bool,
    anonymous: bool,
    decisions: bool,
    prior_scan: Scan | None,
    progress: Progress,
) -> export.Written:
    """The caller has made sure that the folder's reading may be replaced."""
    copy = Path(folder, SCAN_COPY)
    on_disk = _on_disk(reading, scan, copy)
    path = on_disk.info.path if on_disk else str(copy)
    reading = replace(reading, scan=replace(reading.scan, path=path))
    scan = replace(on_disk or scan, info=reading.scan)
    decisions = decisions or Path(folder, DECISIONS).exists()
    if report:
        written = export.write_report(
            reading,
            scan,
            folder,
            True,
            prior_scan=prior_scan,
            anonymous=anonymous,
            decisions=decisions,
            progress=progress,
        )
    else:
        written = export.write_results(reading, scan, folder, overwrite=True)
        if decisions:
            export.write_decisions(reading, Path(folder, DECISIONS))
    if on_disk:
        return written
    with replacing(copy) as temporary:
        write_nrrd(scan.image, temporary)
    note = f"The volume is in no file as it was read, so the folder has a copy, {SCAN_COPY}, for opening the reading."
    return replace(written, files=(*written.files, str(copy)), notes=(*written.notes, note))


def _on_disk(reading: Reading, scan: Scan, copy: Path) -> Scan | None:
    """The same voxels from files that the command line can open."""
    if scan.dicom_files and scan.dicom_files[0].exists():
        return replace(
            scan, info=replace(scan.info, path=os.path.commonpath([file.parent for file in scan.dicom_files]))
        )
    for path in filter(None, [reading.scan.path, copy]):
        with suppress(InputError):
            if same_voxels(scan, found := scan_of(reading, path)):
                return found
    return None
