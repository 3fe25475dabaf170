"""Every method in the catalogue learns a drawn problem, and a saved copy of it gives the same output."""

import numpy as np
import pytest
import torch

from nodulecad.methods.catalogue import catalogue, summary
from nodulecad.methods.saving import load_method, save_method
from nodulecad.methods.tasks.detection import Detector
from nodulecad.nets.runtime import choose_device
from nodulecad.progress import silent
from tiny_cases import Hurried

DEVICE = choose_device("auto")
STEPS = 24
REVIEWED = {27, 31, 33, 35, 37, 40, 41, 42, 46, 48, 49, 52, 54, 55, 58, 64, 66, 68, 69, 71, 74, 77, 78, 82, 85, 89, 92}


def test_every_system_of_the_review_is_listed_and_says_how_it_differs():
    published = [kind for kind in catalogue().values() if kind.reference]
    assert {kind.reference for kind in published} == REVIEWED | {94, 99, 100, 103, 105}
    assert all(summary(kind) and kind.differs for kind in published)
    assert [sum(kind.reference == n for kind in published) for n in (33, 35, 54, 69, 82, 94)] == [2, 3, 3, 2, 3, 3]


@pytest.mark.parametrize("name", catalogue())
def test_it_learns_and_a_saved_copy_agrees(name, tiny, tmp_path):
    kind = catalogue()[name]
    if issubclass(kind, Detector) and "patient" not in kind.task:
        tiny = [[volume for volume in side if volume.whole] for side in tiny]
    torch.manual_seed(0)
    method, trainer = kind().placed(DEVICE).eval(), Hurried(tiny[0], tmp_path, STEPS, DEVICE)
    method.learn(trainer)
    score = method.validate(tiny[1], silent)
    if trainer.gains:  # a boosted learner may gain nothing, on the examples that the others got wrong
        assert np.mean(trainer.gains) < 0.8
    if name == "log-alone":  # it prefers the specks, so a finder's own ranking cannot pass for learning
        assert score.estimate.value < 0.3
    else:
        assert score.estimate.value > (0.3 if score.measure == "CPM" else 0.65)
    copy = load_method(save_method(method, tmp_path, {}), DEVICE)
    fitted = copy.logistic.tolist()
    assert copy.validate(tiny[1], silent) == score
    assert copy.logistic.tolist() == fitted  # it is fitted to the scores, so they too are the same
