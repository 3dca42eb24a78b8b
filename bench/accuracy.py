"""The figures of docs/accuracy.md, and prototypes beside tuned logistic regression."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import h5py
import numpy as np
from sklearn.linear_model import LogisticRegressionCV

from bench.timing import measure
from fvpipe import LabelEmbeddingClassifier
from fvpipe.arrays import Indices, Matrix
from fvpipe.datasets.dataset import Dataset
from fvpipe.datasets.load import load_dataset
from fvpipe.datasets.manifest import built_in_manifests, read_manifest
from fvpipe.embeddings.attributes import Attributes
from fvpipe.embeddings.base import Descriptions
from fvpipe.embeddings.names import NameVectors
from fvpipe.embeddings.transform import Transformed, TransformSpec
from fvpipe.encoders.recipes import find_encoder
from fvpipe.evaluation.metrics import class_accuracy
from fvpipe.evaluation.protocols.base import seen_and_unseen_images
from fvpipe.methods.prototypes import Prototypes
from fvpipe.methods.together import Together
from fvpipe.stages.embed import describe

N_DRAWS = 20
PROTOCOLS = (
    "",
    "--protocol generalized",
    "--protocol few-shot --shots 1",
    "--protocol few-shot --shots 5",
    "--protocol transductive",
    "--protocol transductive --equal-sizes",
)


@dataclass(frozen=True)
class Bench:
    dataset: str
    root: Path
    split: str
    features: str
    work: Path
    embedding: tuple[str, ...]  # as options

    def run(self, command: str, *options: object) -> Any:
        where = ("--dataset", self.dataset, "--root", self.root, "--split", self.split)
        return measure(command, *where, "--work", self.work, "--features", self.features, *options)

    def load(self) -> tuple[Dataset, Matrix, Indices]:
        """With copies of a photograph left in."""
        manifest = built_in_manifests().get(self.dataset) or read_manifest(Path(self.dataset))
        with TemporaryDirectory() as scratch:
            dataset = load_dataset(manifest, self.root, Path(scratch), self.split)
            self.run("encode", "--out", path := Path(scratch, "vectors.h5"))
            with h5py.File(path) as file:
                return dataset, file["features"][:], dataset.labelling.labels


def _protocols(bench: Bench) -> None:
    for options in PROTOCOLS:
        result = bench.run(
            "train", "--method", "prototypes", *bench.embedding, *options.split(), "--json"
        )
        record = json.loads(result.output)
        names = ("class_accuracy", "seen", "unseen", "harmonic", "chance")
        figures = ", ".join(f"{name} {record[name]:.1f}" for name in names if name in record)
        click.echo(f"{options or 'zero-shot'}: {figures}; {result}")


def _skewed(bench: Bench) -> None:
    """Draws from the unseen classes' images, always ranked against every unseen class."""
    (dataset, X, y), rng = bench.load(), np.random.default_rng(0)
    train, test = seen_and_unseen_images(dataset.labelling)
    embedding = Transformed(Attributes(), TransformSpec(sqrt=True, centre=True))
    phi = embedding.fit(describe(dataset), ~dataset.labelling.unseen).transform(describe(dataset))
    method, classes = Prototypes().fit(X[train], y[train], phi), np.unique(y[test])
    members = [test[y[test] == each] for each in classes]

    def sized(share: Callable[[int], float]) -> Indices:
        drawn = (rng.permutation(members[each]) for each in rng.permutation(len(members)))
        return np.concatenate([r[: int(np.ceil(len(r) * share(i)))] for i, r in enumerate(drawn)])

    draws: dict[str, Callable[[], Indices]] = {
        "Zipf sizes": lambda: sized(lambda rank: 1 / (rank + 1)),
        "15 classes": lambda: sized(lambda rank: rank < 15),
        "3 classes": lambda: sized(lambda rank: rank < 3),
        "40 images": lambda: rng.choice(test, 40, replace=False),
    }
    for name, draw in draws.items():
        accuracies = [
            [
                class_accuracy(
                    classes[each.decision_function(X[rows], classes).argmax(1)] == y[rows], y[rows]
                )
                for each in (method, Together(method=method))
            ]
            for rows in (draw() for _ in range(N_DRAWS))
        ]
        alone, joint = np.mean(accuracies, axis=0)
        chance = 100 / len(classes)
        click.echo(f"{name}: {alone:.1f} one at a time, {joint:.1f} together, chance {chance:.1f}")


def _logistic(bench: Bench) -> None:
    """The full protocol with no embedding. Each classifier's time includes its search."""
    dataset, X, y = bench.load()
    test = dataset.labelling.held_out
    for classifier in (
        LabelEmbeddingClassifier(method="prototypes", random_state=0),
        LogisticRegressionCV(Cs=[1, 10, 100, 1000], cv=3),
    ):
        start = time.process_time()
        classifier.fit(X[~test], y[~test])
        seconds, right = time.process_time() - start, classifier.predict(X[test]) == y[test]
        score = class_accuracy(right, y[test])
        click.echo(f"{type(classifier).__name__}: {score:.1f}, {seconds:.2f} CPU s")


def _names(bench: Bench) -> None:
    """Every image against every class, with no training image."""
    dataset, X, y = bench.load()
    phi = NameVectors.of(find_encoder(bench.features)).embed(Descriptions(dataset.classes))
    best = Prototypes(names_start=0).fit(X[:0], y[:0], phi).decision_function(X).argmax(axis=1)
    click.echo(f"Names alone: {class_accuracy(best == y, y):.1f}, chance {100 / len(phi):.1f}")


CASES = {"protocols": _protocols, "skewed": _skewed, "logistic": _logistic, "names": _names}


@click.command()
@click.argument("cases", nargs=-1, required=True, type=click.Choice(list(CASES)))
@click.option("--dataset", default="cub", help="A built-in data set, or a manifest.")
@click.option("--root", type=Path, help="Where a built-in data set lies.")
@click.option("--split", default="standard")
@click.option("--features", default="deep")
@click.option("--embedding", help="For `protocols`.")
@click.option("--work", type=Path, default="work")
def accuracy(
    cases: tuple[str, ...],
    dataset: str,
    root: Path | None,
    split: str,
    features: str,
    embedding: str | None,
    work: Path,
) -> None:
    """Mean accuracy per class of prototypes, in per cent."""
    options = ("--embedding", embedding) if embedding else ()
    bench = Bench(dataset, root or Path(dataset).parent, split, features, work, options)
    for name in cases:
        CASES[name](bench)
