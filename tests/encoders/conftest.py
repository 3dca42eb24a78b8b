"""Tiny networks with seeded weights, saved as a user's folders would be."""

import numpy as np
import pytest

LAYERS = {
    "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2
}  # fmt: skip
VISION = LAYERS | {"image_size": 32, "patch_size": 8}
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "a", "photo", "of", "red", "fox", "wolf", "."]
TEXT = LAYERS | {"vocab_size": len(WORDS), "max_position_embeddings": 16}


def _build(kind, folder):
    t = pytest.importorskip("transformers")
    t.set_seed(0)
    text = TEXT | {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
    towers = {"text_config": text, "vision_config": VISION}
    networks = {
        "dinov2": lambda: t.Dinov2Model(t.Dinov2Config(**VISION)),
        "classifier": lambda: t.ViTForImageClassification(t.ViTConfig(**VISION)),
        "masked": lambda: t.ViTMAEModel(t.ViTMAEConfig(**VISION)),
        "resnet": lambda: t.ResNetModel(t.ResNetConfig(hidden_sizes=[8, 24], depths=[1, 1])),
        "unpooled": lambda: t.PoolFormerModel(t.PoolFormerConfig(depths=[1] * 4)),
        "clip": lambda: t.CLIPModel(t.CLIPConfig(**towers, projection_dim=20)),
        "siglip": lambda: t.SiglipModel(t.SiglipConfig(**towers)),
        "bert": lambda: t.BertModel(t.BertConfig(**TEXT)),
    }
    networks[kind]().save_pretrained(folder)
    t.BitImageProcessor(size={"shortest_edge": 40}, crop_size=32).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(WORDS))
    t.BertTokenizer(str(folder / "vocab.txt"), model_max_length=16).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """tiny(kind) is the folder of such a network."""
    root = tmp_path_factory.mktemp("networks")
    return lambda kind: root / kind if (root / kind).exists() else _build(kind, root / kind)


@pytest.fixture
def pictures():
    random = np.random.default_rng(0)
    blocks = [random.integers(256, size=(5, 6 + n, 3), dtype=np.uint8) for n in range(3)]
    return [each.repeat(10, axis=0).repeat(10, axis=1) for each in blocks]
