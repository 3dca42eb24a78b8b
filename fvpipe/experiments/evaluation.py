"""From test scores to a result's figures and arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fvpipe.arrays import Mask, Matrix, Vector
from fvpipe.datasets.dataset import Labelling
from fvpipe.experiments import metrics
from fvpipe.experiments.protocols import Fold, Task
from fvpipe.experiments.trainer import truth_of
from fvpipe.files.records import Record

TOP_IMAGES = 4  # kept for each attribute, for Figure 4


def _figures(task: Task, scores: Matrix, credit: Vector, truth: metrics.Truth) -> dict[str, float]:
    n_candidates = len(task.candidates) if task.lexicon is None else task.lexicon.sum(1).mean()
    figures = {
        "accuracy": 100 * credit.mean(),
        "class_accuracy": metrics.class_accuracy(credit, truth.labels),
        "chance": 100 / n_candidates,
    }
    if task.lexicon is None:
        by_class = metrics.comparable_across_images(scores).T
        relevant = truth.relevance(len(task.candidates))
        figures["class_to_image_map"] = metrics.mean_average_precision(by_class, relevant.T)
    if task.seen is not None:
        is_seen = task.seen[truth.labels]
        for name, side in (("seen", is_seen), ("unseen", ~is_seen)):
            if side.any():
                figures[name] = metrics.class_accuracy(credit[side], truth.labels[side])
        if "seen" in figures and "unseen" in figures:
            figures["harmonic"] = metrics.harmonic_mean(figures["seen"], figures["unseen"])
    return figures


def evaluate(
    folds: Sequence[Fold],
    labelling: Labelling,
    scores: Sequence[Matrix],
    validation_scores: Sequence[Matrix],
) -> Record:
    """Figures are means over the folds. `validation_scores` set the generalized offset."""
    facts: dict[str, Any] = {"accuracy": None, "class_accuracy": None}
    arrays: dict[str, Any] = {f"scores/{index}": each for index, each in enumerate(scores)}
    arrays |= {f"validation_scores/{i}": each for i, each in enumerate(validation_scores)}
    if offsets := [
        metrics.best_offset(each, truth_of(task, labelling), task.seen)[0]
        for task, each in zip(folds[0].validation, validation_scores, strict=False)
        if task.seen is not None
    ]:
        facts["seen_offset"] = float(np.mean(offsets))
    figures, outcomes = [], []
    for fold, fold_scores in zip(folds, scores, strict=True):
        task, truth = fold.final, truth_of(fold.final, labelling)
        if task.seen is not None:
            fold_scores = fold_scores - np.float32(facts["seen_offset"]) * task.seen
        if len(task.test):
            best, credit = metrics.predictions(fold_scores, truth)
            figures.append(_figures(task, fold_scores, credit, truth))
            outcomes.append([task.test, labelling.labels[task.test], task.candidates[best], credit])
    if figures:
        facts |= {name: float(np.mean([each[name] for each in figures])) for name in figures[0]}
        names = ("images", "labels", "predicted", "credit")
        columns = map(np.concatenate, zip(*outcomes, strict=True))
        arrays |= {f"test/{name}": column for name, column in zip(names, columns, strict=True)}
    final = folds[0].final
    facts |= {"n_train": len(final.train), "n_test": len(final.test)}
    return Record(facts, arrays | {"candidates": final.candidates})


def embedding_measures(
    task: Task, labelling: Labelling, embedded: Matrix, attributes: Mask | None
) -> Record:
    """Measures of the test images in the embedding's space, where attributes are its axes."""
    labels = labelling.labels[task.test]
    facts: dict[str, Any] = {"image_to_image_map": metrics.image_search_precision(embedded, labels)}
    arrays = {}
    if attributes is not None:
        areas = metrics.attribute_auc(embedded, attributes[labels])
        trained = attributes[np.unique(labelling.labels[task.train])]
        areas[trained.all(axis=0) | ~trained.any(axis=0)] = np.nan
        measured = areas[~np.isnan(areas)]
        facts["attribute_auc"] = float(measured.mean()) if len(measured) else np.nan
        facts["attributes_skipped"] = len(areas) - len(measured)
        top = task.test[np.argsort(-embedded, axis=0)[:TOP_IMAGES].T]
        arrays = {"attributes/auc": areas, "attributes/top_images": top}
    return Record({name: value for name, value in facts.items() if not np.isnan(value)}, arrays)
