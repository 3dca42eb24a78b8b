"""One fold of a run: choose on its validation tasks, then fit on all its training images."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from fvpipe.arrays import Matrix
from fvpipe.datasets.dataset import Labelling
from fvpipe.errors import FvpipeError
from fvpipe.experiments.embedding import Embedder, Part, RawSources
from fvpipe.experiments.metrics import Truth, best_offset, class_accuracy, predictions
from fvpipe.experiments.protocols import Fold, Task
from fvpipe.experiments.run import Run
from fvpipe.learning.learners import find_learner
from fvpipe.learning.problem import Fitted, Problem, WarmStart
from fvpipe.learning.scorer import Scorer
from fvpipe.learning.search import search
from fvpipe.learning.store import Store


@dataclass(frozen=True)
class Choice:
    """Everything that validation decided."""

    parts: tuple[Part, ...]
    objective: str
    settings: dict[str, float] = field(default_factory=dict)
    score: float | None = None  # on validation

    def __str__(self) -> str:
        settings = "".join(f", {name} {value:g}" for name, value in self.settings.items())
        return f"{' + '.join(map(str, self.parts))}; {self.objective}{settings}"


def best_choice(choices: Sequence[Choice]) -> Choice:
    return max(choices, key=lambda choice: choice.score or 0)


def truth_of(task: Task, labelling: Labelling) -> Truth:
    more = {}
    for row, image in enumerate(task.test.tolist() if labelling.more_labels else ()):
        if image in labelling.more_labels:
            more[row] = np.flatnonzero(np.isin(task.candidates, labelling.more_labels[image]))
    labels = task.candidates.searchsorted(labelling.labels[task.test])
    return Truth(labels, {row: columns.tolist() for row, columns in more.items()})


def task_scores(task: Task, scorer: Scorer, projections: Matrix) -> Matrix | None:
    """None if training diverged."""
    with np.errstate(all="ignore"):
        scores = scorer.scores(projections, scorer.embedding[task.candidates])
        if not np.isfinite(scores.sum()):
            return None
    return scores if task.lexicon is None else np.where(task.lexicon, scores, -np.inf)


def _judge(task: Task, truth: Truth, scorer: Scorer, projections: Matrix) -> float:
    scores = task_scores(task, scorer, projections)
    if scores is None:
        return -np.inf
    if task.seen is not None:
        return best_offset(scores, truth, task.seen)[1]
    return class_accuracy(predictions(scores, truth)[1], truth.labels)


class Trainer:
    def __init__(
        self,
        run: Run,
        store: Store,
        labelling: Labelling,
        raw: RawSources,
        fold: Fold,
        warm: Choice | None = None,
    ) -> None:
        self.run, self.store, self.labelling, self.fold = run, store, labelling, fold
        training = np.isin(np.arange(len(labelling.unseen)), labelling.labels[fold.final.train])
        if run.protocol == "few-shot":  # the same embedding as the zero-shot run's
            training = ~labelling.unseen
        self.embed, self.warm = Embedder(raw, training, run.seed, run.fusion), warm
        self._problems: list[Problem] = []  # of validation, kept for their solved systems

    def _problem(self, task: Task, embedding: Matrix) -> Problem:
        more, warm_start = self.labelling.more_labels, None
        trained = set(self.labelling.labels[task.train].tolist())
        if self.warm:
            background = task.train if task.background is None else task.background
            positions = task.train.searchsorted(background)
            warm_start = WarmStart(positions, self.embed(self.warm.parts), self.warm.settings)
        return Problem(
            self.store.view(task.train, task.test),
            self.labelling.labels[task.train],
            embedding,
            self.run.seed,
            {
                position: tuple(label for label in more[image] if label in trained)
                for position, image in enumerate(task.train.tolist() if more else ())
                if image in more
            },
            self.run.margin == "distance",
            warm_start,
            task.candidates if task.background is not None else None,
        )

    def tune(self, parts: tuple[Part, ...], objective: str) -> Choice:
        """The best settings for one embedding and one objective."""
        tasks, embedding = self.fold.validation, self.embed(parts)
        self._problems = self._problems or [self._problem(task, embedding) for task in tasks]
        problems = [
            (replace(problem, embedding=embedding), partial(_judge, t, truth_of(t, self.labelling)))
            for problem, t in zip(self._problems, tasks, strict=True)
        ]
        learner = find_learner(self.run.compatibility, objective)
        own: dict[str, tuple[float, ...]] = {
            k: v for k, v in self.run.grid.items() if k in learner.grid
        }
        settings, score = search(learner, learner.grid | own, problems)
        return Choice(parts, objective, settings, None if np.isnan(score) else score)

    def fit(self, choice: Choice, task: Task) -> tuple[Fitted, Matrix]:
        """The model of `task`'s training images, and its scores of the task's test images."""
        self._problems = []
        learner = find_learner(self.run.compatibility, choice.objective)
        fitted = learner.fit(self._problem(task, self.embed(choice.parts)), choice.settings)
        scores = task_scores(task, fitted.scorer, fitted.watched())
        if scores is None:
            raise FvpipeError(f"Training diverged with {choice}. Lower it with --set rate=...")
        return fitted, scores
