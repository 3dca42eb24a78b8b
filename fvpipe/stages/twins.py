"""Copies of one photograph, which would inflate a score if one were trained on and one tested."""

import logging
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import replace

import numpy as np

from fvpipe.datasets.dataset import Dataset
from fvpipe.errors import FvpipeError, listing

log = logging.getLogger(__name__)


def equal_rows(identities: Iterable[Hashable]) -> list[list[int]]:
    groups = defaultdict(list)
    for row, identity in enumerate(identities):
        groups[identity].append(row)
    return [rows for rows in groups.values() if len(rows) > 1]


def without_twins(
    dataset: Dataset, groups: list[list[int]]
) -> tuple[Dataset, list[int], list[list[str]]]:
    """The data set with one copy of each, the rows that remain, and each group's paths.

    With a single copy, no protocol and no validation split can test on what it trained on. The
    copy that stays comes first, and is a training image if any is. A published split stays whole.
    """
    old, paths = dataset.labelling, dataset.paths
    unseen, dropped = old.unseen[old.labels], []
    groups = [sorted(rows, key=lambda r: (unseen[r], old.held_out[r], paths[r])) for rows in groups]
    twins = [[paths[row] for row in rows] for rows in groups]
    if twins:
        outcome = "The published split keeps them"
        if dataset.split_origin != "published":
            dropped = [row for rows in groups for row in rows[1:]]
            outcome = "Only the first of each is trained on or tested"
        named = listing(map(" = ".join, twins), 10)
        log.warning(
            "%s has copies of %d image(s). %s: %s.", dataset.name, len(twins), outcome, named
        )
    if mixed := [paths[rows[0]] for rows in groups if len(set(old.labels[rows])) > 1]:
        log.warning("Copies of %s are labelled otherwise. Check which is right.", listing(mixed, 5))
    if dropped:
        dataset = replace(dataset.without(dropped), skipped=dataset.skipped)
        new = dataset.labelling
        shown = [*new.labels, *(label for each in new.more_labels.values() for label in each)]
        unseen = new.unseen | ~np.isin(np.arange(len(new.unseen)), shown)
        if np.count_nonzero(~unseen) < 2:
            raise FvpipeError(f'Without its copies, "{dataset.name}" has under two seen classes.')
        dataset = replace(dataset, labelling=replace(new, unseen=unseen))
    return dataset, np.delete(np.arange(len(paths)), dropped).tolist(), twins
