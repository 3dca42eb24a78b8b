"""From test scores to a result's figures and arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fvpipe.arrays import Indices, Mask, Matrix, Vector
from fvpipe.errors import notify
from fvpipe.evaluation import metrics
from fvpipe.evaluation.splits import Split, seen_offset
from fvpipe.files.records import Record

TOP_IMAGES = 4  # kept for each attribute, for Figure 4


def _figures(
    split: Split, scores: Matrix, credit: Vector, truth: metrics.Truth
) -> dict[str, float]:
    figures = {
        "accuracy": 100 * credit.mean(),
        "class_accuracy": metrics.class_accuracy(credit, truth.labels),
        "chance": split.chance,
    }
    if split.lexicon is None:
        by_class = metrics.comparable_across_images(scores).T
        relevant = truth.relevance(len(split.candidates))
        figures["class_to_image_map"] = metrics.mean_average_precision(by_class, relevant.T)
    if split.seen is not None:
        is_seen = split.seen[truth.labels]
        for name, side in (("seen", is_seen), ("unseen", ~is_seen)):
            if side.any():
                figures[name] = metrics.class_accuracy(credit[side], truth.labels[side])
        if "seen" in figures and "unseen" in figures:
            figures["harmonic"] = metrics.harmonic_mean(figures["seen"], figures["unseen"])
    return figures


def evaluate(
    splits: Sequence[Split],
    y: Indices,
    scores: Sequence[Matrix],
    validation_scores: Sequence[Matrix],
) -> Record:
    """Figures are means over the splits. `validation_scores` set the generalized offset."""
    first, figures, outcomes = splits[0], [], []
    facts: dict[str, Any] = {"accuracy": None, "class_accuracy": None}
    arrays: dict[str, Any] = {f"scores/{index}": each for index, each in enumerate(scores)}
    arrays |= {f"validation_scores/{i}": each for i, each in enumerate(validation_scores)}
    if validation_scores:
        facts["seen_offset"] = seen_offset(first.validation, validation_scores, y[first.train])
    for split, split_scores in zip(splits, scores, strict=True):
        if split.seen is not None:
            split_scores = split_scores - np.float32(facts["seen_offset"]) * split.seen
        if len(split.test) and len(split.candidates) == 1:
            notify("A choice among one class has no accuracy. List two or more under `unseen`.")
        elif len(split.test):
            best, credit = metrics.predictions(split_scores, truth := split.truth(y))
            figures.append(_figures(split, split_scores, credit, truth))
            outcomes.append([split.test, y[split.test, 0], split.candidates[best], credit])
    if figures:
        facts |= {name: float(np.mean([each[name] for each in figures])) for name in figures[0]}
        names = ("images", "labels", "predicted", "credit")
        columns = map(np.concatenate, zip(*outcomes, strict=True))
        arrays |= {f"test/{name}": column for name, column in zip(names, columns, strict=True)}
    facts |= {"n_train": len(first.train), "n_test": len(first.test)}
    return Record(facts, arrays | {"candidates": first.candidates})


def embedding_measures(
    split: Split, y: Indices, embedded: Matrix, attributes: Mask | None
) -> Record:
    """Measures of the test images in the embedding's space, where attributes are its axes."""
    labels = y[split.test, 0]
    facts: dict[str, Any] = {"image_to_image_map": metrics.image_search_precision(embedded, labels)}
    arrays = {}
    if attributes is not None:
        areas = metrics.attribute_auc(embedded, attributes[labels])
        trained = attributes[np.unique(y[split.train, 0])]
        areas[trained.all(axis=0) | ~trained.any(axis=0)] = np.nan
        measured = areas[~np.isnan(areas)]
        facts["attribute_auc"] = float(measured.mean()) if len(measured) else np.nan
        facts["attributes_skipped"] = len(areas) - len(measured)
        top = split.test[np.argsort(-embedded, axis=0)[:TOP_IMAGES].T]
        arrays = {"attributes/auc": areas, "attributes/top_images": top}
    return Record({name: value for name, value in facts.items() if not np.isnan(value)}, arrays)
