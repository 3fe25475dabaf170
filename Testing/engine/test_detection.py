"""The whole pipeline, on real scans and on the phantom."""

import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from scipy import ndimage

import nodulecad
from nodulecad import InputError, pipeline
from nodulecad.candidates import Candidate, log, unet
from nodulecad.ct import load_scan
from nodulecad.datasets.luna16 import read_reference
from nodulecad.describe import NoOutline
from nodulecad.evaluation.froc import match_marks
from nodulecad.nets.runtime import fast_bfloat16
from nodulecad.nets.weights import SHIPPED, load_net
from nodulecad.phantom import paint_nodule, synthetic_chest
from nodulecad.reading import Origin
from nodulecad.settings import DEFAULT_THRESHOLD
from nodulecad.tables import read_table
from shared_data import shared

SERIES = {
    "nrrd_scan": "1.3.6.1.4.1.14519.5.2.1.6279.6001.179049373636438705059720603192",
    "dicom_scan": "1.3.6.1.4.1.14519.5.2.1.6279.6001.129007566048223160327836686225",
}


def air(size=64, spacing=1.0):
    image = sitk.GetImageFromArray(np.random.default_rng(0).normal(-860, 15, (size,) * 3).astype(np.int16))
    image.SetSpacing((spacing,) * 3)
    return image


def all_of(image):
    return sitk.Equal(image, image)


@pytest.fixture(scope="module")
def ball():
    return paint_nodule(air(), (30, 33, 28), 9, 30)


@pytest.fixture(scope="module")
def cubes():
    rows = read_table(
        shared("data/cubes.csv"), ["split", "x", "y", "z", "origin_x", "origin_y", "origin_z", "diameter_mm"]
    )
    voxels = np.load(shared("data/validation-cubes.npz"))["hu"]
    placed = []
    for hu, row in zip(voxels, (row for row in rows if row.text("split") == "validation"), strict=True):
        image = sitk.GetImageFromArray(hu)
        image.SetOrigin(row.point("origin_x", "origin_y", "origin_z"))
        placed.append((image, row.point("x", "y", "z"), row.number("diameter_mm")))
    return placed[::8]


@pytest.mark.parametrize("scan", SERIES)
def test_real_scans_give_their_luna16_nodules_and_few_false_marks(scan, request):
    reading = nodulecad.detect(request.getfixturevalue(scan))
    marks = [(*nodule.center_lps, nodule.probability) for nodule in reading.nodules]
    outcome = match_marks(marks, read_reference(shared("data/luna16"))[SERIES[scan]])
    assert len(outcome.nodule_scores) and (outcome.nodule_scores >= DEFAULT_THRESHOLD).all()
    assert len(outcome.false_scores) <= 2
    assert [mark[3] for mark in marks] == sorted((mark[3] for mark in marks), reverse=True)


def test_validation_cubes_are_found_and_sized(cubes):
    errors = []
    for image, center, diameter in cubes:
        hits = [
            n
            for n in nodulecad.detect(image, region=all_of(image)).nodules
            if math.dist(n.center_lps, center) < diameter / 2
        ]
        errors += [abs(hit.diameter_mm - diameter) for hit in hits[:1]]
    assert len(errors) >= 0.85 * len(cubes)
    assert np.median(errors) < 0.6


def test_suspicion_rises_with_size_on_real_cubes(cubes):
    by_size = sorted(cubes, key=lambda cube: cube[2])
    small, large = (
        [nodulecad.characterize(*cube[:2]).suspicion for cube in part] for part in (by_size[:5], by_size[-3:])
    )
    assert 0 <= np.median(small) < 0.2 < 0.6 < np.median(large) <= 1


def test_two_hundred_metastases_give_two_hundred_marks():
    image = air(144)
    centers = [tuple((12 + 20.0 * np.array(index)).tolist()) for index in np.ndindex(6, 6, 6)][:200]
    for center in centers:
        paint_nodule(image, center, 7, 30)
    found = np.array([nodule.center_lps for nodule in nodulecad.detect(image, region=all_of(image)).nodules])
    assert len(found) == 200
    assert np.linalg.norm(found[:, None] - centers, axis=2).min(0).max() < 1


@pytest.mark.parametrize("diameter", [30, 50, 80])
def test_a_mass_against_the_chest_wall_gets_one_whole_outline(diameter, nrrd_scan):
    image = sitk.ReadImage(nrrd_scan, sitk.sitkInt16)
    row = [image.GetPixel(image.TransformPhysicalPointToIndex((x, 30.0, -180.0))) for x in np.arange(-160.0, -60)]
    pleura = -160.0 + next(i for i in range(20, 90) if max(row[i : i + 6]) < -600)
    center = (pleura + 0.35 * diameter, 30.0, -180.0)
    paint_nodule(image, center, diameter, 35)
    inside = [n for n in nodulecad.detect(image).nodules if math.dist(n.center_lps, center) < diameter / 2 + 2]
    assert len(inside) == 1
    assert math.dist(inside[0].center_lps, center) < 0.15 * diameter
    assert inside[0].diameter_mm == pytest.approx(diameter, rel=0.12)


@pytest.mark.parametrize("method", ["unet", "log", "both"])
def test_each_candidate_method_finds_a_nodule_once(method, ball):
    (nodule,) = nodulecad.detect(ball, region=all_of(ball), candidates=method).nodules
    assert math.dist(nodule.center_lps, (30, 33, 28)) < 0.7
    assert nodule.diameter_mm == pytest.approx(9, abs=1)


def test_log_candidates_leave_out_a_vessel(ball):
    voxels = sitk.GetArrayFromImage(ball)
    voxels[:, 10:14, 10:14] = 30
    found = pipeline.find_candidates(sitk.GetImageFromArray(voxels), all_of(ball), candidates="log")
    assert math.dist(found[0].center_lps, (30, 33, 28)) < 1.5
    on_vessel = [c.center_lps[2] for c in found if math.dist(c.center_lps[:2], (11.5, 11.5)) < 6 and c.diameter_mm < 20]
    assert not [z for z in on_vessel if 5 < z < 59]  # its cut ends are round, and may count


def test_threshold_zero_adds_weak_marks_and_changes_no_strong_one():
    chest, truth = synthetic_chest()
    usual, every = (nodulecad.detect(chest, threshold).nodules for threshold in (None, 0))
    assert len(every) > len(usual) >= len(truth)
    assert [n.center_lps for n in every[: len(usual)]] == [n.center_lps for n in usual]


def test_tiles_give_the_marks_of_one_sweep(ball, monkeypatch):
    (whole,) = pipeline.find_candidates(ball, all_of(ball))
    monkeypatch.setattr(unet, "_TILE_VOXELS", 32**3)  # the cuts pass through the nodule
    (tiled,) = pipeline.find_candidates(ball, all_of(ball))
    assert math.dist(whole.center_lps, tiled.center_lps) < 0.5
    assert tiled.score == pytest.approx(whole.score, abs=1.5)


@pytest.mark.parametrize("seed", range(6))
def test_the_net_gives_the_same_outputs_when_asked_for_some_cells_only(seed):
    random = np.random.default_rng(seed)
    net = load_net("screen", SHIPPED / "screen.safetensors").eval()
    hu = torch.from_numpy(random.integers(-1000, 200, (2, 1, 24, 40, 32)))
    ends = [np.sort(random.choice(size // 2 + 1, 2, replace=False)).tolist() for size in hu.shape[2:]]
    cells = tuple(slice(*pair) for pair in ends) if seed else (slice(0, 12), slice(0, 1), slice(15, 16))
    with torch.inference_mode():
        torch.testing.assert_close(net(hu, cells), net(hu)[..., *cells], atol=1e-3, rtol=1e-4)


def test_log_candidates_do_not_depend_on_the_tiles(ball, monkeypatch):
    whole = pipeline.find_candidates(ball, all_of(ball), candidates="log")
    monkeypatch.setattr(log, "_TILE_VOXELS", 32**3)  # the cuts pass through the nodule
    assert pipeline.find_candidates(ball, all_of(ball), candidates="log") == whole != []


def test_log_blobs_are_the_pieces_that_scipy_labels_and_do_not_wrap_around_an_edge():
    mask = np.random.default_rng(0).random((9, 11, 13)) < 0.25
    labels, count = ndimage.label(mask)
    pieces = [np.flatnonzero(labels == label).tolist() for label in range(1, count + 1)]
    found = [blob.tolist() for blob in log._blobs(np.flatnonzero(mask), mask.shape)]
    assert found == [piece for piece in pieces if len(piece) >= 4] != []


def test_a_region_limits_the_search_and_must_touch_the_scan(ball):
    corner = all_of(ball)[:12, :12, :12]
    assert nodulecad.detect(ball, region=corner).nodules == []
    corner.SetOrigin((500, 0, 0))
    with pytest.raises(InputError, match="covers no 2 mm cell"):
        nodulecad.detect(ball, region=corner)
    with pytest.raises(InputError, match="region is empty"):
        nodulecad.detect(ball, region=all_of(ball) * 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 2.5}, "from 0 to 1"),
        ({"threshold": math.nan}, "from 0 to 1"),
        ({"device": "tpu"}, "'tpu'"),
        ({"candidates": "yolo"}, "'yolo'"),
        ({"models": "no-such-folder"}, "holds no model"),
    ],
)
def test_bad_options_are_named(options, message, ball):
    with pytest.raises(InputError, match=message):
        nodulecad.detect(ball, region=all_of(ball), **options)


def test_a_damaged_model_file_is_named(ball, tmp_path):
    (tmp_path / "classifier.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match=r"classifier\.safetensors is not a model"):
        nodulecad.detect(ball, region=all_of(ball), models=tmp_path)


def test_stages_can_be_replaced(ball):
    def finder(volume, progress):
        return [Candidate((31.0, 33.0, 28.0), 8, 0)]

    def classifier(scan, candidates, progress):
        return [replace(candidate, probability=0.75) for candidate in candidates]

    (nodule,) = nodulecad.detect(ball, region=all_of(ball), candidates=finder, classifier=classifier).nodules
    assert nodule.probability == 0.75


def test_progress_rises_to_one_and_raising_from_it_cancels(ball):
    seen = []
    nodulecad.detect(ball, region=all_of(ball), progress=lambda fraction, step: seen.append(fraction))
    assert seen == sorted(seen) and (seen[0], seen[-1]) == (0, 1) and len(seen) > 3
    with pytest.raises(ZeroDivisionError):
        nodulecad.detect(ball, region=all_of(ball), progress=lambda fraction, step: 1 / (fraction < 0.5))


def test_running_out_of_gpu_memory_on_a_later_tile_gives_the_same_nodules_and_says_so(ball, monkeypatch):
    monkeypatch.setattr(unet, "_TILE_VOXELS", 48**3)
    clean, calls = nodulecad.detect(ball, region=all_of(ball)), []

    def fail_second(net, inputs):
        calls.append(1)
        if len(calls) == 2:
            raise torch.OutOfMemoryError("CUDA out of memory")

    with pipeline.warm_up().models.net("screen").register_forward_pre_hook(fail_second):
        reading = nodulecad.detect(ball, region=all_of(ball))
    assert [n.center_lps for n in reading.nodules] == [n.center_lps for n in clean.nodules] != []
    assert "again on the CPU" in reading.warnings[-1]


def test_bfloat16_is_not_emulated(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    monkeypatch.delenv("ONEDNN_MAX_CPU_ISA", raising=False)
    assert fast_bfloat16(torch.device("cpu"))
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    assert not fast_bfloat16(torch.device("cpu"))
    monkeypatch.delenv("ONEDNN_MAX_CPU_ISA")
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True})
    assert not fast_bfloat16(torch.device("cpu"))


@pytest.mark.parametrize(("diameter", "spacing"), [(5, 0.7), (16, 1.0), (45, 1.5)])
def test_a_click_off_centre_gives_the_same_outline(diameter, spacing):
    middle = np.full(3, 32 * spacing)
    scan = load_scan(paint_nodule(air(spacing=spacing), tuple(middle), diameter, 30))
    centred, aside = (nodulecad.characterize(scan, tuple(middle + shift)) for shift in (0, 0.2 * diameter))
    assert (centred.origin, centred.probability) == (Origin.ADDED, None)
    assert centred.diameter_mm == pytest.approx(diameter, abs=0.6 + 0.05 * diameter)
    assert aside.diameter_mm == pytest.approx(centred.diameter_mm, rel=0.04)


def test_a_part_solid_nodule_gets_its_solid_part_measured():
    image = paint_nodule(paint_nodule(air(), (32, 32, 32), 18, -560), (33, 32, 32), 7, 20)
    nodule = nodulecad.characterize(image, (32, 32, 32))
    assert nodule.type == "part-solid"
    assert nodule.diameter_mm == pytest.approx(18, abs=2.5)
    assert nodule.solid_part.diameter_mm == pytest.approx(7, abs=1.5)


def test_a_click_on_nothing_or_outside_is_refused(ball):
    with pytest.raises(NoOutline, match="calipers"):
        nodulecad.characterize(ball, (10, 10, 52))
    with pytest.raises(InputError, match="negate x and y"):
        nodulecad.characterize(ball, (-30, -33, 28))
    with pytest.raises(InputError, match="three numbers"):
        nodulecad.characterize(ball, (30, math.nan, 28))


def test_importing_the_pipeline_leaves_torch_for_later():
    subprocess.run(
        [sys.executable, "-c", "import sys, nodulecad.pipeline; sys.exit('torch' in sys.modules)"], check=True
    )
