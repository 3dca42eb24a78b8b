"""Class vectors from a word2vec, GloVe or fastText text file."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fvpipe.arrays import Matrix, Vector, as_matrix
from fvpipe.datasets.names import name_key
from fvpipe.errors import FvpipeError, listing

log = logging.getLogger(__name__)


def _scan(path: Path, wanted: set[str], exact: set[str]) -> dict[str, Vector]:
    """The first vector of each wanted key (files list common forms first), or its exact name's."""
    found: dict[str, Vector] = {}
    n_dims = 0
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            if not n_dims and len(fields := line.split()) > 2:  # two fields are word2vec's header
                n_dims = len(fields) - 1
            token = next(iter(line[:300].split(maxsplit=1)), "")
            key = name_key(token)
            if not n_dims or key not in wanted or (key in found and token not in exact):
                continue
            fields = line.split()
            try:
                vector = np.array(fields[1:], np.float32)
            except ValueError:
                continue  # a longer token with spaces in it, as GloVe has
            if len(vector) != n_dims or not np.isfinite(vector).all():
                raise FvpipeError(f"{path}, line {number}: expected {n_dims} finite numbers.")
            if vector.any():
                found[key] = vector
    return found


def read_word_vectors(path: Path, classes: Sequence[str]) -> Matrix:
    """Each class's own vector or, failing that, the mean of its words' vectors."""
    keys = [name_key(name) for name in classes]
    found = _scan(path, {*keys, *(word for key in keys for word in key.split())}, set(classes))
    parts = [[key] if key in found else key.split() for key in keys]
    pairs = list(zip(classes, parts, strict=True))
    if missing := [name for name, words in pairs if not all(word in found for word in words)]:
        raise FvpipeError(
            f"{path} has no vector for {listing(missing, 200)}. Add a line for each "
            "(the name with _ for spaces, then its numbers). Binary files are not read."
        )
    if averaged := [name for name, words in pairs if len(words) > 1]:
        log.warning("%s: averaging the words of %s.", path, listing(averaged, 5))
    return as_matrix([np.mean([found[word] for word in words], axis=0) for words in parts])
