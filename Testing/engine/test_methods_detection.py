"""What makes each published detector itself, and the parts that they share."""

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from scipy.special import expit, logit
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier
from torch import nn

from nodulecad.candidates.volume import search_volume
from nodulecad.ct import load_scan
from nodulecad.ct.resample import Block
from nodulecad.methods.catalogue import catalogue
from nodulecad.methods.parts import anchors, layers
from nodulecad.methods.parts.cases import Cases
from nodulecad.methods.parts.finder import Finder
from nodulecad.methods.parts.fitted import Trees
from nodulecad.methods.parts.judge import Judge
from nodulecad.methods.parts.looks import PLANES, scaled
from nodulecad.methods.parts.spots import Spot
from nodulecad.methods.parts.sweep import MaskSweep, Sweep
from nodulecad.methods.systems import (
    ali_reinforcement,
    anirudh_weak,
    dou_hybrid,
    huang_aligned,
    huang_unsharp,
    jianpei,
    patech,
    zhang_nodule,
)
from nodulecad.methods.tasks.detection import Detector
from nodulecad.methods.trainer import Budget, Trainer
from nodulecad.nets.patches import lattice
from nodulecad.phantom import paint_nodule
from nodulecad.training.pack import IGNORED, NODULE

NOWHERE = torch.zeros(1, 3)


def built(name, size="reduced"):
    torch.manual_seed(0)
    return catalogue()[name](size).eval()


def spot_in(voxels, center=None):
    center = np.subtract(voxels.shape, 1) / 2 if center is None else np.array(center, float)
    return Spot(Block(voxels.astype(np.int16), np.zeros(3), np.ones(3)), center, 8, 1.5)


def noise(*shape):
    return np.random.default_rng(0).uniform(-900, 0, shape)


def reach(net, x, output=lambda out: out):
    """Which of the input's elements an output depends on."""
    x = x.clone().requires_grad_()
    return torch.autograd.grad(output(net(x)).sum(), x)[0][0] != 0


def ball_and_rod(origin=(0, 0, 0)):
    voxels = np.full((40, 44, 60), -860, np.int16)
    voxels[:, 20:25, 43:48] = np.where(np.hypot(*np.mgrid[-2:3, -2:3]) < 2.3, 30, -860)
    image = paint_nodule(sitk.GetImageFromArray(voxels), (15, 22, 19), 7, 30)
    image.SetOrigin(origin)
    return search_volume(load_scan(image), None)


def lessons(name, tiny, tmp_path, monkeypatch, false=None):
    """What each judge of a method is given to learn from. Nothing is trained, and the finder's mistakes are set."""
    method, given = built(name), []
    trainer = Trainer([v for v in tiny[0] if v.whole], Budget(1, 2), torch.device("cpu"), tmp_path)
    rounds = [[spot_in(noise(30, 30, 30) + n, (15, 15, 10 + k)) for k in range(12)] for n in range(3)]
    waiting = iter(rounds)
    monkeypatch.setattr(Sweep, "learn", lambda *args, **options: None)
    monkeypatch.setattr(Finder, "settle", lambda *args, **options: next(waiting))
    monkeypatch.setattr(Cases, "false_marks", lambda *args, **options: next(waiting))
    monkeypatch.setattr(Judge, "learn", lambda judge, _, yes, no, **how: given.append((judge, {*map(id, no)}, how)))
    if false:
        monkeypatch.setattr(Judge, "logits", lambda judge, spots, *_: np.array([false(spot) for spot in spots]))
    method.learn(trainer)
    return method, given, [[*map(id, each)] for each in rounds], rounds


@pytest.mark.parametrize("name", [n for n, k in catalogue().items() if issubclass(k, Detector) and k.reference])
def test_the_papers_size_is_larger_and_its_first_net_fits_its_window(name, monkeypatch):
    for draw in "uniform_", "normal_":  # drawing VGG's weights takes seconds
        monkeypatch.setattr(torch.Tensor, draw, lambda tensor, *bounds, **options: tensor)
    paper = built(name, "paper")
    assert paper.parameter_count() > built(name).parameter_count()
    for net in paper.modules():
        if isinstance(net, Sweep):
            window = torch.zeros(2, 1, *net.window, device="meta")
            if not hasattr(net, "roi_head"):  # whose pooling has no kernel for shapes alone
                assert len(net.to("meta")(window, torch.zeros(2, 3, device="meta"))) == 2


class Bright(MaskSweep):
    def segment(self, x):
        return x[:, 0] * 5


@pytest.mark.parametrize("origin", [(0, 0, 0), (-7, 13, 101)])
@pytest.mark.parametrize(
    ("window", "core"), [((40,) * 3, (24,) * 3), ((6, 40, 40), (2, 24, 24)), ((1, 20, 20), (1, 8, 8))]
)
def test_a_sweep_puts_each_answer_where_its_voxel_is(origin, window, core):
    volume = ball_and_rod(origin)
    scores = Bright(window, core).scores(volume)
    start = -scores.origin.astype(int)
    own = scores.voxels[*map(slice, start, start + volume.block.voxels.shape)]
    assert own == pytest.approx(5 * scaled(torch.from_numpy(volume.block.voxels)).numpy(), abs=1e-5)


def test_training_windows_hold_their_nodules_where_the_marks_say(tiny, tmp_path):
    class Checked(Sweep):
        def loss(self, x, place, marks):
            for window, own in zip(x, marks, strict=True):
                for mark in own[(own[:, 4] == NODULE) & (own[:, :3].abs().amax(1) < 8)]:
                    seen.append(window.flatten()[(lattice(20) - mark[:3]).norm(dim=1).argmin()].item())
            return self.weight.sum()

    seen, sweep = [], Checked((20,) * 3, (12,) * 3)
    sweep.weight = nn.Parameter(torch.zeros(1))
    sweep.learn(Trainer(tiny[0], Budget(10, 8), torch.device("cpu"), tmp_path))
    assert len(seen) >= 40
    assert min(seen) > 0.2  # lung is -0.7


def test_a_perfect_answer_costs_no_anchor_loss_and_an_ignored_finding_is_no_negative():
    grid, marks = (
        anchors.anchor_grid((16,) * 3, 4, [6]),
        torch.tensor([[[2.5, 2, 1, 7, NODULE], [-6, -6, -6, 6, IGNORED]]]),
    )
    out = torch.cat(
        [torch.full((64, 1), -20.0), (marks[0, 0, :3] - grid[:, :3]) / 6, torch.full((64, 1), np.log(7 / 6))], 1
    )
    best = (grid[:, :3] - marks[0, 0, :3]).norm(dim=1).argmin()
    out[[best, 0], 0] = 20
    assert anchors.anchor_loss(grid, out[None], marks) < 1e-4
    assert anchors.decode(grid, out)[best, :4].tolist() == pytest.approx([2.5, 2, 1, 7])
    out[12, 0] = 20
    assert anchors.anchor_loss(grid, out[None], marks) > 1


def test_trees_kept_as_tensors_score_as_scikit_learn_does():
    features = np.random.default_rng(0).normal(size=(200, 4))
    labels, trees = features[:, 0] * features[:, 1] > 0, Trees()
    trees.fit_gradient_boosting(features, labels, n_estimators=10)
    theirs = GradientBoostingClassifier(random_state=0, init="zero", n_estimators=10).fit(features, labels)
    assert trees(features) == pytest.approx(theirs.decision_function(features), abs=1e-5)
    trees.fit_adaboost(features, labels, n_estimators=10)
    theirs = AdaBoostClassifier(random_state=0, n_estimators=10).fit(features, labels)
    assert np.corrcoef(trees(features), theirs.decision_function(features))[0, 1] == pytest.approx(1)


def test_27_fuses_an_svm_a_plane_with_the_cad_score_and_leaves_the_net_alone(tiny, tmp_path):
    method = built("pretrained-svm")
    trainer = Trainer([v for v in tiny[0] if v.whole], Budget(1, 2), torch.device("cpu"), tmp_path)
    method.learn(trainer)
    assert not trainer.curves
    assert len({svm.kept().tobytes() for svm in method.by_plane}) == 3
    assert len(method.fusion.kept()) == 3 + 1 + 1


def test_37_only_the_square_that_holds_the_centre_is_taught_to_cover_it():
    grid = built("yolo-grid").first
    boxes = torch.cat([grid.squares, torch.zeros(100, 1)], 1)[None].requires_grad_()
    grid.forward = lambda x, place: boxes
    grid.loss(torch.zeros(1), NOWHERE, torch.tensor([[[0, 5.0, -7, 12, NODULE]]])).backward()
    assert grid.squares[boxes.grad[0, :, 4] < 0, 1:3].tolist() == [[6, -6]]
    assert not any(isinstance(layer, nn.Linear) for layer in grid.modules())


def test_42_and_49_propose_from_a_deconvolution_and_only_42_also_from_a_middle_layer():
    x = torch.randn(1, 1, 6, 40, 40)
    for net, moved in (built("deconvolution-rcnn").first, [True]), (built("two-rpn-boosted").levels[0], [True, False]):
        before = net._propose(x)[1]
        net.deconvolution[0].weight.data.normal_()
        assert [not torch.equal(a, b) for a, b in zip(before, net._propose(x)[1], strict=True)] == moved
        assert before[0].shape[1] == len(net.anchors)


def test_42_each_cnn_learns_from_its_third_and_the_mistakes_before_it(tiny, tmp_path, monkeypatch):
    method, given, (ids, *_), _ = lessons("two-rpn-boosted", tiny, tmp_path, monkeypatch, lambda s: 11.5 - s.center[2])
    assert [negatives for _, negatives, _ in given] == [{*ids[0::3]}, {*ids[1::3], ids[0]}, {*ids[2::3], *ids[:2]}]
    assert [net.level for net in method.levels] == [-1, 0, 1]


def test_46_grows_a_label_from_a_point_and_a_size_and_leaves_out_the_lung():
    voxels = np.full((30, 30, 30), -860)
    voxels[11:20, 11:20, 13:18] = 20
    label = anirudh_weak.weak_label(Spot(spot_in(voxels).source, np.full(3, 15.0), 12))
    assert (voxels[*label.T] == 20).mean() > 0.9
    assert len(label) > 0.6 * (voxels == 20).sum()


@pytest.mark.parametrize("name", ["weak-labels", "pca-aligned"])
def test_46_and_58_filters_prefer_a_ball_to_a_vessel(name):
    marks = built(name).first.find(ball_and_rod())
    assert marks[0, :3] == pytest.approx([19, 22, 15], abs=1)
    assert marks[marks[:, 2] > 35, 4].max(initial=0) < marks[0, 4] / 4


def test_48_answers_differently_in_another_place():
    judge, hu = built("voting-grid").first.judge, torch.randn(1, 1, 10, 20, 20)
    assert judge(hu, NOWHERE) != judge(hu, NOWHERE + 0.8)


@pytest.mark.parametrize("name", ["hard-negative-fcn", "hybrid-loss"])
def test_52_and_64_screens_give_in_one_pass_what_a_sliding_window_would(name):
    screen = built(name).first
    hu, field = torch.tensor(noise(1, 1, *screen.window)).float(), screen.judge.look.shape
    with torch.no_grad():
        dense = screen(scaled(hu), NOWHERE)[0]
        for cell in np.array([(0, 0, 0), (3, 7, 15), (15, 1, 2)]):
            patch = hu[..., *map(slice, 2 * cell, 2 * cell + field)]
            assert dense[*cell].item() == pytest.approx(screen.judge(patch, NOWHERE).item(), abs=1e-5)
    assert dense.shape == (16, 16, 16)
    assert dense.std() > 1e-4


def test_52_and_71_learn_again_from_each_rounds_false_marks(tiny, tmp_path, monkeypatch):
    _, (first, second, third), (one, two, _), _ = lessons("hard-negative-fcn", tiny, tmp_path, monkeypatch)
    assert first[1].isdisjoint(one) and second[1] >= {*one} and third[1] == {*two}
    method, given, (one, *_), _ = lessons("sliding-vgg", tiny, tmp_path, monkeypatch)
    assert [judge for judge, *_ in given] == [method.first.judge] * 3
    assert [negatives >= {*one} for _, negatives, _ in given] == [False, True, True]


def test_58_sees_a_vessel_alike_whichever_way_it_runs():
    voxels = np.full((41, 41, 41), -860)
    voxels[19:22, 19:22, :] = 0
    look = built("pca-aligned").cnn.look
    assert isinstance(look, huang_aligned.Aligned)
    for turned in voxels, voxels.transpose(2, 0, 1), voxels.transpose(0, 2, 1):
        assert look(spot_in(turned))[0, :, 9, 9].min() > -100


def test_64_learns_from_the_hard_half_and_half_the_rest_and_places_only_nodules():
    out = torch.linspace(-4, 4, 16)[:, None].requires_grad_()
    dou_hybrid.filtered_loss(out, torch.zeros(16, 5)).backward()
    assert (out.grad[8:] != 0).all() and (out.grad[:8] != 0).sum() == 4
    out = torch.ones(2, 5, requires_grad=True)
    dou_hybrid.hybrid_loss(out, torch.tensor([[1.0, 1, 2, 3, 8], [0, 1, 2, 3, 8]])).backward()
    assert (out.grad != 0).tolist() == [[True] * 5, [True] + [False] * 4]


def test_68_learns_only_of_the_action_that_it_took():
    torch.manual_seed(0)
    values = torch.tensor([[0.0, 0.5]] * 400, requires_grad=True)
    ali_reinforcement.q_learning(ali_reinforcement.Values()(values), torch.ones(400, 5)).backward()
    taken = values.grad != 0
    assert (taken.sum(1) == 1).all()
    assert 0.08 < taken[:, 0].float().mean() < 0.25  # it explores
    assert (values.grad[:, 0] >= 0).all() and (values.grad[:, 1] <= 0).all()


def test_69_blocks_add_to_some_channels_and_append_others():
    block = next(m for m in built("deeplung").modules() if isinstance(m, layers.DualPath))
    wider, x = layers.DualPath(block.shared + 8, block.shared, 8).eval(), torch.rand(1, block.shared + 8, 4, 4, 4)
    out = wider(x)
    assert out.shape[1] == block.shared + 16
    assert torch.equal(out[:, block.shared : -8], x[:, block.shared :])
    assert not torch.equal(out[:, : block.shared], x[:, : block.shared])


def test_74_blocks_are_dense_and_dilated_and_its_diameter_is_the_nets():
    method, x = built("nodule-dilated"), torch.rand(1, 16, 15, 15, 15)
    block = next(m for m in method.modules() if isinstance(m, zhang_nodule.DenselyDilated))
    assert torch.equal(block(x)[:, :16], x)
    assert reach(block, x, lambda out: out[:, -16:, 7, 7, 7]).any(0)[7, 7].nonzero().ravel().tolist() == [
        *range(1, 15, 2)
    ]
    method.net.net[-1][-1].weight.data[1] = 0
    method.net.net[-1][-1].bias.data[1] = 1.25
    assert method.judge([spot_in(noise(40, 40, 40))])[0].diameter == 12.5


def test_78_segments_only_its_windows_middle_and_judges_with_selu():
    method = built("unet-inception")
    assert method.first.segment(torch.zeros(1, 1, 32, 32, 32)).shape == (1, 22, 22, 22)
    kinds = {type(layer) for layer in method.second.modules()}
    assert {nn.SELU, nn.AlphaDropout, layers.Branches} <= kinds and nn.ReLU not in kinds


def test_82_patech_predicts_at_each_level_discounts_easy_cases_and_tunes_its_detector(tiny, tmp_path, monkeypatch):
    method, (wide, narrow, _), *_ = lessons("patech", tiny, tmp_path, monkeypatch)
    assert wide[0].net is narrow[0].net and wide[0].look.shape > narrow[0].look.shape
    assert all(map(torch.equal, method.tuned.unet.parameters(), method.first.unet.parameters()))
    x = torch.randn(1, 1, 32, 32, 32)
    before = method.first.predict(x, NOWHERE)
    method.first.unet.up[-1].apply(lambda layer: nn.init.normal_(layer.weight) if hasattr(layer, "weight") else None)
    moved = (method.first.predict(x, NOWHERE) != before)[0].any(1)
    assert method.first.anchors[moved, 3].unique().tolist() == [5]
    easy, hard = (patech.focal_loss(torch.tensor([[at]]), torch.ones(1, 5)) for at in (3.0, -3.0))
    assert hard / easy > 10_000


def test_82_jianpei_keeps_what_one_unet_finds_and_intersects_what_both_do():
    first, second = (np.array([list(map(int, row))], bool) for row in ("1110000011", "0111011000"))
    assert "".join(map(str, jianpei.combined(first, second)[0].astype(int))) == "0110011011"
    finder = built("jianpei").first
    assert (finder.planar.window[0], finder.volumetric.window[0]) == (1, 32)


def test_82_fonova_cascade_keeps_the_harder_half_and_its_first_stage_has_four_tenths(tiny, tmp_path, monkeypatch):
    method, given, (ids, *_), (spots, *_) = lessons("fonova", tiny, tmp_path, monkeypatch, lambda s: s.center[2] - 12)
    assert [negatives for _, negatives, _ in given[2:]] == [{*ids}, {*ids[6:]}, {*ids[9:]}]
    assert expit(method.judge(spots[:1])[0].score) == pytest.approx(0.4 * expit(1.5) + 0.6 * expit(-2))


def test_89_sharpens_edges_and_shifts_its_activations_only_in_training():
    step = (torch.arange(6.0) > 2).float().expand(1, 1, 6, 6, 6)
    sharp = huang_unsharp.UnsharpMask()(step)[0, 0, 3, 3]
    assert sharp.tolist() == pytest.approx([0, 0, -1 / 3, 4 / 3, 1, 1])
    relu, x = huang_unsharp.RtRelu(), torch.rand(4, 3, 2, 2, 2)
    assert not torch.equal(relu(x), x) and torch.equal(relu.eval()(x), x)
    assert [cnn.look.shape * cnn.look.mm for cnn in built("unsharp-adaboost").scales] == [16, 32, 48]


@pytest.mark.parametrize(("name", "views"), [("committee", 1), ("mixed", 3), ("late", 9)])
def test_94_each_classifier_sees_its_own_views_and_the_product_rule_joins_them(name, views):
    net, x = built(f"multi-view-{name}").net.net, torch.rand(1, 9, 40, 40)
    assert reach(net, x, lambda out: out[:, 1]).flatten(1).any(1).tolist() == [True] * views + [False] * (9 - views)
    whole, *members = expit(net(x)[0].detach().numpy())
    assert whole == pytest.approx(np.prod(members) / (np.prod(members) + np.prod(np.subtract(1, members))), abs=1e-5)


def test_94_planes_are_a_cubes_nine_planes_of_symmetry():
    corners = lattice(2).numpy()
    normals = [plane[:, 0] for plane in PLANES]
    assert len({tuple(np.outer(n, n).round(3).ravel() + 0) for n in normals}) == 9
    for n in normals:
        assert np.abs(corners - 2 * np.outer(corners @ n, n)) == pytest.approx(np.full((8, 3), 0.5))


def test_99_fuses_three_contexts_three_to_four_to_three():
    method = built("three-contexts")
    for cnn, chance in zip(method.contexts, (0.9, 0.5, 0.2), strict=True):
        cnn.logits = lambda spots, chance=chance: logit([chance])
    assert expit(method.judge([spot_in(noise(9, 9, 9))])[0].score) == pytest.approx(0.53)
    assert [cnn.look.shape[1] for cnn in method.contexts] == [20, 30, 40]


def test_deeplab_pools_at_several_rates_and_over_the_whole_picture():
    aspp, x = built("deeplab").first.aspp, torch.rand(1, 256, 15, 15)
    atrous = [reach(branch, x, lambda out: out[..., 7, 7]).any(0)[7].nonzero().ravel().tolist() for branch in aspp[0]]
    assert atrous == [[7], [6, 7, 8], [5, 7, 9], [4, 7, 10], [*range(15)]]


@pytest.mark.parametrize(("depth", "options"), [(2, {}), (4, {"dilation": 2}), (3, {"kernel": 5})])
def test_a_shallow_maps_gradient_is_right_in_bfloat16(depth, options):
    layer, x, gradients = layers.conv(48, 48, **options)[0], torch.randn(4, 48, depth, 5, 5), []
    for low in False, True:
        with torch.autocast("cpu", torch.bfloat16, enabled=low):
            out = layer(x.contiguous(memory_format=torch.channels_last_3d))
        gradients += torch.autograd.grad(out.float().square().sum(), layer.weight)
    assert (gradients[0] - gradients[1]).norm() < 0.03 * gradients[0].norm()
    assert torch.allclose(layer(x), nn.Conv3d.forward(layer, x), atol=1e-4)
