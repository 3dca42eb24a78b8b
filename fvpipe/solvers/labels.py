"""The `y` of a method: a class for each image, or a row of classes padded with -1."""

import numpy as np

from fvpipe.arrays import Indices, Matrix


def label_rows(y: Indices) -> Indices:
    """`y` in its second form."""
    return np.asarray(y)[:, None] if np.ndim(y) == 1 else y


def examples(y: Indices) -> tuple[Indices, Indices]:
    """(image, class) pairs: each image with its first label, then with any others."""
    y = label_rows(y)
    images, columns = np.nonzero(y[:, 1:] >= 0)
    return np.append(np.arange(len(y)), images), np.append(y[:, 0], y[images, columns + 1])


def seen_classes(y: Indices) -> Indices:
    return np.unique(examples(y)[1])


def indicators(y: Indices, classes: Indices) -> Matrix:
    """1 where an image shows a class: (n_images, len(classes)). `classes` are sorted."""
    images, labels = examples(y)
    listed = np.isin(labels, classes)
    shown = np.zeros((len(y), len(classes)), np.float32)
    shown[images[listed], classes.searchsorted(labels[listed])] = 1
    return shown


def targets(y: Indices, class_embeddings: Matrix) -> Matrix:
    """Each image's class embedding, summed over its labels."""
    images, labels = examples(y)
    summed = class_embeddings[labels[: len(y)]]
    np.add.at(summed, images[len(y) :], class_embeddings[labels[len(y) :]])
    return summed


def add_by_class(sums: Matrix, rows: Matrix, y: Indices) -> None:
    """Add each row to the sums of its classes."""
    from scipy.sparse import csr_array  # slow to import, and prediction does without it

    images, labels = examples(y)
    classes, places = np.unique(labels, return_inverse=True)
    ones = np.ones(len(images), np.float32)
    sums[classes] += csr_array((ones, (places, images)), (len(classes), len(rows))) @ rows
