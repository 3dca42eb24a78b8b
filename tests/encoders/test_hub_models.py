"""The default models themselves. They are fetched, so these run only with FVPIPE_TEST_HUB=1."""

import os

import numpy as np
import pytest
from sklearn.datasets import load_sample_images

from bench import plain_transformers
from bench.timing import cosines
from fvpipe.encoders.recipes import find_encoder
from fvpipe.encoders.text import sentence_vectors
from fvpipe.pretrained import Pretrained

pytestmark = pytest.mark.skipif(not os.environ.get("FVPIPE_TEST_HUB"), reason="needs the hub")


def test_deep_gives_the_vectors_of_transformers():
    encoder, files = find_encoder("deep").pinned(), load_sample_images().filenames
    assert len(encoder.model.revision) == 40 and encoder.size == 384
    expected = plain_transformers.vectors(*plain_transformers.load(encoder.model.name), files)
    least = 0.99 if encoder.precision == "int8" else 0.9999
    assert cosines(encoder.transform(files), expected).min() > least


def test_a_description_is_nearest_to_its_animal():
    texts = [
        "a zebra", "a whale", "an eagle", "A wild African horse with black and white stripes.",
        "A huge mammal of the ocean that breathes through a blowhole. " * 60,
        "A large bird of prey with a hooked beak.",
    ]  # fmt: skip
    vectors = sentence_vectors(texts, Pretrained("sentence-transformers/all-MiniLM-L6-v2"))
    assert np.argmax(vectors[3:] @ vectors[:3].T, axis=1).tolist() == [0, 1, 2]
