"""What defines each rater, outliner and whole-patient method, and their places in the pipeline."""

import math
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from scipy.special import expit
from torch import nn

import nodulecad
import tiny_cases
from nodulecad.cli import app
from nodulecad.ct import load_scan
from nodulecad.datasets.case import Case
from nodulecad.errors import InputError
from nodulecad.methods.catalogue import catalogue
from nodulecad.methods.parts.bags import Bag, noisy_or
from nodulecad.methods.parts.descriptors import fourier, texture
from nodulecad.methods.parts.layers import DualPath
from nodulecad.methods.parts.outlined import CutOut, Outlined, Resized
from nodulecad.methods.parts.spots import Spot
from nodulecad.methods.parts.unsupervised import Autoencoder, Rbm
from nodulecad.methods.saving import save_method
from nodulecad.methods.systems.nasrullah_mixnet import MixedLink
from nodulecad.methods.systems.shen_multicrop import MultiCrop, RandomRelu, joint_loss
from nodulecad.methods.systems.xie_fuse import BoostedNets
from nodulecad.methods.tasks import patient
from nodulecad.methods.tasks.rating import rated
from nodulecad.methods.trainer import Budget, Trainer
from nodulecad.phantom import paint_nodule, synthetic_chest
from nodulecad.progress import silent
from nodulecad.training.pack import add_case, read_pack

CPU = torch.device("cpu")
TASKS = "benign or malignant", "outline", "whole-patient risk"


def built(name, size="reduced"):
    torch.manual_seed(0)
    return catalogue()[name](size).eval()


def layers(net, kind):
    return [module for module in net.modules() if isinstance(module, kind)]


def trainer_of(volumes, folder, steps=2, batch=4):
    return Trainer(volumes, Budget(steps, batch), CPU, folder)


def fitted_nets(method, volumes, folder):
    """What the method trains, in order."""
    trainer, nets = trainer_of(volumes, folder), []
    trainer.fit = lambda net, *rest, **options: nets.append(net)
    method.learn(trainer)
    return nets


@pytest.fixture(scope="module")
def small_and_large(tiny):
    nodules = sorted(rated(tiny[1]), key=lambda nodule: nodule.diameter)
    return nodules[0], nodules[-1]


@pytest.fixture(scope="module")
def two_balls():
    """A scan with a ball of 6 mm at x = 16, and one of 16 mm at x = 48."""
    image = tiny_cases.lung(np.random.default_rng(0), (68, 36, 36))
    return paint_nodule(paint_nodule(image, (16, 18, 18), 6, 30), (48, 18, 18), 16, 30)


def everywhere(image):
    return sitk.Equal(image, image)


def test_nodules_whose_mean_rating_is_3_are_left_out_and_one_kind_alone_is_refused(tmp_path):
    for n, votes in enumerate([(2, 4), (3, 3, 4), (2, 3), (1, 1)]):
        image, (finding,) = tiny_cases.crop(np.random.default_rng(n), 8)
        sitk.WriteImage(image, path := tmp_path / f"{n}.nrrd")
        findings = (replace(finding, ratings={"malignancy": votes}),)
        add_case(tmp_path, Case(name=str(n), patient_id="aabc"[n], path=path, findings=findings, whole=False))
    volumes = read_pack(tmp_path, [])
    assert [nodule.malignant for nodule in rated(volumes)] == [True, False, False]
    bags = built("largest-nodule").bags(volumes)
    assert [(len(bag.spots), bag.cancer) for bag in bags] == [(2, True), (1, False), (1, False)]
    with pytest.raises(InputError, match="0 are rated malignant and 2 benign"):
        rated(volumes[2:])


def test_a_resized_look_fits_each_side_and_a_cut_out_shows_only_the_nodule(small_and_large):
    _, large = small_and_large
    stretched = Resized(32)(replace(large, extent=large.extent * [1, 1, 2]))[0] > -415
    assert stretched.any(1).sum() == pytest.approx(32 * large.diameter / (large.diameter + 6), abs=2)
    assert stretched.any(0).sum() == pytest.approx(32 * large.diameter / (2 * large.diameter + 6), abs=2)
    cut_out = CutOut(52, 36)(large)[0]
    assert (cut_out[:8] == -1000).all()
    assert cut_out[26, 26] > -50
    assert (CutOut(52, 10)(large)[0, :8, :2] == -1000).all()  # shrunk to fit, or it would fill the square


def test_an_outline_on_a_turned_grid_comes_upright(two_balls):
    turned = sitk.Image(two_balls)
    turned.SetDirection(sitk.Euler3DTransform((0, 0, 0), 0.3, 0, 2).GetMatrix())
    scan = load_scan(turned)
    size = nodulecad.characterize(scan, turned.TransformIndexToPhysicalPoint((48, 18, 18))).measurements
    nodule = Outlined.measured(scan, size)
    assert nodule.mask(np.eye(3), 24).sum() == pytest.approx(size.volume_mm3, rel=0.03)
    assert nodule.extent == pytest.approx([16] * 3, abs=2.5)


def test_contrastive_divergence_makes_the_data_likelier_than_noise():
    torch.manual_seed(0)
    rbm, data = Rbm(16, 4), torch.tensor([[1.0] * 8 + [-1] * 8, [-1.0] * 8 + [1] * 8]).repeat(8, 1)
    optimiser = torch.optim.SGD(rbm.parameters(), 2)
    for _ in range(60):
        optimiser.zero_grad()
        with torch.autocast("cpu", torch.bfloat16):
            loss = rbm.loss(data)
        loss.backward()
        optimiser.step()
    assert rbm.free_energy(data).max() < rbm.free_energy(torch.randn(50, 16).sign()).mean() - 10
    assert rbm.loss(data) < 0.2


@pytest.mark.parametrize(
    ("name", "kind", "depth"), [("resized-dbn", Rbm, 3), ("cut-out-dbn", Rbm, 4), ("cut-out-sdae", Autoencoder, 3)]
)
def test_a_stack_learns_layer_by_layer_and_then_as_a_whole(name, kind, depth, tiny, tmp_path):
    method = built(name)
    assert len(stack := layers(method, kind)) == depth
    assert fitted_nets(method, tiny[0], tmp_path) == [*stack, method.judge]


@pytest.mark.parametrize(("name", "corruption"), [("autoencoder-tree", 0.25), ("cut-out-sdae", 0.5)])
def test_a_denoising_autoencoder_learns_from_corrupted_input(name, corruption):
    layer, seen = layers(built(name), Autoencoder)[0], []
    layer.encoder.register_forward_pre_hook(lambda _, inputs: seen.append((inputs[0] == 0).float().mean()))
    layer.loss(x := torch.ones(8, len(layer.mean)))
    layer(x)
    assert seen == pytest.approx([corruption, 0], abs=0.03)


def test_the_autoencoder_meets_no_label_and_one_tree_reads_its_200_features(tiny, small_and_large, tmp_path):
    method = built("autoencoder-tree")
    assert fitted_nets(method, tiny[0], tmp_path) == layers(method, Autoencoder)
    assert method.features.outputs(small_and_large).shape == (2, 200)
    assert method.tree.kept()[:, -1].sum() == 1


def test_the_small_cnns_have_their_papers_maps():
    hua, sun = built("resized-cnn"), built("cut-out-cnn")
    assert [[each.out_channels for each in layers(net, nn.Conv2d)] for net in (hua, sun)] == [[4, 6], [12, 8, 6]]
    assert (len(layers(hua, nn.Sigmoid)), layers(hua, nn.ReLU)) == (2, [])


def test_texture_tells_the_direction_of_stripes_within_the_nodule_alone():
    hu, inside = np.tile([-800.0, 100], (8, 4)), np.ones((8, 8), bool)
    energy, contrast, entropy, _ = texture(hu, inside).reshape(4, 4)
    assert contrast.tolist() == [81, 81, 0, 81]
    assert (energy[0], entropy[0]) == pytest.approx((0.5, math.log(2)))
    assert texture(hu, inside & (hu > 0)).reshape(4, 4)[1].tolist() == [0] * 4


def test_fourier_descriptors_count_lobes_however_the_nodule_is_turned():
    z = np.add.outer(np.arange(-32, 32), 1j * np.arange(-32, 32))
    ball, lobed, turned = (
        fourier((abs(z) < 20 + depth * np.cos(5 * np.angle(z) + by)).astype(float), 1)
        for depth, by in ((0, 0), (3, 0), (3, 1))
    )
    assert np.expm1(ball.max()) / 20 == pytest.approx(20, rel=0.02)
    assert {*(np.argsort(ball - lobed)[:2] // 2 + 1)} == {4, 6}  # five lobes ride on the first harmonic
    assert np.expm1(turned) / 20 == pytest.approx(np.expm1(lobed) / 20, abs=0.3)


def test_boosting_turns_each_net_to_the_mistakes_of_those_before(tmp_path, tiny):
    torch.manual_seed(0)
    features = np.linspace(-1, 1, 200)[:, None].repeat(3, 1)
    truth = np.abs(features[:, 0]) < 0.5  # one hidden unit gets at most three quarters right
    ensemble = BoostedNets(3)
    ensemble.learn(trainer_of(tiny[0], tmp_path, steps=500, batch=8), features, truth)
    assert np.mean((ensemble(features) > 0) == truth) > 0.9


def test_fuse_tsd_weighs_texture_shape_and_depth_by_their_accuracies(small_and_large):
    method = built("fuse-tsd")
    assert [each.shape[1] for each in method.features(small_and_large)] == [16, 52, 64]
    for ensemble, logit in zip(method.ensembles, (30, -30, -30), strict=True):
        ensemble.forward = lambda features, logit=logit: np.full(len(features), logit)
    method.accuracies.copy_(torch.tensor([0.9, 0.6, 0.5]))
    assert expit(method.rate(small_and_large)) == pytest.approx([0.45, 0.45])


def test_five_slices_vote_or_are_channels_or_a_volume(small_and_large):
    votes, channels, volume = map(built, ("slice-votes", "slice-channels", "slice-volume"))
    assert len({each.center[0] for each in votes.instances(small_and_large[0])}) == 5
    most, one = votes.vote(np.array([[0.1, 0.1, 0.1, -9, -9], [9, 9, -0.1, -0.1, -0.1]]))
    assert most > 0 > one
    assert [layers(net, nn.Conv2d)[0].in_channels for net in (votes, channels)] == [1, 5]
    assert [each.kernel_size for each in layers(volume, nn.Conv3d)] == [(2, 5, 5)] * 2 + [(2, 4, 4)] * 2


def test_multi_crop_pooling_keeps_the_middle_at_three_scales():
    x = torch.zeros(1, 1, 8, 8, 8)
    x[0, 0, 0, 0, 0], x[0, 0, 2, 2, 2], x[0, 0, 3, 3, 3] = 3, 2, 1
    assert MultiCrop()(x)[0, :, 0, 0, 0].tolist() == [3, 2, 1]
    assert len(layers(built("multi-crop"), MultiCrop)) == 1
    slopes = -RandomRelu()(-torch.ones(50, 4))
    assert 1 / 8 - 1e-6 < slopes.min() < 0.15 < 0.3 < slopes.max() < 1 / 3 + 1e-6


def test_multi_crop_learns_diameter_and_the_attributes_that_are_known():
    out = torch.zeros(1, 4, requires_grad=True)
    joint_loss(out, torch.tensor([[0, 0, 0, 0, 16, 1, torch.nan]])).backward()
    assert out.grad.sign().tolist() == [[1, -1, -1, 0]]


def test_a_mixed_link_adds_to_the_newest_channels_and_a_dual_path_to_the_first():
    x = torch.rand(1, 32, 4, 4, 4) + 5
    for name, block, changed in (
        ("mixnet", MixedLink(32, 8), range(24, 32)),
        ("dual-path", DualPath(32, 16, 8), range(16)),
    ):
        out = block.eval()(x)
        assert out.shape[1] == 40
        assert [n for n in range(32) if not torch.equal(out[:, n], x[:, n])] == [*changed]
        assert len(layers(built(f"{name}-boosting"), type(block))) == 4


def test_deeplung_boosts_on_features_size_and_voxels(tiny, small_and_large, tmp_path):
    method = built("dual-path-boosting")
    rows = method.features(small_and_large)
    assert rows[:, 64].tolist() == [nodule.diameter for nodule in small_and_large]
    assert rows.shape[1] == 64 + 1 + 16**3
    fitted_nets(method, tiny[0], tmp_path)
    assert method.trees.kept()[:, -1].sum() == 150


def test_sparse_filters_of_three_scales_learn_to_fire_seldom(tiny, tmp_path):
    method = built("sparse-autoencoder-svm")
    assert [len(layer.mean) for layer in layers(method, Autoencoder)[::2]] == [5**2, 10**2, 13**2]
    assert fitted_nets(method, tiny[0], tmp_path) == layers(method, Autoencoder)
    assert len(method.svm.kept()) == 3 * 16 * 9 + 1
    layer = layers(method, Autoencoder)[0]
    layer.decoder.weight.data.zero_()  # so that only the penalty reaches the encoder
    layer.loss(layer.mean[None]).backward()
    assert layer.encoder[0][0].bias.grad.min() > 0  # they fire half the time, and are pushed down


def test_efficientnet_starts_from_imagenet(tiny, tmp_path):
    method, fetched = built("efficientnet"), []
    method.backbone.fetch = lambda: fetched.append(method.backbone.name)
    assert fitted_nets(method, tiny[0], tmp_path) == [method.judge]
    assert fetched == ["efficientnet_b0.ra_in1k"]
    assert sum(each.groups > 1 for each in layers(method, nn.Conv2d)) == 16


def test_the_voxel_wise_net_labels_every_voxel_of_a_normalised_sample():
    method, hu = built("voxel-wise"), torch.rand(1, 1, 8, 32, 32) * 500 - 900
    assert method(hu).shape == hu.shape
    assert torch.allclose(method(hu), method(2 * hu + 1000), atol=1e-4)
    assert [each.kernel_size[0] for each in layers(method, nn.Conv3d)] == [3, 3, 3, 3, 1, 1]


def test_the_seeds_are_spheres_and_the_ten_largest_give_their_highest_risk(tiny, small_and_large):
    method, scan = built("multi-instance"), next(volume for volume in tiny[1] if volume.whole)
    best = method.first.find(scan.searched())[:3]
    assert np.linalg.norm(best[:, None, :3] - scan.marks[:, :3], axis=2).min(0).max() < 1.5
    spots = [replace(small_and_large[n % 2], diameter=n, score=1, facts=(n / 3, 1, 0)) for n in range(12)]
    assert [spot.diameter for spot in method.second.choose(spots, None)] == [*range(11, 1, -1)]
    *alone, together = method.risks([Bag(spots[2:3]), Bag(spots[4:5]), Bag([spots[2], spots[4]])])
    assert alone[0] != alone[1]  # the same picture, with other metadata
    assert together == pytest.approx(max(alone), abs=0.005)


def test_a_leaky_noisy_or_joins_the_top_five(small_and_large):
    assert noisy_or(torch.tensor([[0.5, 0.2]]).logit()).sigmoid().item() == pytest.approx(0.6)
    method, (small, large) = built("noisy-or"), small_and_large
    bags = Bag([]), Bag([small]), Bag([small] * 5), Bag([small] * 5 + [large])
    leak, one, five, six = 1 - expit(method.risks(bags))
    assert leak == pytest.approx(expit(3))
    assert five == six == pytest.approx(leak * (one / leak) ** 5, rel=0.03)
    spots = [replace(small, score=score) for score in [9] * 4 + [0, 0, -30]]
    draws = [
        method.second.choose([replace(s, diameter=n) for n, s in enumerate(spots)], np.random.default_rng(seed))
        for seed in range(20)
    ]
    assert {spot.diameter for draw in draws for spot in draw} == {*range(6)}


def test_n_net_is_told_its_place_and_the_classifier_starts_from_it(tiny, tmp_path):
    method, x = built("noisy-or"), torch.rand(1, 1, 40, 40, 40)
    assert not torch.allclose(method.first(x, torch.zeros(1, 3)), method.first(x, torch.ones(1, 3)))
    method.learn_to_detect = lambda trainer: (
        method.first.net.combine.apply(lambda m: getattr(m, "reset_parameters", list)()) and []
    )
    assert fitted_nets(method, tiny[0], tmp_path) == [method.second]
    assert all(map(torch.equal, method.first.net.parameters(), method.second.net.parameters()))


def test_a_regions_risk_depends_on_the_full_volume_and_on_the_prior(small_and_large):
    method, (small, large) = built("full-volume"), small_and_large
    bag = Bag([large], scan=lambda: large.block)
    others = replace(bag, scan=lambda: small.block), *(replace(bag, earlier=lambda _, s=s: s) for s in (small, large))
    with torch.no_grad():
        assert len({*method.second([bag, *others], None).tolist()}) == 4
    easy, hard = (method.whole.loss(torch.tensor([logit]), torch.ones(1)) for logit in (3.0, -3.0))
    assert easy / hard < 1e-4  # cross-entropy's would be 0.016


@pytest.mark.parametrize("name", [name for name, kind in catalogue().items() if kind.task in TASKS and kind.reference])
def test_the_papers_size_builds(name):
    assert built(name, "paper").parameter_count() >= built(name).parameter_count() > 0


def test_a_rater_changes_the_suspicion_and_nothing_else(two_balls, tmp_path):
    method = built("size-alone")
    method.logistic.copy_(torch.tensor([3, -7.0]))
    save_method(method, tmp_path, {})
    usual, ours = (nodulecad.characterize(two_balls, (48, 18, 18), models=models) for models in (None, tmp_path))
    assert ours.measurements == usual.measurements
    assert ours.ratings == replace(usual.ratings, suspicion=pytest.approx(expit(3 * math.log(usual.diameter_mm) - 7)))


def test_measurements_and_the_rater_follow_an_outliners_outline(two_balls, tmp_path, monkeypatch):
    outliner = built("threshold-alone")
    whole = type(outliner).segment
    monkeypatch.setattr(type(outliner), "segment", lambda self, spot: whole(self, replace(spot, diameter=7.5)))
    for method in outliner, built("size-alone"):
        save_method(method, tmp_path, {})
    reading = nodulecad.detect(two_balls, region=everywhere(two_balls), models=tmp_path)
    nodule = max(reading.nodules, key=lambda nodule: nodule.center_lps[0])
    assert "outliner threshold-alone, rater size-alone" in reading.model
    assert nodule.center_lps == pytest.approx((48, 18, 18), abs=1)
    assert 5 < nodule.diameter_mm < 10.5  # of the ball's 16
    assert nodule.measurements.long_axis_mm < 12
    assert nodule.suspicion == pytest.approx(expit(math.log(nodule.diameter_mm)))


def test_the_command_says_stand_in_and_detect_gives_no_risk(tiny, two_balls, tmp_path, capsys):
    method = built("multi-instance")
    method.learn(trainer_of(tiny[0], tmp_path / "checkpoints", steps=10))
    assert method.validate(tiny[1], silent).measure == "stand-in AUC"
    assert method.risk_logistic.tolist() != method.logistic.tolist()
    save_method(method, tmp_path / "models", {})
    for name, image in ("scan", two_balls), ("region", everywhere(two_balls)):
        sitk.WriteImage(image, tmp_path / f"{name}.nrrd")

    def risk(*more):
        arguments = "risk", tmp_path / "scan.nrrd", "--region", tmp_path / "region.nrrd", "--models", *more
        app([*map(str, arguments)], result_action="return_value")

    risk(tmp_path / "models")
    expected = method.risk(two_balls, region=everywhere(two_balls)).probability
    assert f"Stand-in risk {expected:.2f}, by multi-instance" in capsys.readouterr().out
    reading = nodulecad.detect(two_balls, 0, everywhere(two_balls), models=tmp_path / "models")
    assert any(math.dist(nodule.center_lps, (48, 18, 18)) < 2 for nodule in reading.nodules)
    with pytest.raises(InputError, match="reads only one scan"):
        risk(tmp_path / "models", "--prior", tmp_path / "scan.nrrd")
    save_method(built("size-alone"), tmp_path / "rater", {})
    with pytest.raises(InputError, match="holds no method of whole-patient risk"):
        risk(tmp_path / "rater")


def test_outcomes_come_from_the_pack_with_each_scans_latest_prior(tiny, tmp_path, monkeypatch):
    first, second = (volume for volume in tiny[0] if volume.whole)
    dated = [replace(each, patient_id="a", date=f"{year}-01-01") for each, year in ((first, 2020), (second, 2021))]
    volumes = [*dated, replace(first, patient_id="a", date="2022-01-01", cancer=True), replace(second, cancer=False)]
    unmoved = patient.Alignment.of(np.eye(4)[:3], np.zeros(3), 1, np.zeros((3, 1, 1, 1)))
    monkeypatch.setattr(patient, "_aligned", lambda prior, current: unmoved)  # these hold no lungs to align
    method = built("full-volume")
    method.learn(trainer_of(volumes, tmp_path))
    cancer, healthy = method.bags(volumes)
    assert (cancer.cancer, healthy.cancer, healthy.earlier) == (True, False, None)
    assert cancer.earlier(cancer.spots[0]).source is dated[1]
    assert cancer.spots[0].center == pytest.approx(method.first.find(first.searched())[0, :3])
    score = method.validate(volumes, silent)
    assert (score.measure, score.sample) == ("patient AUC", "2 patients")
    assert "1 scans with a prior" in score.remark
    with pytest.raises(InputError, match="Of 0 held-out cases with a known outcome"):
        method.validate(tiny[1], silent)


def test_risk_finds_the_same_nodule_in_a_prior_scan_that_lay_elsewhere():
    chest, (nodule, *_) = synthetic_chest(spacing=(2, 2, 2))
    prior = sitk.Image(chest)
    prior.SetOrigin(np.add(chest.GetOrigin(), moved := (15, -25, 300)).tolist())
    method, bags = built("full-volume"), []
    with pytest.raises(InputError, match="learnt from no patient with two dated scans"):
        method.risk(chest, prior)
    method.stand_in.fill_(0)
    method.met_priors.fill_(1)
    method.detections = lambda volume: [Spot(volume.block, volume.block.index(nodule.center_lps))]
    method.second.register_forward_pre_hook(lambda _, inputs: bags.extend(inputs[0]))
    assert not method.risk(chest, prior).stand_in
    there = bags[0].earlier(bags[0].spots[0]).candidate().center_lps
    assert there == pytest.approx(np.add(nodule.center_lps, moved), abs=1)
