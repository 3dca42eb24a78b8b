"""Groups of copies. Vectors propose pairs, and pixels decide."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fvpipe.arrays import (
    Indices,
    Matrix,
    Vector,
    as_matrix,
    inverse_lengths,
    slices,
    top_columns,
    unit_rows,
)
from fvpipe.files.images import ImageFile
from fvpipe.model.examples import PRODUCTS_AT_ONCE, SKETCH_DIMS, sketch
from fvpipe.review.overlap import are_copies
from fvpipe.solvers.primal import Rows
from fvpipe.threads import map_on_cores

N_PROPOSED, N_NEIGHBOURS = 3, 10
PATIENCE = 300  # the search ends once so many pairs in a row are not copies
SAME_VECTOR = 0.999  # the least cosine of copies, where there are no pixels to compare


def _centred_sketches(X: Rows) -> Matrix:
    short = np.empty((len(X), min(X.shape[1], SKETCH_DIMS)), np.float32)
    for rows, chunk in X.chunks():
        short[rows] = unit_rows(as_matrix(sketch(chunk)))
    short -= short.sum(axis=0) / (len(X) + 1)
    short *= inverse_lengths(short)
    return short


def _proposed_pairs(vectors: Matrix) -> tuple[Indices, Vector]:
    """(n_pairs, 2) and their cosines. First come those that stand out most."""
    n_images, k = len(vectors), min(N_NEIGHBOURS, len(vectors) - 1)
    nearest, cosines = np.empty((n_images, k), int), np.empty((n_images, k), np.float32)
    for rows in slices(n_images, PRODUCTS_AT_ONCE // n_images + 1):
        products = vectors[rows] @ vectors.T
        np.fill_diagonal(products[:, rows], -2)
        nearest[rows] = top_columns(products, k)
        cosines[rows] = np.take_along_axis(products, nearest[rows], 1)
    # The constant lets a copy stand out even where all ten neighbours are copies.
    ratios = (1 - cosines[:, :N_PROPOSED]) / (1.1 - cosines[:, -1:])
    images, ranks = np.unravel_index(np.argsort(ratios, axis=None, kind="stable"), ratios.shape)
    pairs = np.sort(np.column_stack([images, nearest[images, ranks]]))
    once = np.sort(np.unique(pairs, axis=0, return_index=True)[1])
    return pairs[once], cosines[images, ranks][once]


def copy_groups(X: Rows, equal: Sequence[list[int]], files: Sequence[ImageFile]) -> Indices:
    """A number for each image, which its copies share. `equal` are groups of identical files."""
    links = [(rows[0], row) for rows in equal for row in rows[1:]]
    distinct = np.delete(np.arange(len(X)), [row for _, row in links])
    pairs, cosines = _proposed_pairs(_centred_sketches(Rows(X.vectors, X.indices[distinct])))
    pairs = distinct[pairs]
    if not files:
        links += pairs[cosines >= SAME_VECTOR].tolist()
    for batch in slices(len(pairs) if files else 0, PATIENCE):
        same = map_on_cores(lambda pair: are_copies(*(files[row] for row in pair)), pairs[batch])
        links += pairs[batch][same].tolist()
        if not any(same):
            break
    ends = np.array(links, int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links)), tuple(ends)), shape=(len(X), len(X)))
    return connected_components(graph, directed=False)[1]
