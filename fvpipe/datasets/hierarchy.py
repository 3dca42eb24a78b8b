"""Class hierarchies: a child-parent table, or synsets with a WordNet folder."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise
from pathlib import Path

from fvpipe.datasets.manifest import Manifest
from fvpipe.datasets.names import (
    CLASS_HEADERS,
    NameIndex,
    class_column,
    count_named,
    name_key,
    split_number,
)
from fvpipe.errors import FvpipeError, listing, nearest_hint
from fvpipe.files.numerals import is_number
from fvpipe.files.sheets import Sheet, read_sheet, read_text

Parents = dict[str, list[str]]
PARENT_HEADERS = ("parent", "parents", "parent name", "parent class", "superclass", "hypernym")
RANKS = ("species", "genus", "subfamily", "family", "order", "class", "phylum", "kingdom")
NO_PARENT = ("NA", "N/A", "nan", "NaN", "NULL", "None", "-")
SYNSET_HEADERS = ("synset", "wnid", "offset")
SYNSET = re.compile(r"n?\d{7,8}(-n)?|.+\.n\.\d+", re.I)


class WordNet:
    """The nouns of a WordNet database folder (data.noun and index.noun; see wndb(5))."""

    def __init__(self, folder: Path) -> None:
        def entries(name: str) -> dict[str, str]:
            lines = read_text(folder / name).splitlines()
            return dict(line.split(" ", 1) for line in lines if line[:1].strip())

        self._synsets, self._senses = entries("data.noun"), entries("index.noun")

    def senses(self, word: str) -> list[str]:
        """Offsets of a word's synsets, the commonest first."""
        fields = self._senses.get(word.lower(), "n 0").split()
        return fields[len(fields) - int(fields[1]) :]

    def find(self, synset: str) -> str | None:
        """The offset of `n02419796` or `antelope.n.01`."""
        if named := re.fullmatch(r"(.+)\.n\.(\d+)", synset):
            return dict(enumerate(self.senses(named[1]), 1)).get(int(named[2]))
        offset = synset.removeprefix("n").removesuffix("-n").zfill(8)
        return offset if offset in self._synsets else None

    def name(self, offset: str) -> str:
        word = self._synsets[offset].split()[3].lower()
        return f"{word}.n.{self.senses(word).index(offset) + 1:02}"

    def hypernyms(self, offset: str) -> list[str]:
        return re.findall(r" @i? (\d{8}) n", self._synsets[offset].split("|")[0])

    def parents_above(self, offsets: Sequence[str]) -> Parents:
        parents: Parents = {}
        waiting = list(offsets)
        while waiting:
            offset = waiting.pop()
            if self.name(offset) not in parents:
                parents[self.name(offset)] = [self.name(up) for up in self.hypernyms(offset)]
                waiting += self.hypernyms(offset)
        return parents


def attach_classes(wordnet: WordNet, offsets: dict[str, str]) -> Parents:
    """A class takes its synset's place. Classes that share a synset become its children."""
    uses = Counter(offsets.values())
    renamed = {wordnet.name(o): name for name, o in offsets.items() if uses[o] == 1}
    parents = {
        renamed.get(node, node): [renamed.get(parent, parent) for parent in above]
        for node, above in wordnet.parents_above(list(uses)).items()
    }
    return parents | {name: [wordnet.name(o)] for name, o in offsets.items() if uses[o] > 1}


def _from_synsets(path: Path, folder: Path, classes: Sequence[str]) -> Parents:
    sheet, wordnet = read_sheet(path, (*CLASS_HEADERS, *SYNSET_HEADERS)), WordNet(folder)
    if any(map(SYNSET.fullmatch, sheet.header)):  # such lists often have no header
        sheet = sheet.headed([""] * len(sheet.header))
    named, index = class_column(sheet, classes), NameIndex(classes)
    others = [column for column in range(len(sheet.header)) if column != named]
    if not others:
        raise FvpipeError(f"{sheet.place()}: expected a class and its synset.")
    synsets = max(map(sheet.cells, others), key=lambda c: sum(bool(SYNSET.fullmatch(s)) for s in c))
    offsets: dict[str, str] = {}
    for row, (name, synset) in enumerate(zip(sheet.cells(named), synsets, strict=True)):
        if (number := index.find(name, sheet.place(row))) is not None:
            if (offset := wordnet.find(synset.lower())) is None:
                raise FvpipeError(f'{sheet.place(row)}: {folder} has no noun synset "{synset}".')
            if offsets.setdefault(classes[number], offset) != offset:
                raise FvpipeError(f'{sheet.place(row)}: class "{name}" has a second synset.')
    return attach_classes(wordnet, offsets)


def _lineages(sheet: Sheet, classes: Sequence[str]) -> tuple[Sheet, list[int]]:
    """The sheet with a header, and its columns from the child up."""
    if (parent := sheet.find(*PARENT_HEADERS)) is not None:
        child = sheet.find("child", "node")
        return sheet, [class_column(sheet, classes) if child is None else child, parent]
    below = set(chain(*map(sheet.row, range(len(sheet)))))
    if count_named(classes, sheet.header) or below & (set(sheet.header) - {""}):  # no header
        sheet = sheet.headed([f"column {n + 1}" for n in range(len(sheet.header))])
        columns = list(range(len(sheet.header)))
    else:
        columns = [
            c for c in range(len(sheet.header)) if len(sheet) and not is_number(sheet.row(0)[c])
        ]
    if len(columns) < 2:
        return sheet, [sheet.require("child", "class"), sheet.require("parent")]
    named = max(columns, key=lambda column: count_named(classes, sheet.cells(column)))
    if len(columns) == 2:
        return sheet, sorted(columns, key=lambda column: column != named)
    # A column for each rank, as in species, genus, family.
    ranks = [rank for rank in sheet.find_all(*RANKS) if rank != named]
    return sheet, [named, *(ranks or [sheet.require("parent")])]


def _from_table(path: Path, classes: Sequence[str]) -> Parents:
    sheet = read_sheet(path, ("child", "class", *PARENT_HEADERS))
    sheet, columns = _lineages(sheet, classes)
    cells = [["" if c in NO_PARENT else c for c in sheet.cells(column)] for column in columns]
    # A class is the node that is spelt most like it: "dog" stays the parent of "1_dog".
    index, nodes = NameIndex(classes), NameIndex(sorted(set().union(*cells) - {""}))
    keys = {(name, name_key(nodes.names[n])) for name in classes for n in nodes.matches(name)}
    spelt: dict[tuple[str, str], str] = {}

    def node(name: str, place: str) -> str:
        key = name_key(name)
        if any((classes[number], key) in keys for number in index.matches(name)):
            return classes[index.require(name, place)]
        return spelt.setdefault((key, split_number(name)[0]), name.casefold())

    parents: Parents = {}
    for row, names in enumerate(zip(*cells, strict=True)):
        if not names[0] and any(names):
            raise FvpipeError(f'{sheet.place(row)}: "{sheet.header[columns[0]]}" is empty.')
        lineage = list(dict.fromkeys(node(name, sheet.place(row)) for name in names if name))
        for child, parent in pairwise(lineage):
            if parent not in parents.setdefault(child, []):
                parents[child].append(parent)
        if len(lineage) == 1 and index.matches(lineage[0]):
            parents.setdefault(lineage[0], [])
    return parents


def read_hierarchy(manifest: Manifest, classes: Sequence[str]) -> Parents:
    """The parents of every node. Classes appear under their own names."""
    source = Path(manifest.synsets or manifest.hierarchy)
    if not manifest.synsets:
        parents = _from_table(source, classes)
    elif manifest.wordnet:
        parents = _from_synsets(source, Path(manifest.wordnet), classes)
    else:
        raise FvpipeError("`synsets` needs `wordnet`: the folder that holds data.noun.")
    if missing := [name for name in classes if name not in parents]:
        hint = nearest_hint(missing[0], set(parents) - set(classes))
        raise FvpipeError(f"{source} gives no parent for {listing(missing)}.{hint}")
    return parents
