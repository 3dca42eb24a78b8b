"""Text as vectors: descriptions by a sentence model, and names by a text tower (extra: deep)."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from fvpipe.arrays import Matrix, as_matrix, slices, unit_rows
from fvpipe.encoders.weights import SAFELY, checked, device, load_network, quiet_transformers
from fvpipe.errors import FvpipeError, import_extra
from fvpipe.pretrained import Pretrained

PROMPT = "a photo of a {}."  # Radford et al. 2021, section 3.1.4
NAMES_AT_ONCE = 32


def _tokeniser(model: Pretrained) -> Any:
    with quiet_transformers(model) as transformers:
        return transformers.AutoTokenizer.from_pretrained(model.folder(), **SAFELY)


def _sentence_model(model: Pretrained) -> tuple[Any, list[str]]:
    folder = model.folder()
    for pickle in folder.glob("*/pytorch_model.bin"):  # the library would fall back on it
        if not pickle.with_name("model.safetensors").exists():
            raise FvpipeError(f"{pickle} is a pickle. Only safetensors weights are read.")
    with quiet_transformers(model):
        options = {"use_safetensors": True, "dtype": "float32"}
        reader = import_extra("sentence_transformers", "deep").SentenceTransformer(
            str(folder), device=device(), model_kwargs=options, **SAFELY
        )
    # The library does not say which weights it drew at random.
    network, missing = load_network(model, type(reader.transformers_model))
    reader.transformers_model.load_state_dict(network.state_dict())
    return reader, missing


def _windows(text: str, reader: Any) -> list[str]:
    """Equal pieces of the text, each short enough for the model to read whole."""
    prompt = reader.prompts.get(reader.default_prompt_name) or ""
    room = reader.max_seq_length - len(reader.tokenizer(prompt)["input_ids"])
    spans = reader.tokenizer(
        text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
    )["offset_mapping"]
    if len(spans) <= room:
        return [text]
    n_windows = math.ceil(len(spans) / (0.95 * room))  # a word that is cut may take more tokens
    starts = [spans[index * len(spans) // n_windows][0] for index in range(n_windows)]
    return [text[start:stop] for start, stop in pairwise([*starts, len(text)])]


def sentence_vectors(texts: Sequence[str], model: Pretrained) -> Matrix:
    """By the model's own pooling and prompt. A long text is the mean of its windows."""
    reader, missing = _sentence_model(model)
    vectors = []
    for text in texts:
        windows = reader.encode(
            _windows(text, reader), convert_to_tensor=True, show_progress_bar=False
        )
        vectors.append(checked(windows.mean(0), model, missing).cpu().numpy())
    return unit_rows(as_matrix(vectors))


def mean_token_vectors(texts: Sequence[str], model: Pretrained) -> Matrix:
    """As format 1 models embedded text: the mean token state, over windows of 256 tokens."""
    tokenise, (network, missing) = _tokeniser(model), load_network(model)
    vectors = []
    for text in texts:
        windows = tokenise(
            text, max_length=256, truncation=True, return_overflowing_tokens=True, padding=True,
            return_tensors="pt",
        )  # fmt: skip
        mask = windows["attention_mask"]
        states = network(input_ids=windows["input_ids"], attention_mask=mask).last_hidden_state
        vectors.append(checked(states[mask.bool()].mean(0), model, missing).numpy())
    return unit_rows(as_matrix(vectors))


def has_text_tower(model: Pretrained) -> bool:
    """Whether it puts texts and images in one space. Only its config.json is read."""
    config = model.config()
    captions = any("ConditionalGeneration" in name for name in config.get("architectures") or ())
    return "text_config" in config and "vision_config" in config and not captions


def _spoken(name: str) -> str:
    """A folder's name as words: "001.Black_footed+Albatross" is "black footed albatross"."""
    words = re.sub(r"^\d+[._](?=[^\W\d])", "", name)
    return re.sub(r"_+|(?<=\w)\+(?=\w)", " ", words).lower()  # SigLIP 2 knows only lower case


def name_vectors(names: Sequence[str], model: Pretrained) -> Matrix:
    """Unit vectors of class names, in the space of the same model's `Network`."""
    if not has_text_tower(model):
        raise FvpipeError(
            f'The model "{model.name}" has no text tower, so it cannot read class names. '
            "Use one such as google/siglip2-base-patch16-224."
        )
    tokenise, (network, missing) = _tokeniser(model), load_network(model)
    config = network.to(device()).config
    # SigLIP reads its last position, so it needs the padding that it was trained with.
    padding = "max_length" if config.model_type.startswith("siglip") else "longest"
    prompts, vectors = [PROMPT.format(_spoken(name)) for name in names], []
    for rows in slices(len(names), NAMES_AT_ONCE):
        with model.loading():
            tokens = tokenise(
                prompts[rows], padding=padding, truncation=True, return_tensors="pt",
                max_length=config.text_config.max_position_embeddings,
            )  # fmt: skip
            batch = network.get_text_features(**tokens.to(device())).pooler_output
        vectors.append(checked(batch, model, missing).cpu().numpy())
    return unit_rows(as_matrix(np.concatenate(vectors)))
