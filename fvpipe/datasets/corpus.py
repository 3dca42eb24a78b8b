"""A text corpus or a Wikipedia dump, as sentences in which each class name is one token."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import ParseError

from fvpipe.datasets.class_tables import text_files
from fvpipe.datasets.names import name_key
from fvpipe.errors import FvpipeError, import_extra

OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def open_compressed(path: Path) -> IO[bytes]:
    """Unpacked as it is read, if its suffix says that it is packed."""
    return OPENERS.get(path.suffix.lower(), open)(path, "rb")


def _words(text: str) -> list[str]:
    # Class lists drop the possessive: "Brewer Blackbird" is "Brewer's blackbird" in prose.
    return re.findall(r"[^\W_]+", re.sub(r" ?['\u2019]s\b", "", text.casefold()))


def class_token(name: str) -> str:
    return "_".join(_words(name_key(name)))


def _lines(path: Path) -> Iterator[str]:
    if path.suffix.lower() in (".zip", ".tar", ".tgz", ".7z") or ".tar" in path.suffixes:
        raise FvpipeError(f"The corpus {path} is an archive. Unpack it, and give its folder.")
    try:
        with io.TextIOWrapper(open_compressed(path), "utf-8-sig", "replace") as file:
            if ".xml" not in path.name:
                yield from file
                return
            wiki = import_extra("gensim.corpora.wikicorpus", "words")
            for _, text, _ in wiki.extract_pages(file, filter_namespaces=("0",)):
                yield from wiki.filter_wiki(text or "").splitlines()
    except (OSError, EOFError, ParseError, ValueError, zlib.error, lzma.LZMAError) as error:
        raise FvpipeError(f"Cannot read the corpus {path}: {error}") from error


def sentences(path: Path, classes: Sequence[str]) -> Iterator[str]:
    """One tokenised line each. A file named after a class is about it: its lines start with it."""
    tokens = {class_token(name) for name in classes}
    phrases = sorted((token.replace("_", " ") for token in tokens), key=len, reverse=True)
    pattern = re.compile(rf"\b({'|'.join(map(re.escape, phrases))})s?\b")
    for file in text_files(path) if path.is_dir() else [path]:
        subject = class_token(file.stem)
        lead = f"{subject} " if subject in tokens else ""
        for line in _lines(file):
            if words := " ".join(_words(line)):
                yield lead + pattern.sub(lambda match: match[1].replace(" ", "_"), words)
