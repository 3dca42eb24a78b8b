"""Cropped words: folders named *_train and *_test, each with a labels.tsv of path and word."""

import hashlib
import os
import re
from functools import partial
from pathlib import Path

import numpy as np

from fvpipe.datasets.dataset import Listing
from fvpipe.datasets.generated import generate_once, save_png
from fvpipe.datasets.manifest import Manifest
from fvpipe.datasets.rendering import photograph_word
from fvpipe.errors import FvpipeError
from fvpipe.files.sheets import read_text

RENDERED_PER_WORD = 5


def _read_labels(root: Path, part: str) -> dict[str, str]:
    """Words by image path, in lower case and without punctuation, as the benchmark scores them."""
    words = {}
    for table in sorted(root.glob(f"*_{part}/labels.tsv")):
        for number, line in enumerate(read_text(table).splitlines(), 1):
            path, _, text = line.partition("\t")
            if word := re.sub(r"[^a-z0-9]", "", text.lower()):
                words[f"{table.parent.name}/{path}"] = word
            elif line.strip():
                raise FvpipeError(f"{table}, line {number}: expected a path, a tab and a word.")
    if not words:
        raise FvpipeError(f"{root} has no *_{part}/labels.tsv. Point --root at the word images.")
    return words


def _invented_words(training: list[str]) -> list[str]:
    """Halves of training words, joined: new spellings that owe nothing to the test words."""
    rng = np.random.default_rng(0)
    pairs = rng.choice(training, (len(training), 2)).tolist()
    return sorted({a[: (len(a) + 1) // 2] + b[len(b) // 2 :] for a, b in pairs})


def _render(words: list[str], folder: Path) -> None:
    rng = np.random.default_rng(0)
    for number, word in enumerate(words):
        save_png(folder / f"{number}.png", photograph_word(word, rng))


def read_words(manifest: Manifest, root: Path, scratch: Path) -> Listing:
    training, test = _read_labels(root, "train"), _read_labels(root, "test")
    known = sorted(set(training.values()))
    invented = _invented_words(known) * RENDERED_PER_WORD
    folder = scratch / f"rendered-{hashlib.sha256(' '.join(invented).encode()).hexdigest()[:12]}"
    generate_once(folder, partial(_render, invented))
    # Dataset paths are relative to the root, wherever the rendered words lie.
    prefix = os.path.relpath(folder.resolve(), root.resolve())
    training |= {f"{prefix}/{number}.png": word for number, word in enumerate(invented)}
    words = training | test
    classes, labels = np.unique(list(words.values()), return_inverse=True)
    return Listing(
        root,
        tuple(classes.tolist()),
        tuple(words),
        labels,
        held_out=np.arange(len(words)) >= len(training),
        unseen=tuple(set(test.values()) - set(training.values())),
    )
