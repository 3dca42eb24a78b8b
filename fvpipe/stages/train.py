"""The `train` stage, as a worker runs it: choose on validation, fit, and score the test images."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from functools import lru_cache
from typing import Any

import numpy as np

from fvpipe.arrays import Indices, Matrix
from fvpipe.cache.step import Stored
from fvpipe.datasets.dataset import Labelling
from fvpipe.embeddings.base import Descriptions
from fvpipe.embeddings.transform import binarise
from fvpipe.errors import collecting_notices, notify
from fvpipe.evaluation.figures import embedding_measures, evaluate
from fvpipe.evaluation.protocols.transductive import Transductive
from fvpipe.evaluation.splits import Split
from fvpipe.files.records import Record
from fvpipe.methods.calibration import held_out_scores
from fvpipe.methods.prototypes import Prototypes
from fvpipe.methods.together import Together
from fvpipe.model.model import Model
from fvpipe.selection.choice import Choice
from fvpipe.selection.run import Run
from fvpipe.selection.selection import Selection
from fvpipe.settings import from_table
from fvpipe.solvers.dual import GramRows
from fvpipe.solvers.primal import Rows
from fvpipe.stages.embed import load_source
from fvpipe.stages.vectors import StoredVectors

VERSION = 6
MOST_MEASURED_DIMS = 4096  # test images are held in the embedding's space to measure them there


def stored_choices(result: Stored) -> list[Choice]:
    """One for each split of a finished run, or for each part of a late fusion."""
    return [from_table(Choice, each, str(result.path)) for each in result.facts()["choices"]]


@lru_cache(maxsize=1)
def _shared_by_runs(vectors_key: str) -> dict[Any, Any]:
    """A worker keeps the warm starts that the runs of a figure have in common."""
    return {}


def open_rows(stored: StoredVectors) -> Rows:
    if (gram := stored.gram) is None:
        return Rows(stored.vectors)
    return GramRows(stored.vectors, gram, shared=_shared_by_runs(stored.key))


def open_selection(
    run: Run,
    labelling: Labelling,
    split: Split,
    embeddings: dict[str, dict[str, Stored]],
    warm: Stored | None,
) -> Selection:
    sources = {
        name: {k: load_source(file) for k, file in each.items()}
        for name, each in embeddings.items()
    }
    names = next(source.classes_ for each in sources.values() for source in each.values())
    # Few-shot runs keep the zero-shot run's embedding, so the shots' classes do not count.
    trained = labelling.labels[split.train]
    seen = ~labelling.unseen if split.novel else np.isin(np.arange(len(names)), trained)
    return Selection(
        run, Descriptions(names), sources, seen, stored_choices(warm)[0] if warm else None
    )


def _measures(
    selection: Selection, choice: Choice, model: Model, split: Split, test: Rows, y: Indices
) -> Record:
    """What only the fitted model can tell."""
    phi, (part, *others) = model.class_embeddings, choice.parts
    told = split.candidates  # apart by their embeddings alone
    told = np.setdiff1d(told, y[split.train]) if isinstance(model.method, Prototypes) else told
    n_twins = len(told) - len({row.tobytes() for row in phi[told]})
    if n_twins and selection.run.learner.zero_shot:
        notify(f"{n_twins} class(es) have another's embedding; they tie, and share the credit.")
    facts = {"twin_classes": n_twins}
    measurable = selection.run.protocol.name == "zero-shot" and len(split.candidates) > 1
    measurable &= phi.shape[1] <= MOST_MEASURED_DIMS
    if not measurable or (embedded := model.method.embed_images(test)) is None:
        return Record(facts)
    attributes = None
    if part.source == "attributes" and part.transform.keeps_dimensions and not others:
        attributes = binarise(selection.sources["attributes"][""].values_)
    measures = embedding_measures(split, y, embedded, attributes)
    return Record(facts | measures.facts, measures.arrays)


def train(
    settings: Run,
    labelling: Labelling,
    vectors: StoredVectors,
    store: str,
    embeddings: dict[str, dict[str, Stored]],
    warm: Stored | None = None,
    tuned: Stored | None = None,
    only: int | None = None,
) -> Record:
    """`store` counts in the key, as the solvers round differently.

    `warm` is the result of the ALE that W starts from, `tuned` that of the run whose choices
    are reused, and `only` the one split to run."""
    start, X, y = time.perf_counter(), open_rows(vectors), labelling.y
    splits = list(enumerate(settings.protocol.splits(labelling)))
    splits = splits if only is None else [splits[only]]
    choices, scores, held_out = [], [], []
    with collecting_notices() as notices:
        for index, split in splits:
            selection = open_selection(settings, labelling, split, embeddings, warm)
            (rows, test), labels = X.split(split.train, split.test), split.training_labels(y)
            kept = stored_choices(tuned)[index] if tuned else None
            choice = kept or selection.choose(rows, labels, split.validation)
            rows.memo.clear()  # the validation splits' matrices
            model = selection.model(choice, split)
            if split.seen is not None:
                training = rows, labels, model.class_embeddings
                held_out += [held_out_scores(model.method, v, *training) for v in split.validation]
            model.fit(rows, labels)
            scorer = model.method
            if isinstance(settings.protocol, Transductive):
                scorer = Together(method=scorer, equal_sizes=settings.protocol.equal_sizes)
            scores.append(split.checked(scorer.decision_function(test, split.candidates)))
            choices.append(asdict(choice))
        result = evaluate([split for _, split in splits], y, scores, held_out)
        extras = _measures(selection, choice, model, split, test, y)
    facts = {
        "choices": choices,
        "store": store,
        "seconds": time.perf_counter() - start,
        "notices": notices,
    }
    return Record(result.facts | extras.facts | facts, result.arrays | extras.arrays)


def combine(settings: Run, labelling: Labelling, parts: Sequence[Stored], average: bool) -> Record:
    """From stored scores, with no training: a late fusion's average, or one part for each split."""
    records = [part.read(("scores", "validation_scores")) for part in parts]

    def scores(group: str) -> list[Matrix]:
        count = sum(name.startswith(group) for name in records[0].arrays)
        each: Any = [[record.arrays[f"{group}/{i}"] for record in records] for i in range(count)]
        return (
            [np.mean(group, axis=0) for group in each] if average else [a for g in each for a in g]
        )

    splits, y = settings.protocol.splits(labelling), labelling.y
    result = evaluate(splits, y, scores("scores"), scores("validation_scores"))
    facts = {
        "choices": [record.facts["choices"][0] for record in records],
        "seconds": 0.0 if average else sum(record.facts["seconds"] for record in records),
        "notices": list(dict.fromkeys(each for r in records for each in r.facts["notices"])),
    }
    return Record(result.facts | facts, result.arrays)
