"""Variants of a Fisher recipe, cross-validated on the training images of seen classes."""

import time
import tomllib
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import RepeatedStratifiedKFold, ShuffleSplit
from sklearn.preprocessing import KernelCenterer

from fvpipe.arrays import Indices, Matrix, unit_rows
from fvpipe.cache.workers import keep_freed_memory
from fvpipe.datasets.load import load_dataset
from fvpipe.datasets.manifest import built_in_manifests, read_manifest
from fvpipe.encoders.base import Encoder
from fvpipe.encoders.fisher.patches import Patches
from fvpipe.encoders.recipes import encoder_from_table, encoder_to_table, find_encoder
from fvpipe.threads import one_thread

PENALTY = 0.3


def _encoder(variant: str) -> Encoder:
    name, *changes = variant.split("+")
    table = encoder_to_table(find_encoder(name))
    of_patches = {field.name for field in fields(Patches)}
    for setting, value in tomllib.loads("\n".join(changes)).items():
        (table["patches"] if setting in of_patches else table)[setting] = value
    return encoder_from_table(table, variant)


def ridge_scores(gram: Matrix, train: Indices, test: Indices, targets: Matrix) -> Matrix:
    """Ridge regression from vectors, centred on the `train` rows and of unit length."""
    centring = KernelCenterer().fit(gram[np.ix_(train, train)])
    lengths = np.sqrt(gram.diagonal() - 2 * gram[:, train].mean(axis=1) + centring.K_fit_all_)
    kernel = centring.transform(gram[:, train]) / np.outer(lengths, lengths[train])
    return kernel[test] @ np.linalg.solve(kernel[train] + PENALTY * np.eye(len(train)), targets)


def known_class_accuracy(gram: Matrix, labels: Indices) -> float:
    folds = RepeatedStratifiedKFold(n_splits=7, n_repeats=3, random_state=0)
    truth, guesses = [], []
    for train, test in folds.split(labels, labels):
        targets = np.eye(labels.max() + 1)[labels[train]]
        guesses += list(ridge_scores(gram, train, test, targets).argmax(axis=1))
        truth += list(labels[test])
    return balanced_accuracy_score(truth, guesses)


def zero_shot_accuracy(gram: Matrix, labels: Indices, attributes: Matrix) -> float:
    """ESZSL on square-rooted, centred attributes, with a third of the classes held out."""
    roots = np.sqrt(attributes.clip(0))
    phi, scores = unit_rows(roots - roots.mean(axis=0)), []
    for seen, unseen in ShuffleSplit(20, test_size=1 / 3, random_state=0).split(phi):
        train, test = (np.flatnonzero(np.isin(labels, each)) for each in (seen, unseen))
        mixing = np.linalg.solve(phi[seen] @ phi[seen].T + np.eye(len(seen)), phi[seen])
        targets = (labels[train, None] == seen) @ mixing @ phi[unseen].T
        guesses = unseen[ridge_scores(gram, train, test, targets).argmax(axis=1)]
        scores.append(balanced_accuracy_score(labels[test], guesses))
    return float(np.mean(scores))


@click.command()
@click.option("--dataset", required=True, help="A manifest file, or a built-in name such as cub.")
@click.option("--root", type=Path, help="The folder of a built-in data set.")
@click.option("--every", default=1, help="Use only every nth seen class.")
@click.argument("variants", nargs=-1, required=True)
def ablation(dataset: str, root: Path | None, every: int, variants: tuple[str, ...]) -> None:
    """Mean per-class accuracy of VARIANTS, such as 64k or fv-plus+zoom=0+gaussians=64.

    No test image is read.
    """
    manifest = built_in_manifests().get(dataset) or read_manifest(Path(dataset))
    with TemporaryDirectory() as scratch, one_thread():
        keep_freed_memory()
        found = load_dataset(manifest, root or Path(dataset).parent, Path(scratch), None)
        rows, labels = found.labelling.always_training, found.labelling.labels
        classes = np.unique(labels[rows])[::every]
        rows = rows[np.isin(labels[rows], classes)]
        files, labels = found.image_files(rows), classes.searchsorted(labels[rows])
        click.echo(
            f"{len(rows)} images of {len(classes)} classes. Chance is {1 / len(classes):.1%} "
            f"on known classes and {1 / np.ceil(len(classes) / 3):.1%} zero-shot."
        )
        for variant, encoder in {each: _encoder(each) for each in variants}.items():
            encoder.fit(files)
            start = time.process_time()
            vectors = encoder.transform(files)
            milliseconds = 1000 * (time.process_time() - start) / len(files)
            gram = (vectors @ vectors.T).astype(float)
            line = f"{variant}: {known_class_accuracy(gram, labels):.1%} on known classes"
            if found.attributes:
                attributes = found.attributes.values[classes]
                line += f", {zero_shot_accuracy(gram, labels, attributes):.1%} zero-shot"
            click.echo(f"{line}, {milliseconds:.0f} ms an image")
