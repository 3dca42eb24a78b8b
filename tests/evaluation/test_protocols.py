from dataclasses import replace

import numpy as np
import pytest

from fvpipe.datasets.dataset import Labelling
from fvpipe.evaluation.protocols import PROTOCOLS

LABELS = np.repeat(np.arange(70), 16)
LABELLING = Labelling(LABELS, np.arange(70) % 7 == 0, np.arange(len(LABELS)) % 2 == 1)


def split_of(protocol, labelling=LABELLING, **options):
    (split,) = PROTOCOLS[protocol](**options).splits(labelling)
    return split


@pytest.mark.parametrize("protocol", [name for name in PROTOCOLS if name != "pairs"])
@pytest.mark.parametrize("seed", [0, 1])
def test_no_test_image_reaches_training_validation_or_the_vocabulary(protocol, seed):
    split = split_of(protocol, seed=seed)
    assert len(split.test) and not set(split.test) & {*split.train, *LABELLING.always_training}
    (validation,) = split.validation
    assert not set(validation.train) & set(validation.test)
    assert {*validation.train, *validation.test} <= set(range(len(split.train)))


def test_zero_shot_validates_on_a_third_of_the_seen_classes():
    split = split_of("zero-shot")
    (validation,) = split.validation
    assert len(validation.candidates) == 20
    assert not np.isin(LABELS[split.train][validation.train], validation.candidates).any()


def test_few_shot_draws_new_shots_for_the_same_test_images():
    first, second = (split_of("few-shot", seed=seed, shots=3) for seed in (0, 1))
    assert (np.bincount(LABELS[first.train])[first.candidates] == 3).all()
    assert (first.test == second.test).all() and (first.train != second.train).any()


def test_reserved_test_images_are_never_shots():
    split = split_of("few-shot", replace(LABELLING, reserve_held_out=True), shots=8)
    assert not LABELLING.held_out[split.train].any()


def test_a_fraction_keeps_that_share_of_each_class():
    assert set(np.bincount(LABELS[split_of("full", fraction=0.25).train])) == {2}


def test_a_lexicon_has_fifty_words_with_the_true_one():
    split = split_of("lexicon")
    assert (split.lexicon.sum(axis=1) == 50).all()
    assert split.lexicon[np.arange(len(split.test)), LABELS[split.test]].all()
