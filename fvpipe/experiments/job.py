"""What a worker does for one run. A Job holds files and labels, so it is light to send."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fvpipe.cache.step import Stored
from fvpipe.datasets.dataset import Labelling
from fvpipe.embeddings.transform import binarise
from fvpipe.experiments.evaluation import embedding_measures, evaluate
from fvpipe.experiments.protocols import PROTOCOLS, Draw, Fold
from fvpipe.experiments.run import Run
from fvpipe.experiments.selection import AUTO_SPLITS, choose
from fvpipe.experiments.trainer import Choice, Trainer
from fvpipe.files.records import Record, map_array
from fvpipe.learning.gram_store import GramStore
from fvpipe.learning.problem import Fitted
from fvpipe.learning.store import Store, Vectors
from fvpipe.learning.weight_store import WeightStore
from fvpipe.settings import from_table

MOST_MEASURED_DIMS = 4096  # test images are held in the embedding's space to measure them there


def draw_folds(run: Run, labelling: Labelling, pool: int = 0) -> list[Fold]:
    n_splits = AUTO_SPLITS if run.automatic else 1
    draw = Draw(labelling, run.seed, run.shots, pool, run.fraction, n_splits)
    return PROTOCOLS[run.protocol].folds(draw)


def read_result(result: Stored) -> tuple[list[Choice], dict[str, Any]]:
    """What a finished run chose in each fold, and its other facts."""
    facts = result.facts()
    return [from_table(Choice, each, str(result.path)) for each in facts.pop("choices")], facts


def stored_choices(result: Stored) -> list[Choice]:
    return read_result(result)[0]


def _n_twins(fitted: Fitted, classes: np.ndarray) -> int:
    return len(classes) - len({row.tobytes() for row in fitted.scorer.embedding[classes]})


@dataclass(frozen=True)
class Job:
    run: Run
    labelling: Labelling
    pool: int
    vectors: Vectors
    gram: Stored | None  # None: the weight store
    sources: dict[str, dict[str, Stored]]
    warm: Stored | None = None
    tuned: Stored | None = None  # the run whose choices this one reuses

    def trainers(self) -> list[Trainer]:
        store: Store = WeightStore(self.vectors)
        if self.gram:
            store = GramStore(map_array(self.gram.path, "gram", "gram"), self.vectors)
        raw = {
            source: {name: file.read("values").arrays["values"] for name, file in variants.items()}
            for source, variants in self.sources.items()
        }
        warm = stored_choices(self.warm)[0] if self.warm else None
        folds = draw_folds(self.run, self.labelling, self.pool)
        return [Trainer(self.run, store, self.labelling, raw, fold, warm) for fold in folds]

    def _extras(self, trainer: Trainer, choice: Choice, fitted: Fitted) -> Record:
        task, (part, *others) = trainer.fold.final, choice.parts
        facts = {"twin_classes": _n_twins(fitted, task.candidates)}
        too_wide = fitted.scorer.embedding.shape[1] > MOST_MEASURED_DIMS
        if self.run.protocol != "zero-shot" or not len(task.test) or too_wide:
            return Record(facts)
        attributes = None
        if part.source == "attributes" and part.transform.keeps_dimensions and not others:
            attributes = binarise(trainer.embed.raw["attributes"][""])
        embedded = fitted.scorer.embed_images(fitted.watched())
        measures = embedding_measures(task, self.labelling, embedded, attributes)
        return Record(facts | measures.facts, measures.arrays)

    def __call__(self) -> Record:
        start, trainers = time.perf_counter(), self.trainers()
        choices, scores, validation_scores = [], [], []
        for index, trainer in enumerate(trainers):
            choices.append(stored_choices(self.tuned)[index] if self.tuned else choose(trainer))
            calibrated = [task for task in trainer.fold.validation if task.seen is not None]
            validation_scores += [trainer.fit(choices[-1], task)[1] for task in calibrated]
            fitted, fold_scores = trainer.fit(choices[-1], trainer.fold.final)
            scores.append(fold_scores)
        result = evaluate(
            [each.fold for each in trainers], self.labelling, scores, validation_scores
        )
        extras = self._extras(trainers[-1], choices[-1], fitted)
        facts = {
            "choices": [asdict(choice) for choice in choices],
            "store": "gram" if self.gram else "weights",
            "seconds": time.perf_counter() - start,
        }
        return Record(result.facts | extras.facts | facts, result.arrays | extras.arrays)


def fuse_late(run: Run, labelling: Labelling, pool: int, parts: Sequence[Stored]) -> Record:
    """Average the stored scores of runs on single embeddings: nothing is trained."""
    records = [part.read(("scores", "validation_scores")) for part in parts]

    def averaged(group: str) -> list[np.ndarray]:
        count = sum(name.startswith(group) for name in records[0].arrays)
        return [np.mean([r.arrays[f"{group}/{i}"] for r in records], axis=0) for i in range(count)]

    folds = draw_folds(run, labelling, pool)
    result = evaluate(folds, labelling, averaged("scores"), averaged("validation_scores"))
    choices = [record.facts["choices"][0] for record in records]
    return Record(result.facts | {"choices": choices, "seconds": 0.0}, result.arrays)
