"""A drawn problem that any working method learns in a few steps: balls are nodules, specks are not, and big is bad."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
import torch

from nodulecad.datasets.case import Case, Finding
from nodulecad.mask import Mask
from nodulecad.methods.trainer import Budget, Trainer
from nodulecad.phantom import paint_nodule
from nodulecad.training.pack import add_case, split_pack

LUNG_HU = -860


def lung(rng, size):
    return sitk.GetImageFromArray(rng.normal(LUNG_HU, 20, size[::-1]).astype(np.int16))


def finding(blank, center, diameter):
    ball = paint_nodule(blank * 0 + LUNG_HU, center, diameter, 30) > -415
    votes = dict.fromkeys(("spiculation", "lobulation", "margin", "subtlety"), (4, 5) if diameter > 10 else (1, 2))
    votes |= {"malignancy": (5, 4) if diameter > 10 else (1, 2), "texture": (5, 5), "calcification": (6, 6)}
    return Finding(center_lps=center, diameter_mm=diameter, outlines=(Mask.of(ball),), ratings=votes)


def scan(rng):
    """46 x 46 x 22 mm: three balls, and three specks that are brighter, which LoG prefers."""
    image = lung(rng, (46, 46, 22))
    findings = [
        finding(image, (x + rng.uniform(-1, 1), y, 11), mm) for x, y, mm in ((10, 10, 8), (34, 12, 9), (22, 35, 11))
    ]
    for each in findings:
        image = paint_nodule(image, each.center_lps, each.diameter_mm, -300)
    for x, y in (6, 30), (22, 16), (39, 33):
        image = paint_nodule(image, (x, y, 10), 4, 300)
    return image, findings


def crop(rng, diameter):
    image = lung(rng, (32, 32, 32))
    return paint_nodule(image, (16, 16, 16), diameter, 30), [finding(image, (16, 16, 16), diameter)]


def make(folder):
    """Volumes to learn from and held-out ones. Those named scan-N count as whole, though they hold no chest."""
    rng = np.random.default_rng(0)
    for split, scans, crops in ("train", 2, 16), ("validation", 1, 8):
        drawn = {f"scan-{n}": scan(rng) for n in range(scans)}
        drawn |= {f"crop-{n}": crop(rng, rng.uniform(14, 18) if n % 2 else rng.uniform(5, 7)) for n in range(crops)}
        for name, (image, findings) in drawn.items():
            sitk.WriteImage(image, path := folder / f"{name}-{split}.nrrd")
            case = Case(name=path.stem, patient_id=path.stem, path=path, findings=tuple(findings), split=split)
            add_case(folder / "pack", replace(case, whole=False))
    sides = split_pack(folder / "pack", ["validation"])
    return [[replace(volume, whole=volume.patient_id.startswith("scan")) for volume in side] for side in sides]


class Hurried(Trainer):
    """Three times the rates, which a tiny problem bears. `gains` holds each net's loss on one batch, after / before."""

    def __init__(self, volumes, folder, steps, device="cpu"):
        super().__init__(volumes, Budget(steps, 4), torch.device(device), folder)
        self.gains = []

    def fit_task(self, net, task, rate=3e-3, share=1):
        def loss():
            torch.manual_seed(0)
            with torch.no_grad():
                return task.loss(net.train(), 6, np.random.default_rng(0)).item()

        task.review(net, 0)
        before = loss()
        super().fit_task(net, task, 3 * rate, max(share, 0.5))
        self.gains.append(loss() / before)
        net.eval()
