"""The figures of docs/trust.md.

The manifest needs attributes and unseen classes. `fvpipe train FOLDER` gets the training half of
the seen classes. Their other half are the known photographs, and the unseen classes the foreign.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import roc_auc_score

from fvpipe import load_model
from fvpipe.arrays import Indices, Matrix
from fvpipe.cache.workspace import Workspace
from fvpipe.datasets.dataset import Dataset
from fvpipe.files.sheets import to_csv
from fvpipe.model.model import Model
from fvpipe.stages.registry import open_datasets
from fvpipe.stages.stages import Stages

Labelled = tuple[Matrix, Any]  # vectors, and the names of their classes
Figures = dict[str, Any]
N_BINS = 15
MOST_ADDED = 8  # foreign classes, each added on its own


def train(work: Path, *arguments: Any) -> dict[str, Any]:
    words: list[Any] = [sys.executable, "-m", "fvpipe", "train", "--json", "--work", work]
    return json.loads(
        subprocess.run([*words, *arguments], check=True, stdout=subprocess.PIPE).stdout
    )


def link(dataset: Dataset, rows: Indices, folder: Path) -> Path:
    for row in rows:
        (path := folder / dataset.paths[row]).parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(dataset.folder / dataset.paths[row])
    return folder


def sheet(dataset: Dataset, classes: Any, path: Path) -> Path:
    assert dataset.attributes, "the manifest needs attributes"
    rows = [[dataset.classes[c], *dataset.attributes.values[c]] for c in classes]
    path.write_text(to_csv([["class", *dataset.attributes.names], *rows]))
    return path


def logistic_regression(X: Matrix, y: Any, test: Matrix) -> Any:
    """Tuned by cross-validation. Long vectors are first rotated into the training images' span."""
    if X.shape[1] > len(X):
        values, axes = np.linalg.eigh((X @ X.T).astype(float))
        axes = axes / np.sqrt(np.maximum(values, 1e-6))
        X, test = X @ X.T @ axes, test @ X.T @ axes
    tuned = LogisticRegressionCV(Cs=[1, 10, 100, 1000, 10000], cv=3, max_iter=300)
    return tuned.fit(X, y).predict(test)


def outcomes(model: Model, vectors: Matrix, names: Any) -> Matrix:
    """For each photograph: right, declined, its familiarity and the best probability."""
    found: Any = zip(model.predict_vectors(vectors, top=1), names, strict=True)
    rows = [(p.classes[0] == n, not p.answer, p.familiarity, p.probabilities[0]) for p, n in found]
    return np.array(rows, float).T


def known_and_foreign(model: Model, known: Labelled, foreign: Labelled) -> Figures:
    right, declined, scores, chances = outcomes(model, *known)
    _, refused, foreign_scores, _ = outcomes(model, *foreign)
    gaps = np.bincount(np.minimum(chances * N_BINS, N_BINS - 1).astype(int), chances - right)
    is_known = np.repeat([1, 0], [len(scores), len(foreign_scores)])
    noise = np.random.default_rng(0).integers(256, size=(300, 200, 3), dtype=np.uint8)
    frames = [0 * noise, noise // 32, noise]
    return {
        "accuracy": 100 * right.mean(),
        "accuracy where it answers": 100 * right[declined == 0].mean(),
        "mean best probability": 100 * chances.mean(),
        "calibration error": np.abs(gaps).sum() / len(right),
        "AUC, known against foreign": roc_auc_score(is_known, np.append(scores, foreign_scores)),
        "foreign declined": 100 * refused.mean(),
        "known declined at 5, 10 and 20%": [
            100 * outcomes(model.declining(rate), *known)[1].mean() for rate in (0.05, 0.1, 0.2)
        ],
        "black, nearly black and noise frames": [
            each.declined for each in model.predict(frames, n_jobs=1)
        ],
    }


def growth(
    plain: Model, described: Model, dataset: Dataset, take: Any, known: Labelled, scratch: Path
) -> Figures:
    """Means over the added classes of: new class right, new class declined, old classes' loss."""
    labels, found = dataset.labelling.labels, dict[str, list[Any]]()
    before = {model: outcomes(model, *known)[0].mean() for model in (plain, described)}
    for c in np.flatnonzero(dataset.labelling.unseen)[:MOST_ADDED]:
        rows = np.random.default_rng(c).permutation(np.flatnonzero(labels == c))
        new = take(rows[3:])
        with_row = described.with_classes(sheet(dataset, [c], scratch / "new.csv"))
        grown = {"description": (described, with_row)}
        for n in (1, 3):
            folder = link(dataset, rows[:n], scratch / f"{c} {n}")
            grown[f"description and {n}"] = described, with_row.with_examples(folder, n_jobs=1)
            grown[f"{n} alone"] = plain, plain.with_examples(folder, n_jobs=1)
        for name, (old, model) in grown.items():
            loss = before[old] - outcomes(model, *known)[0].mean()
            found.setdefault(name, []).append([*outcomes(model, *new)[:2].mean(axis=1), loss])
    five, start = link(dataset, rows[:5], scratch / "five"), time.process_time()
    plain.with_examples(five, n_jobs=1).save(scratch / "grown.h5")
    seconds = {"CPU seconds to add five and save": time.process_time() - start}
    means = {f"new class, {name}": 100 * np.mean(each, axis=0) for name, each in found.items()}
    worst = [100 * max(loss for *_, loss in each) for each in found.values()]
    return means | {"worst loss of the old classes, in that order": worst} | seconds


def measure(manifest: str, features: str, work: Path, scratch: Path) -> Iterator[Figures]:
    # A small model carries the vocabulary, so that every photograph is encoded only once.
    small = ("--method", "prototypes", "--protocol", "full", "--fraction", "0.01")
    train(work, "--dataset", manifest, "--features", features, *small, "--out", scratch / "e.h5")
    workspace = Workspace(work.resolve())
    stages = Stages(workspace, open_datasets(workspace, [manifest])[0][0])
    dataset, vectors, labelling = (
        stages.dataset, stages.features(features).vectors, stages.dataset.labelling
    )  # fmt: skip

    def take(rows: Indices) -> Labelled:
        return vectors[rows], np.array(dataset.classes)[labelling.labels[rows]]

    is_foreign = labelling.unseen[labelling.labels]
    known = take(np.flatnonzero(labelling.held_out & ~is_foreign))
    photos = link(dataset, labelling.always_training, scratch / "photos")
    table = sheet(dataset, np.flatnonzero(~labelling.unseen), scratch / "old.csv")
    common = (work, photos, "--encoder", scratch / "e.h5", "--out")
    record = train(*common, scratch / "plain.h5")
    train(*common, scratch / "described.h5", "--attributes", table)
    plain, described = (load_model(scratch / f"{name}.h5") for name in ("plain", "described"))
    rival = logistic_regression(*take(labelling.always_training), known[0])
    yield {
        "training, known and foreign photographs": [
            record["n_train"],
            len(rival),
            is_foreign.sum(),
        ],
        "chance": record["chance"],
        "printed estimate and interval": [record["class_accuracy"], *record["interval"]],
        "printed foreign declined": record["declines_foreign"],
        "logistic regression": 100 * np.mean(rival == known[1]),
        "accuracy with attributes": 100 * outcomes(described, *known)[0].mean(),
    } | known_and_foreign(plain, known, take(np.flatnonzero(is_foreign)))
    yield growth(plain, described, dataset, take, known, scratch)


@click.command()
@click.argument("manifest")
@click.option("--features", default="deep")
@click.option("--work", type=Path, default="work")
def trust(manifest: str, features: str, work: Path) -> None:
    """Accuracy, calibration, declining and growth of a folder's model."""
    with tempfile.TemporaryDirectory() as folder:
        for figures in measure(manifest, features, work, Path(folder)):
            for name, value in figures.items():
                click.echo(f"{name}: {value if 'frames' in name else np.round(value, 3)}")
