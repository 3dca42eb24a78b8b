import json

import numpy as np
import pytest

from fvpipe.arrays import as_matrix, unit_rows
from fvpipe.methods import together
from fvpipe.methods.eszsl import Eszsl
from fvpipe.methods.prototypes import Prototypes
from fvpipe.methods.together import Together

UNSEEN = np.arange(40, 60)


def accuracies(method, sizes, seed=0, **options):
    """Of unseen synthetic classes, one image at a time and then together."""
    rng = np.random.default_rng(seed)
    phi = as_matrix(rng.normal(size=(60, 8)))
    means = phi @ rng.normal(size=(8, 64)) / 5 + rng.normal(size=(60, 64)) * 0.7
    y, truth = np.repeat(np.arange(40), 10), np.repeat(UNSEEN, sizes)
    x, test = (
        unit_rows(as_matrix(means[each] + rng.normal(size=(len(each), 64)))) for each in (y, truth)
    )
    wrapper = Together(method=method, **options).fit(x, y, phi)
    alone, joint = (each.decision_function(test, UNSEEN) for each in (method, wrapper))
    np.testing.assert_allclose(joint.max(axis=1), alone.max(axis=1), atol=1e-5)
    return [np.mean(UNSEEN[scores.argmax(axis=1)] == truth) for scores in (alone, joint)]


@pytest.mark.parametrize("method", [Prototypes, Eszsl])
def test_unlabelled_images_help_and_equal_sizes_help_more(method):
    alone, any_sizes = accuracies(method(), 30)
    assert alone + 0.05 < any_sizes < accuracies(method(), 30, equal_sizes=True)[1]


@pytest.mark.parametrize(
    "sizes", [60 // np.arange(1, 21), [40] * 3 + [0] * 17, [1] * 20], ids=["zipf", "few", "single"]
)
def test_skewed_and_absent_classes_lose_nothing(sizes):
    alone, joint = np.mean([accuracies(Prototypes(), sizes, seed) for seed in range(8)], axis=0)
    assert joint > alone - 0.01


def test_declaring_equal_sizes_wrongly_is_harmful():
    alone, joint = accuracies(Prototypes(), [40] * 3 + [0] * 17, equal_sizes=True)
    assert joint < alone


def test_one_image_keeps_its_class():
    assert len(set(accuracies(Prototypes(), [1] + [0] * 19))) == 1


def test_many_images_are_split_into_groups_that_still_gain(monkeypatch):
    monkeypatch.setattr(together, "MOST_TOGETHER", 250)
    alone, joint = accuracies(Prototypes(), 30, equal_sizes=True)
    assert joint > alone + 0.05


def test_the_protocol_chooses_as_zero_shot_does_and_says_what_was_declared(given):
    method, protocol = ("--method", "prototypes"), ("--protocol", "transductive")
    alone, joint = given.train(*method), given.train(*method, *protocol)
    assert joint["chosen"] == alone["chosen"]
    assert joint["class_to_image_map"] != alone["class_to_image_map"]
    assert joint["equal_sizes"] is False
    assert "equally large" in given.run("train", *method, *protocol, "--equal-sizes").stdout
    assert "belongs to --protocol transductive" in given.error("train", "--equal-sizes")


def test_predict_together_changes_the_ranking_of_a_folder_but_not_its_best_scores(pets, cli):
    pets.train("--method", "prototypes", "--out", model := pets.folder / "m.h5")

    def scores(*options):
        lines = cli("predict", model, *pets.images[:30], "--json", *options).stdout.splitlines()
        return np.array([json.loads(line)["scores"] for line in lines])

    alone, joint = scores(), scores("--together")
    np.testing.assert_allclose(joint[:, 0], alone[:, 0], atol=1e-5)
    assert joint[:, 1].mean() < alone[:, 1].mean()
