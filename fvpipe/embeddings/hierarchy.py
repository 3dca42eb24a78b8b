"""Hierarchy label embedding (HLE, equation 19)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Self

import numpy as np

from fvpipe.arrays import Matrix
from fvpipe.cache.step import File
from fvpipe.datasets.hierarchy import read_hierarchy
from fvpipe.datasets.manifest import Manifest
from fvpipe.embeddings.base import Context, Descriptions, Source
from fvpipe.errors import FvpipeError


def ancestor_codes(
    classes: Sequence[str], parents: Mapping[str, Sequence[str]]
) -> tuple[Matrix, tuple[str, ...]]:
    """1 where a node is the class or one of its ancestors: (n_classes, n_nodes), and the nodes."""
    lineage: dict[str, set[str]] = {}
    try:
        for node in TopologicalSorter(parents).static_order():
            lineage[node] = {node}.union(*(lineage[parent] for parent in parents.get(node, ())))
    except CycleError as error:
        raise FvpipeError(f"The hierarchy has a cycle: {' > '.join(error.args[1])}.") from error
    nodes = sorted(set().union(*(lineage[name] for name in classes)))
    columns = {node: column for column, node in enumerate(nodes)}
    codes = np.zeros((len(classes), len(nodes)), np.float32)
    for row, name in enumerate(classes):
        codes[row, [columns[node] for node in lineage[name]]] = 1
    return codes, tuple(nodes)


@dataclass
class Hierarchy(Source):
    side_information = True
    table: File  # of children and parents or, with `nouns`, of classes and synsets
    nouns: tuple[File, ...] = ()  # WordNet's data.noun and index.noun

    @classmethod
    def variants(cls, context: Context) -> dict[str, Self]:
        manifest = context.dataset.manifest
        table = context.file(
            manifest.synsets or manifest.hierarchy, "hierarchy", "--hierarchy TABLE.csv"
        )
        if manifest.synsets and not manifest.wordnet:
            raise FvpipeError("`synsets` needs `wordnet`: the folder that holds data.noun.")
        names = ("data.noun", "index.noun") if manifest.synsets else ()
        return {"": cls(table, tuple(context.locate(f"{manifest.wordnet}/{n}") for n in names))}

    def width(self, descriptions: Descriptions) -> int:
        return 2 * len(descriptions.names)

    def embed(self, descriptions: Descriptions) -> Matrix:
        files = Manifest(hierarchy=str(self.table.path))
        if self.nouns:
            files = Manifest(synsets=files.hierarchy, wordnet=str(self.nouns[0].path.parent))
        parents = read_hierarchy(files, descriptions.names)
        codes, self.columns_ = ancestor_codes(descriptions.names, parents)
        return codes
