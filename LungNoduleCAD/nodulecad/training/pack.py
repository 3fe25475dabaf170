"""Training volumes on disk. Voxels are mapped, not loaded, so a pack may be far larger than memory."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from nodulecad.candidates.volume import SearchVolume, search_volume
from nodulecad.ct.resample import Block
from nodulecad.datasets.case import Case, Finding
from nodulecad.datasets.contours import consensus
from nodulecad.errors import InputError
from nodulecad.evaluation.froc import UNKNOWN_DIAMETER_MM
from nodulecad.lungs import find_lungs

# The kinds of mark. Minor findings have no size: nodules under 3 mm, and what readers called no nodule.
NODULE, IGNORED, MINOR = 1, 0, -1


@dataclass(frozen=True)
class Volume:
    """One case at 1 mm. `marks` are rows of z, y, x, diameter in voxels, and kind."""

    path: Path
    patient_id: str
    whole: bool
    fully_marked: bool
    origin: np.ndarray
    marks: np.ndarray
    outlined: np.ndarray  # the rows of `marks` that readers outlined
    cancer: bool | None = None  # the patient's outcome, where the data set gives one
    date: str = ""  # the study's, in ISO form, where the scan gives one

    def block(self) -> Block:
        return Block(_mapped(self.path), self.origin, np.ones(3))

    def searched(self) -> SearchVolume:
        with np.load(self.path) as fields:
            return SearchVolume(self.block(), fields["region"])

    @cached_property
    def lung_points(self) -> np.ndarray:
        """A sparse scatter of voxel indices over the region."""
        return np.argwhere(self.searched().region)[::101] * 2.0

    def findings(self) -> list[Finding]:
        centers = self.block().lps(self.marks[:, :3]).tolist()
        return [
            Finding(center_lps=(x, y, z), diameter_mm=float(mark[3]), is_nodule=mark[4] == NODULE)
            for (x, y, z), mark in zip(centers, self.marks, strict=True)
        ]

    def outline(self, row: int) -> tuple[Block, dict[str, np.ndarray]]:
        """A mark's consensus outline on the original grid, and the readers' votes."""
        with np.load(self.path) as fields:
            own = {key.removeprefix(f"{row}/"): fields[key] for key in fields if key.startswith(f"{row}/")}
        return Block(own.pop("voxels"), own.pop("origin"), own.pop("spacing")), own


def add_case(pack: Path, case: Case) -> None:
    """Writes PACK/<split>/<name>.npy and .npz, unless they are there."""
    path = pack / case.split / f"{case.name}.npz"
    if path.exists():
        return
    scan = case.scan()
    volume = search_volume(scan, find_lungs(scan).search if case.whole else None)
    findings = [finding for finding in case.findings if _reaches(finding, volume.block)]
    marks = [[*volume.block.index(f.center_lps), f.diameter_mm or UNKNOWN_DIAMETER_MM, _kind(f)] for f in findings]
    outlined = [row for row, finding in enumerate(findings) if finding.outlines and finding.diameter_mm]
    fields: dict[str, Any] = {
        "patient_id": case.patient_id,
        "whole": case.whole,
        "fully_marked": case.fully_marked,
        "origin": volume.block.origin,
        "marks": np.array(marks, np.float32).reshape(-1, 5),
        "outlined": np.array(outlined, int),
        "region": volume.region,
        "cancer": np.nan if case.cancer is None else float(case.cancer),
        "date": str(scan.info.study_date or ""),
    }
    for row in outlined:
        image = sitk.DICOMOrient(sitk.ConstantPad(consensus(findings[row].outlines).image(), [1] * 3, [1] * 3), "LPS")
        own = vars(Block.view(image)) | findings[row].ratings
        fields |= {f"{row}/{key}": np.array(value) for key, value in own.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path.with_suffix(".npy"), volume.block.voxels)
    with path.with_suffix(".part").open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **fields)
    path.with_suffix(".part").replace(path)


def read_pack(pack: Path, hold_out: Collection[str]) -> list[Volume]:
    """Every volume but those of the held-out patients."""
    return split_pack(pack, hold_out)[0]


def split_pack(pack: Path, hold_out: Collection[str]) -> tuple[list[Volume], list[Volume]]:
    """The volumes to learn from, and those held out. `hold_out` names splits or patients; no patient is in both."""
    volumes = [_read(path) for path in sorted(pack.glob("*/*.npz"))]
    names = [{volume.path.parent.name, volume.patient_id} for volume in volumes]
    if unknown := {*hold_out} - {"validation"}.union(*names):
        raise InputError(f"{pack} has no split or patient {min(unknown)!r} to hold out. Check the spelling.")
    held = {volume.patient_id for volume, own in zip(volumes, names, strict=True) if own & {*hold_out}}
    training = [volume for volume in volumes if volume.patient_id not in held]
    if not training:
        raise InputError(f"{pack} holds no volume to learn from. Run `nodulecad prepare`, or hold out less.")
    return training, [volume for volume in volumes if volume.patient_id in held]


@lru_cache(128)  # each holds a file open
def _mapped(path: Path) -> np.ndarray:
    return np.asarray(np.load(path.with_suffix(".npy"), mmap_mode="r"))


def _read(path: Path) -> Volume:
    with np.load(path) as f:
        flags = bool(f["whole"]), bool(f["fully_marked"])
        cancer = None if np.isnan(outcome := f.get("cancer", np.nan)) else bool(outcome)
        marks = f["origin"], f["marks"], f["outlined"]
        return Volume(path, str(f["patient_id"]), *flags, *marks, cancer, str(f.get("date", "")))


def _kind(finding: Finding) -> int:
    return NODULE if finding.is_nodule else IGNORED if finding.diameter_mm else MINOR


def _reaches(finding: Finding, block: Block) -> bool:
    index, reach = block.index(finding.center_lps), 3 + (finding.diameter_mm or UNKNOWN_DIAMETER_MM) / 2
    return bool(((index > -reach) & (index < np.add(block.voxels.shape, reach))).all())
