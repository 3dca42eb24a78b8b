"""The sources of class embeddings. A new one is a function and its entry in SOURCES."""

import hashlib
import string
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fvpipe.arrays import Matrix, unit_rows
from fvpipe.datasets.class_tables import read_descriptions
from fvpipe.datasets.corpus import class_token, sentences
from fvpipe.datasets.hierarchy import read_hierarchy
from fvpipe.datasets.manifest import Manifest
from fvpipe.datasets.names import name_key
from fvpipe.datasets.rendering import render_glyph, render_name
from fvpipe.datasets.word_vectors import read_word_vectors
from fvpipe.embeddings import characters, codes, words
from fvpipe.embeddings.hierarchy import ancestor_codes
from fvpipe.errors import MissingInput, import_extra, require_extra
from fvpipe.pretrained import Pretrained
from fvpipe.stages.embed import Request, Source, Variant
from fvpipe.stages.encode import BACKBONE_MEMORY, StoredEncoder


def _attributes(request: Request) -> dict[str, Variant]:
    table = request.attributes
    inputs = [table.names, hashlib.sha256(table.values.tobytes()).hexdigest()]
    return {"": Variant(inputs, partial(tuple, (table.values, table.names)), len(table.names))}


def _ancestors(manifest: Manifest, classes: Sequence[str]) -> tuple[Matrix, list[str]]:
    return ancestor_codes(classes, read_hierarchy(manifest, classes))


def _hierarchy(request: Request) -> dict[str, Variant]:
    manifest = request.manifest
    files = [manifest.synsets or manifest.hierarchy]
    files += [f"{manifest.wordnet}/data.noun"] * bool(manifest.synsets and manifest.wordnet)
    keys = [request.key_of(file, "hierarchy", "--hierarchy TABLE.csv") for file in files]
    compute = partial(_ancestors, manifest, request.classes)
    return {"": Variant(keys, compute, 2 * len(request.classes))}


def _skip_gram(corpus: Path, classes: Sequence[str], n_dims: int, scratch: Path) -> Matrix:
    gensim = import_extra("gensim", "words")
    # Tokenised once; in the work folder, as a dump may not fit in the system's temporary one.
    with tempfile.TemporaryFile(dir=scratch) as file:
        file.writelines(f"{line}\n".encode() for line in sentences(corpus, classes))
        lines = gensim.models.word2vec.LineSentence(file)
        return words.skip_gram(lines, [class_token(name) for name in classes], n_dims)


def _words(request: Request) -> dict[str, Variant]:
    manifest, classes = request.manifest, request.classes
    options = "--word-vectors FILE (or --corpus TEXT)"
    key = request.key_of(manifest.word_vectors or manifest.corpus, "word vectors", options)
    if manifest.word_vectors:
        return {"": Variant(key, partial(read_word_vectors, Path(manifest.word_vectors), classes))}
    require_extra("gensim", "words")
    train = partial(
        _skip_gram, Path(manifest.corpus), classes, scratch=request.stages.workspace.cache
    )
    sizes = request.dims or (50, 100, 200, 400)
    return {f"{n} dims": Variant([key, n], partial(train, n), n) for n in sizes}


def _descriptions(path: str, classes: Sequence[str]) -> list[str]:
    return list(read_descriptions(Path(path), classes).values())[: len(classes)]


def _lsa(path: str, classes: Sequence[str], n_dims: int) -> Matrix:
    return words.latent_semantics(_descriptions(path, classes))[:, :n_dims]


def _descriptions_key(request: Request) -> str:
    return request.key_of(request.manifest.descriptions, "descriptions", "--descriptions PATH")


def _latent_semantics(request: Request) -> dict[str, Variant]:
    key, classes = _descriptions_key(request), request.classes
    sizes = request.dims or {min(n, len(classes)) for n in (len(classes) // 4 + 2, 100, 400)}
    compute = partial(_lsa, request.manifest.descriptions, classes)
    return {f"{n} dims": Variant([key, n], partial(compute, n), n) for n in sorted(sizes)}


def _encode_text(path: str, classes: Sequence[str], model: str) -> Matrix:
    return words.sentence_vectors(_descriptions(path, classes), model)


def _text(request: Request) -> dict[str, Variant]:
    key, manifest = _descriptions_key(request), request.manifest
    require_extra("transformers", "deep")
    compute = partial(_encode_text, manifest.descriptions, request.classes, manifest.sentence_model)
    inputs = [key, Pretrained(manifest.sentence_model).pinned()]
    return {"": Variant(inputs, compute, memory=BACKBONE_MEMORY)}


def _synthesise(stored: StoredEncoder, classes: Sequence[str], draw: Callable[..., Any]) -> Matrix:
    encoder = stored.load()
    return unit_rows(
        np.stack([encoder.transform(draw(name_key(name))).mean(axis=0) for name in classes])
    )


def _synthesis(request: Request) -> dict[str, Variant]:
    features = request.stages.features(request.features)
    if features.encoder is None:
        raise MissingInput("Synthesis encodes rendered classes, which given vectors cannot do.")
    styles = {"fonts": render_name}
    if set(request.classes) <= set(string.digits):
        styles["7 x 5 glyph"] = render_glyph
    compute = partial(_synthesise, features.encoder, request.classes)
    return {
        name: Variant(
            [features.encoder, name], partial(compute, draw), features.size, features.vocabulary
        )
        for name, draw in styles.items()
    }


def _glyphs(request: Request) -> dict[str, Variant]:
    characters.glyphs(request.classes)  # refuses other classes before any work starts
    compute = partial(characters.glyphs, request.classes)
    return {f"blur {blur}": Variant(blur, partial(compute, blur), 35) for blur in (0, 0.5, 1)}


def _phoc(request: Request) -> dict[str, Variant]:
    return {"": Variant(None, partial(characters.character_pyramid, request.classes))}


def _random_codes(draw: Callable[..., Matrix], request: Request) -> dict[str, Variant]:
    return {
        f"{n} dims": Variant(
            [n, request.seed],
            partial(draw, len(request.classes), n, np.random.default_rng([request.seed, 2])),
            n,
        )
        for n in request.dims or (2500,)
    }


def _identity(request: Request) -> dict[str, Variant]:
    n_classes = len(request.classes)
    return {"": Variant(None, partial(codes.identity_codes, n_classes), n_classes)}


SOURCES = {
    "attributes": Source(_attributes, side_information=True),
    "hierarchy": Source(_hierarchy, side_information=True),
    "words": Source(_words, side_information=True),
    "lsa": Source(_latent_semantics, centred=True, side_information=True),
    "text": Source(_text, centred=True, side_information=True),
    "glyphs": Source(_glyphs, centred=True),
    "phoc": Source(_phoc, centred=True),
    "synthesis": Source(_synthesis),
    "gaussian": Source(partial(_random_codes, codes.gaussian_codes), describes_classes=False),
    "hadamard": Source(partial(_random_codes, codes.hadamard_codes), describes_classes=False),
    "identity": Source(_identity, describes_classes=False),
}
