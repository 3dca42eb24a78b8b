from dataclasses import replace

import numpy as np
import pytest

from fvpipe.datasets.dataset import Labelling
from fvpipe.experiments.protocols import PROTOCOLS, Draw

LABELS = np.repeat(np.arange(70), 16)
LABELLING = Labelling(LABELS, np.arange(70) % 7 == 0, np.arange(len(LABELS)) % 2 == 1)


def folds(protocol, **options):
    return PROTOCOLS[protocol].folds(Draw(LABELLING, **options))


@pytest.mark.parametrize("protocol", ["zero-shot", "few-shot", "full", "generalized", "lexicon"])
@pytest.mark.parametrize("seed", [0, 1])
def test_no_test_image_reaches_training_validation_or_the_vocabulary(protocol, seed):
    (fold,) = folds(protocol, seed=seed, shots=2)
    test = set(fold.final.test)
    assert test and not test & {*fold.final.train, *LABELLING.always_training}
    (validation,) = fold.validation
    assert not set(validation.train) & set(validation.test)
    assert {*validation.train, *validation.test} <= set(fold.final.train)


def test_zero_shot_validates_on_a_third_of_the_seen_classes():
    (task,) = folds("zero-shot")[0].validation
    assert len(task.candidates) == 20 and not np.isin(LABELS[task.train], task.candidates).any()


def test_few_shot_draws_new_shots_for_the_same_test_images():
    first, second = (folds("few-shot", seed=seed, shots=3)[0].final for seed in (0, 1))
    assert (np.bincount(LABELS[first.train])[first.candidates] == 3).all()
    assert (first.test == second.test).all() and (first.train != second.train).any()


def test_reserved_test_images_are_never_shots():
    draw = Draw(replace(LABELLING, reserve_held_out=True), shots=8)
    assert not LABELLING.held_out[PROTOCOLS["few-shot"].folds(draw)[0].final.train].any()


def test_a_fraction_keeps_that_share_of_each_class():
    assert set(np.bincount(LABELS[folds("full", fraction=0.25)[0].final.train])) == {2}


def test_a_lexicon_has_fifty_words_with_the_true_one():
    task = folds("lexicon")[0].final
    assert (task.lexicon.sum(axis=1) == 50).all()
    assert task.lexicon[np.arange(len(task.test)), LABELS[task.test]].all()
