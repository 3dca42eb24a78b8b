"""Hierarchy label embedding (HLE, equation 19)."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np

from fvpipe.arrays import Matrix
from fvpipe.errors import FvpipeError


def ancestor_codes(
    classes: Sequence[str], parents: Mapping[str, Sequence[str]]
) -> tuple[Matrix, list[str]]:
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
    return codes, nodes
