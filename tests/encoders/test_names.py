"""The `names` embedding, which needs a network's two towers."""

import numpy as np
import pytest
from scipy.special import softmax

from fvpipe import load_model
from fvpipe.embeddings.base import Descriptions
from fvpipe.embeddings.names import NameVectors
from fvpipe.encoders.joined import Joined
from fvpipe.encoders.network import Network
from fvpipe.encoders.text import name_vectors
from fvpipe.errors import MissingInput
from fvpipe.methods.prototypes import Prototypes
from fvpipe.pretrained import Pretrained

NAMES = ("red fox", "wolf", "fox")


def test_names_alone_rank_classes_as_the_network_does(tiny, pictures):
    image_only, both = (Network(Pretrained(str(tiny(kind)))) for kind in ("dinov2", "clip"))
    encoder = Joined((image_only, both))
    phi = NameVectors.of(encoder).fit(Descriptions(NAMES)).values_
    method = Prototypes(names_start=0).fit(np.zeros((0, encoder.size)), np.zeros(0, int), phi)
    scores = method.decision_function(encoder.transform(pictures))
    cosines = both.transform(pictures) @ name_vectors(NAMES, both.model).T
    expected = method.name_weight * np.sqrt(0.5) * np.diff(cosines)
    np.testing.assert_allclose(np.diff(scores), expected, atol=1e-4)
    with pytest.raises(MissingInput, match="reads both images and text"):
        NameVectors.of(image_only)


def test_names_join_attributes_and_reach_a_saved_model_as_they_are(tiny, pets):
    folder, out = tiny("clip"), pets.folder / "m.h5"
    options = ("--method", "prototypes", "--features", f"deep:{folder}", "--out", out)
    record = pets.train(*options, "--embedding", "attributes+names", "--set", "name_weight=3")
    assert "name_weight 3" in record["chosen"]
    model = load_model(out, pretrained=[folder])
    new = Descriptions(NAMES, model.descriptions.attributes[:3], model.descriptions.attribute_names)
    method = model.with_descriptions(new).method
    while not isinstance(method, Prototypes):
        method = method.method
    expected = name_vectors(NAMES, Pretrained(str(folder)))
    np.testing.assert_allclose(method.name_vectors()[-3:], expected, atol=1e-5)


def test_a_model_of_names_alone_grows_by_a_name_and_never_declines(tiny, pets, cli, pictures):
    folder, out, listed = tiny("clip"), pets.folder / "m.h5", pets.folder / "names.txt"
    listed.write_text("red fox\n\nwolf\n")
    words = ("train", "--names", listed, "--features", f"deep:{folder}", "--out")
    assert "which this run reads" in cli(*words, listed, "--force", fails=True).stderr
    assert "needs a FOLDER" in cli(*words, out, "--method", "ale", fails=True).stderr
    cli(*words, out)
    model = load_model(out, pretrained=[folder]).with_names(["Wolf", "fox"])
    cosines = (
        model.usable_encoder().transform(pictures) @ name_vectors(NAMES, Pretrained(str(folder))).T
    )
    assert model.classes == NAMES and all(each.answer for each in model.predict(pictures))
    np.testing.assert_allclose(model.predict_proba(pictures), softmax(100 * cosines, 1), atol=1e-3)


def test_names_beside_a_folder_add_classes_without_photographs(tiny, pets, cli):
    folder, out = tiny("clip"), pets.folder / "m.h5"
    options = ("--features", f"deep:{folder}", "--work", pets.work, "--out", out)
    cli("train", pets.folder / "images", "--names", "wolf,C00003", *options)
    model = load_model(out, pretrained=[folder]).with_names(["fox"])
    assert model.classes[15:] == ("wolf", "fox") and model.seen_.sum() == 15
