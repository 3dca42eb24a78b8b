"""A run's result: its figures, and what its stored predictions tell beyond them."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from fvpipe.cache.step import Step, Stored
from fvpipe.evaluation.metrics import tree_distances
from fvpipe.selection.choice import Choice
from fvpipe.selection.run import Run
from fvpipe.settings import from_table
from fvpipe.stages.stages import Stages


@dataclass(frozen=True)
class Result:
    """Its methods need `step` to be built."""

    stages: Stages
    run: Run
    features: Any
    step: Step
    trainings: list[Step]  # `step` itself, or those whose scores it combines

    def record(self) -> dict[str, Any]:
        """As `train --json` prints it."""
        run, dataset, facts = self.run, self.stages.dataset, self.step.file.facts()
        choices = [from_table(Choice, each, "A stored result") for each in facts.pop("choices")]
        scores = [choice.score for choice in choices if choice.score is not None]
        record = {
            "dataset": dataset.name,
            "title": dataset.title,
            "split": dataset.split,
            "method": run.method,
            "protocol": run.protocol.name,
            "features": run.features,
            "seed": run.seed,
        }
        options = vars(run.protocol)
        record |= {name: options[name] for name in ("shots", "equal_sizes") if name in options}
        record |= {"fraction": options["fraction"]} if options.get("fraction", 1) < 1 else {}
        return (
            record
            | facts
            | {
                "validation": sum(scores) / len(scores) if scores else None,
                "chosen": " | ".join(map(str, choices))
                if len(choices) <= 2
                else "anew in each fold",
                "fingerprint": self.stages.fingerprint,
                "skipped": list(dataset.skipped),
                "copies": self.stages.twins,
            }
        )

    def outcomes(self) -> tuple[np.ndarray, ...]:
        """Each test image's class, the predicted one, and its credit."""
        arrays, none = self.step.file.read("test/").arrays, np.empty(0, int)
        return tuple(arrays.get(f"test/{name}", none) for name in ("labels", "predicted", "credit"))

    def per_class(self) -> dict[str, float]:
        labels, _, credit = self.outcomes()
        counts, hits = np.bincount(labels), np.bincount(labels, credit)
        return {
            self.stages.dataset.classes[c]: float(100 * hits[c] / counts[c])
            for c in np.flatnonzero(counts)
        }

    def confusion(self) -> list[list[object]]:
        """A header, then a row of counts for each true class."""
        labels, predicted, _ = (each.tolist() for each in self.outcomes())
        counts, columns = (
            Counter(zip(labels, predicted, strict=True)),
            sorted({*labels, *predicted}),
        )
        rows = [
            [self.stages.dataset.classes[y], *(counts[y, c] for c in columns)]
            for y in sorted(set(labels))
        ]
        return [["true class", *(self.stages.dataset.classes[c] for c in columns)], *rows]

    def hierarchical(self, hierarchy: Stored) -> dict[str, float]:
        """The mean tree distance to the true class, over all images and over the mistakes."""
        labels, predicted, credit = self.outcomes()
        wrong = (credit < 1) & (labels != predicted)
        ancestors = hierarchy.read("values").arrays["values"]
        distances = tree_distances(ancestors, labels[wrong], predicted[wrong]).astype(float)
        total, n_errors = float(distances.sum()), max(len(distances), 1)
        return {
            "hierarchical_loss": total / max(len(labels), 1),
            "error_distance": total / n_errors,
            "error_distance_se": float(np.linalg.norm(distances - total / n_errors)) / n_errors,
        }
