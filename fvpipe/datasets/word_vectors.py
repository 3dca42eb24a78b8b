"""Class vectors from a word2vec, GloVe or fastText file, as text or binary."""

import logging
import lzma
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np

from fvpipe.arrays import Matrix, Vector, as_matrix
from fvpipe.datasets.class_tables import read_class_sheet
from fvpipe.datasets.columns import measured_columns
from fvpipe.datasets.corpus import open_compressed
from fvpipe.datasets.names import class_column, name_key, split_number
from fvpipe.errors import FvpipeError, listing
from fvpipe.files.numerals import is_number

log = logging.getLogger(__name__)
Entries = Iterator[tuple[str, Callable[[], Vector]]]  # a token, and how to read its vector
OTHER_FILES = {
    (b"\xba\x16\x4f\x2f",): "a binary fastText model. Give its .vec file",
    (b"\x80",): "a pickled gensim model. Write its vectors with save_word2vec_format",
    (b"PK\x03\x04",): "a zip archive. Unpack it",
    (b"\xff\xfe", b"\xfe\xff"): "not UTF-8 text. Save it as UTF-8",
}


def _parse(numbers: list[bytes], n_dims: int, place: str) -> Vector:
    try:
        vector = np.array([number.replace(b",", b".") for number in numbers], np.float32)
    except ValueError:
        vector = np.empty(0, np.float32)
    if len(vector) != n_dims or not np.isfinite(vector).all():
        raise FvpipeError(f"{place}: expected a word and {n_dims} finite numbers.")
    return vector


def _text_entries(lines: Iterable[bytes], path: Path, starts: set[str]) -> Entries:
    """A token may hold spaces, so the numbers are counted from the end of the line."""

    def n_numbers(line: bytes) -> int:
        fields = line.decode(errors="replace").split()[:0:-1]
        return next((n for n, field in enumerate(fields) if not is_number(field)), len(fields))

    top = list(islice(lines := iter(lines), 20))
    if top and re.fullmatch(rb"\s*\d+\s+\d+\s*", top[0]):  # word2vec's header
        top[0] = b""
    sizes = Counter(filter(None, map(n_numbers, top)))
    if not sizes:
        raise FvpipeError(f"{path} holds no word vectors: lines of a word, then its numbers.")
    n_dims = sizes.most_common(1)[0][0]
    for number, line in enumerate(chain(top, lines), 1):
        if _start(line[:100].decode(errors="replace")) in starts and line.strip():
            token, *numbers = line.strip().rsplit(None, n_dims)
            name = re.sub(r'^"(.+)"$', r"\1", token.decode(errors="replace"))  # R quotes them
            yield name, partial(_parse, numbers, n_dims, f"{path}, line {number}")


def _binary_entries(file: IO[bytes], n_words: int, n_dims: int) -> Entries:
    """Streamed, as gensim's reader would hold gigabytes for the few words that are wanted."""
    size, buffer, start = 4 * n_dims, b"", 0
    for _ in range(n_words):
        if len(buffer) - start < size + 1000:
            buffer, start = buffer[start:] + file.read(size + 2**20), 0
        end = buffer.find(b" ", start)
        if end < 0 or end + size >= len(buffer):
            raise EOFError("it is cut short")
        token = buffer[start:end].strip().decode(errors="replace")
        yield token, partial(np.frombuffer, buffer[end + 1 : end + 1 + size], "<f4")
        start = end + 1 + size


def _entries(path: Path, classes: Sequence[str], starts: set[str]) -> Entries:
    if path.suffix.lower() in (".csv", ".xlsx"):
        sheet = read_class_sheet(path, classes)
        named = class_column(sheet, classes)
        values = sheet.numbers(measured_columns(sheet, named))
        yield from zip(sheet.cells(named), (row.copy for row in values), strict=True)
        return
    with open_compressed(path) as file:
        top = file.read(4096)
        for marks, what in OTHER_FILES.items():
            if top.startswith(marks):
                raise FvpipeError(f"{path} is {what}.")
        header = re.match(rb"(\d+) (\d+)\n", top)
        if header and re.search(rb"[\x00-\x08\x0e-\x1f]", top):
            file.seek(header.end())
            yield from _binary_entries(file, int(header[1]), int(header[2]))
        else:
            file.seek(3 if top.startswith(b"\xef\xbb\xbf") else 0)
            lines = file if b"\n" in top or b"\r" not in top else file.read().splitlines()
            yield from _text_entries(lines, path, starts)


def _start(text: str) -> str:
    """The first word: enough to pass over nearly all of a large file quickly."""
    word = re.search(r"[^\W\d_]+|$", unicodedata.normalize("NFKC", text).casefold())
    return word[0] if word else ""


def _likeness(token: str, name: str) -> int:
    """3 for the name itself, 2 for its lower case, 1 for other case or joints; 0 for "#fox"."""
    if name in (token, token.replace("_", " ")):
        return 3
    if name_key(name) == token.replace("_", " "):
        return 2
    bare = re.sub(r"^\d{3}\.", "", token)  # as CUB numbers its classes
    marks = {char for char in bare if unicodedata.category(char)[0] not in "LNM"} - set(name)
    return int(marks <= set(" _-+'") and not marks & {bare[0], bare[-1]})


def _scan(path: Path, classes: Sequence[str], names: set[str]) -> dict[str, Vector]:
    """The vector of the token that is most like each name; of equals, the first, as commonest."""
    by_key: dict[str, list[str]] = {}
    for name in names:
        by_key.setdefault(name_key(name), []).append(name)
    starts = {_start(name) for name in names}
    if "" in starts:  # a name of digits, whose line may go on with the "e" of a number
        starts.add("e")
    found: dict[str, Vector] = {}
    likeness: Counter[str] = Counter()
    try:
        for token, read in _entries(path, classes, starts):
            for name in by_key.get(name_key(token), ()) if _start(token) in starts else ():
                if (own := _likeness(token, name)) > likeness[name] and (vector := read()).any():
                    found[name], likeness[name] = vector, own
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise FvpipeError(f"Cannot read the word vectors {path}: {cause}.") from error
    return found


def read_word_vectors(path: Path, classes: Sequence[str]) -> Matrix:
    """Each class's own vector or, failing that, the mean of its words' vectors."""
    numbers, bare = zip(*map(split_number, classes), strict=True)
    # Numbers that only count the classes, as in 01_fox, are no words of their names.
    is_counted = all(numbers) and len(set(numbers)) == len(set(bare)) == len(classes)
    names = bare if is_counted else classes
    words = [name_key(name).split() for name in names]
    found = _scan(path, classes, {*classes, *names, *chain(*words)})
    parts = [
        [own] if own in found else [name] if name in found else each
        for own, name, each in zip(classes, names, words, strict=True)
    ]
    pairs = list(zip(classes, parts, strict=True))
    if missing := [name for name, each in pairs if not all(word in found for word in each)]:
        raise FvpipeError(
            f"{path} has no vector for {listing(missing, 200)}. Rename those classes, or give "
            "vectors as text with a line for each: the name with _ for spaces, then its numbers."
        )
    if averaged := [name for name, each in pairs if len(each) > 1]:
        log.warning("%s: averaging the words of %s.", path, listing(averaged, 5))
    return as_matrix([np.mean([found[word] for word in each], axis=0) for each in parts])
