"""Word label embedding (WLE, section 5.2): vectors of the class names, loaded or trained."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fvpipe.arrays import Matrix, as_matrix
from fvpipe.cache.step import File, unkeyed
from fvpipe.datasets.corpus import class_token, sentences
from fvpipe.datasets.word_vectors import read_word_vectors
from fvpipe.embeddings.base import Context, Descriptions, Source
from fvpipe.errors import FvpipeError, import_extra, listing, require_extra

MIN_COUNT = 5
WORDS_TO_READ = 3_000_000  # a small corpus is read several times over


def skip_gram(lines: Iterable[list[str]], tokens: Sequence[str], n_dims: int) -> Matrix:
    """The vectors of `tokens`, trained with hierarchical softmax. `lines` are reread."""
    gensim, wanted = import_extra("gensim", "words"), set(tokens)

    def keep_classes(word: str, count: int, min_count: int) -> int:
        return gensim.utils.RULE_KEEP if word in wanted else gensim.utils.RULE_DEFAULT

    # One worker, as gensim is only repeatable with one.
    model = gensim.models.Word2Vec(
        vector_size=n_dims, sg=1, hs=1, negative=0, window=10, min_count=MIN_COUNT, workers=1
    )
    model.build_vocab(lines, trim_rule=keep_classes)
    if missing := [token for token in tokens if token not in model.wv]:
        raise FvpipeError(f"The corpus never mentions {listing(missing, 200)}. Add text on them.")
    epochs = int(np.clip(WORDS_TO_READ // model.corpus_total_words, 1, 30))
    model.train(lines, total_examples=model.corpus_count, epochs=epochs)
    return as_matrix(model.wv[list(tokens)])


@dataclass
class SkipGram(Source):
    corpus: File
    n_dims: int
    scratch: Path = unkeyed()  # a dump may not fit in the system's temporary folder

    def embed(self, descriptions: Descriptions) -> Matrix:
        gensim, names = import_extra("gensim", "words"), descriptions.names
        with tempfile.TemporaryFile(dir=self.scratch) as file:  # tokenised once
            file.writelines(f"{line}\n".encode() for line in sentences(self.corpus.path, names))
            lines = gensim.models.word2vec.LineSentence(file)
            return skip_gram(lines, [class_token(name) for name in names], self.n_dims)


@dataclass
class WordVectors(Source):
    side_information = True
    file: File

    @classmethod
    def variants(cls, context: Context) -> dict[str, Any]:
        manifest, options = context.dataset.manifest, "--word-vectors FILE (or --corpus TEXT)"
        file = context.file(manifest.word_vectors or manifest.corpus, "word vectors", options)
        if manifest.word_vectors:
            return {"": cls(file)}
        require_extra("gensim", "words")
        sizes = context.dims or (50, 100, 200, 400)
        return {f"{n} dims": SkipGram(file, n, context.scratch) for n in sizes}

    def embed(self, descriptions: Descriptions) -> Matrix:
        return read_word_vectors(self.file.path, descriptions.names)
