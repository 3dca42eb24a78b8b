import os
import shutil

import numpy as np
import pytest

from fvpipe import load_model
from fvpipe.arrays import as_matrix, unit_rows
from fvpipe.model.examples import sketch
from fvpipe.parts import with_state


@pytest.fixture
def model(pets):
    pets.train("--out", pets.folder / "model.h5")
    return pets.folder / "model.h5"


def test_a_sketch_of_a_long_vector_is_small_and_keeps_its_cosines():
    rng = np.random.default_rng(0)
    vectors = unit_rows(as_matrix(rng.normal(size=(8, 3)) @ rng.exponential(size=(3, 65536))))
    short = unit_rows(as_matrix(sketch(vectors)))
    assert sketch(vectors).nbytes == 8 * 2048
    assert np.abs(short @ short.T - vectors @ vectors.T).max() < 0.08


def test_a_training_photograph_is_its_own_nearest_even_after_a_move(pets, model, tmp_path):
    assert str(tmp_path).encode() not in model.read_bytes()
    photograph = pets.images[17].relative_to(pets.folder)
    moved = shutil.move(pets.folder, tmp_path / "moved")
    loaded = load_model(moved / "model.h5")
    training = [loaded.examples.file(row) for row in range(len(loaded.examples))]
    assert moved / photograph in training
    rows, cosines = loaded.examples.nearest(loaded.encoder.transform([moved / photograph]), 3)
    assert training[rows[0, 0]] == moved / photograph and cosines[0, 0] > 0.99 > cosines[0, 1]
    assert loaded.classes[loaded.examples.labels[rows[0, 0]]] == photograph.parent.name


def test_only_a_file_with_the_remembered_content_is_given(model, tmp_path):
    examples = load_model(model).examples
    first = examples.file(0)
    first.write_bytes(first.read_bytes()[::-1])
    os.mkfifo(tmp_path / "pipe")
    assert examples.file(0) is None
    for path in (str(examples.file(1)), "../pipe", "absent.jpg", "a\0b"):
        assert with_state(examples, paths=[path]).file(0) is None
