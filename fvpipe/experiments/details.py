"""What any finished run can tell beyond its accuracy, from its stored predictions."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from fvpipe.cache.step import Stored
from fvpipe.experiments.metrics import tree_distances


@dataclass(frozen=True)
class Outcomes:
    classes: tuple[str, ...]
    result: Stored

    def _test(self) -> tuple[np.ndarray, ...]:
        arrays, none = self.result.read("test/").arrays, np.empty(0, int)
        return tuple(arrays.get(f"test/{name}", none) for name in ("labels", "predicted", "credit"))

    def per_class(self) -> dict[str, float]:
        labels, _, credit = self._test()
        counts, hits = np.bincount(labels), np.bincount(labels, credit)
        return {self.classes[c]: float(100 * hits[c] / counts[c]) for c in np.flatnonzero(counts)}

    def confusion(self) -> list[list[object]]:
        """A header, then a row of counts for each true class."""
        labels, predicted, _ = (each.tolist() for each in self._test())
        counts, columns = (
            Counter(zip(labels, predicted, strict=True)),
            sorted({*labels, *predicted}),
        )
        rows = [[self.classes[y], *(counts[y, c] for c in columns)] for y in sorted(set(labels))]
        return [["true class", *(self.classes[c] for c in columns)], *rows]

    def hierarchical(self, hierarchy: Stored) -> dict[str, float]:
        """The mean tree distance to the true class, over all images and over the mistakes."""
        labels, predicted, credit = self._test()
        wrong = (credit < 1) & (labels != predicted)
        ancestors = hierarchy.read("values").arrays["values"]
        distances = tree_distances(ancestors, labels[wrong], predicted[wrong]).astype(float)
        total, n_errors = float(distances.sum()), max(len(distances), 1)
        return {
            "hierarchical_loss": total / max(len(labels), 1),
            "error_distance": total / n_errors,
            "error_distance_se": float(np.linalg.norm(distances - total / n_errors)) / n_errors,
        }
