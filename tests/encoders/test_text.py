import json
import shutil

import numpy as np
import pytest

from fvpipe.arrays import unit_rows
from fvpipe.encoders.text import has_text_tower, mean_token_vectors, name_vectors, sentence_vectors
from fvpipe.errors import FvpipeError
from fvpipe.pretrained import Pretrained

transformers = pytest.importorskip("transformers")
torch = pytest.importorskip("torch")
pytest.importorskip("sentence_transformers")


def states(folder, text):
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")
    network = transformers.AutoModel.from_pretrained(folder)
    return network(**tokens).last_hidden_state[0].detach().numpy()


@pytest.fixture
def reader(tiny, tmp_path):
    """A sentence model that reads its first token, after a prompt."""
    folder = shutil.copytree(tiny("bert"), tmp_path / "reader")
    modules = [
        {"name": str(index), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for index, (path, kind) in enumerate([("", "Transformer"), ("pool", "Pooling")])
    ]
    (folder / "pool").mkdir()
    for name, content in {
        "modules.json": modules,
        "pool/config.json": {"word_embedding_dimension": 32, "pooling_mode": "cls"},
        "config_sentence_transformers.json": {
            "prompts": {"p": "photo of "}, "default_prompt_name": "p"
        },
    }.items():  # fmt: skip
        (folder / name).write_text(json.dumps(content))
    return folder


def test_a_sentence_model_keeps_its_own_pooling_and_prompt(reader):
    found = sentence_vectors(["red fox"], Pretrained(str(reader)))
    np.testing.assert_allclose(found, unit_rows(states(reader, "photo of red fox")[:1]), atol=1e-6)


def test_every_word_of_a_long_description_counts(tiny):
    texts = ["red " * n + "wolf " + "red " * (39 - n) for n in range(40)]
    plain, *others = sentence_vectors(["red " * 40, *texts], Pretrained(str(tiny("bert"))))
    assert np.abs(others - plain).max(axis=1).min() > 1e-3


def test_format_1_text_is_the_mean_token(reader):
    found = mean_token_vectors(["red fox"], Pretrained(str(reader)))[0]
    np.testing.assert_allclose(found, unit_rows(states(reader, "red fox").mean(0)), atol=1e-6)


def test_a_sentence_model_never_uses_a_missing_weight_or_a_pickle(reader):
    config = json.loads((reader / "config.json").read_text())
    (reader / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))
    with pytest.raises(FvpipeError, match="its file lacks"):
        sentence_vectors(["fox"], Pretrained(str(reader)))
    (reader / "pool/pytorch_model.bin").touch()
    with pytest.raises(FvpipeError, match="is a pickle"):
        sentence_vectors(["fox"], Pretrained(str(reader)))


@pytest.mark.parametrize(("kind", "padding"), [("clip", False), ("siglip", "max_length")])
def test_a_name_is_read_as_the_model_was_trained_to(tiny, kind, padding):
    tokenise = transformers.AutoTokenizer.from_pretrained(tiny(kind))
    tokens = tokenise("a photo of a red fox.", padding=padding, return_tensors="pt")
    network = transformers.AutoModel.from_pretrained(tiny(kind))
    expected = network(**tokens, pixel_values=torch.zeros(1, 3, 32, 32)).text_embeds.detach()
    found = name_vectors(["007.Red_Fox", "red+fox", "wolf " * 30], Pretrained(str(tiny(kind))))
    np.testing.assert_allclose(found[:2], expected.expand(2, -1), atol=1e-6)


def test_names_need_a_text_tower(tiny):
    assert not has_text_tower(Pretrained(str(tiny("dinov2"))))
    with pytest.raises(FvpipeError, match="no text tower"):
        name_vectors(["fox"], Pretrained(str(tiny("dinov2"))))
