"""The table of classes that `predict --classes` adds to a model."""

from pathlib import Path

from fvpipe.arrays import Matrix
from fvpipe.datasets import class_tables
from fvpipe.embeddings.words import sentence_vectors


def read_new_classes(
    path: Path, known: tuple[str, ...], attribute_names: tuple[str, ...], sentence_model: str
) -> tuple[tuple[str, ...], dict[str, Matrix]]:
    """The classes' names, and their raw embedding from each source that the model uses."""
    names, attributes, texts = class_tables.read_new_classes(
        path, known, attribute_names, bool(sentence_model)
    )
    raw = {} if attributes is None else {"attributes": attributes}
    return names, raw | ({"text": sentence_vectors(texts, sentence_model)} if texts else {})
