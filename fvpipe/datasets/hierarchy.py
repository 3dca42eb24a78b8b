"""Class hierarchies: a child-parent table, or synsets with a WordNet folder."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from fvpipe.datasets.manifest import Manifest
from fvpipe.datasets.names import NameIndex
from fvpipe.errors import FvpipeError, listing, nearest_hint
from fvpipe.files.sheets import read_sheet, read_text

Parents = dict[str, list[str]]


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
    sheet, wordnet, index = read_sheet(path), WordNet(folder), NameIndex(classes)
    offsets = {}
    # Such lists often have no header, so the first row counts if it names a class.
    for line, (name, synset, *_) in zip(
        [sheet.header_line, *sheet.lines], [sheet.header, *sheet.rows], strict=True
    ):
        if (number := index.find(name, f"{path}, line {line}")) is not None:
            if (offset := wordnet.find(synset)) is None:
                raise FvpipeError(f'{path}, line {line}: {folder} has no noun synset "{synset}".')
            offsets[classes[number]] = offset
    return attach_classes(wordnet, offsets)


def _from_table(path: Path, classes: Sequence[str]) -> Parents:
    sheet, index = read_sheet(path), NameIndex(classes)
    child_column, parent_column = sheet.require("child", "class"), sheet.require("parent")
    parents: Parents = defaultdict(list)
    for row, cells in enumerate(sheet.rows):
        names = [name for name in (cells[child_column], cells[parent_column]) if name]
        numbers = [index.find(name, sheet.place(row)) for name in names]
        child, *parent = (
            name.casefold() if number is None else classes[number]
            for name, number in zip(names, numbers, strict=True)
        )
        parents[child] += parent
    return dict(parents)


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
