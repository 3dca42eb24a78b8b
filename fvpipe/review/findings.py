"""What is worth a look in a labelled data set, most suspect first."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fvpipe.arrays import Indices, Mask
from fvpipe.datasets.dataset import Dataset
from fvpipe.display.chance import chance_text
from fvpipe.review.blanks import blank_frames
from fvpipe.review.duplicates import copy_groups
from fvpipe.review.held_out import HeldOut, hold_out
from fvpipe.solvers.primal import Rows, Vectors
from fvpipe.stages.twins import equal_rows

LEAST_DOUBT = np.log(2)
PROBABLE, POSSIBLE = 0.5, 0.1  # probabilities that a label is wrong
OUTLYING = 1 / 3  # of the median likeness
LEAST_CONFUSED, LEAST_CONFUSED_SHARE = 3, 0.05  # of two classes' photographs


@dataclass(frozen=True)
class ConfusedPair:
    classes: tuple[int, int]
    rows: list[int]  # those of either class that were taken for the other, most suspect first
    n_images: int  # of the two classes


@dataclass(frozen=True)
class Finding:
    kind: Literal["label", "duplicate", "outlier"]
    row: int
    suggestion: int | None = None  # a class
    probability: float | None = None  # that the label is wrong
    original: int | None = None  # the row that it is a copy of
    is_exact: bool = False  # that copy
    is_blank: bool = False
    confused: ConfusedPair | None = None  # on the pair's most suspect photograph


@dataclass(frozen=True)
class Review:
    dataset: Dataset
    held_out: HeldOut
    mistaken: Mask  # the images that cross-validation gave a class that they are not labelled with
    findings: list[Finding]
    pairs: list[ConfusedPair]

    def label(self, row: int) -> str:
        return self.dataset.classes[self.dataset.labelling.labels[row]]

    def summary(self) -> list[str]:
        counts, judged = Counter(each.kind for each in self.findings), self.held_out.judged
        labels = self.dataset.labelling.labels
        n_classes = len(np.unique(labels))
        lines = [
            f"Among {len(labels)} photographs of {n_classes} classes: {counts['label']} doubtful "
            f"label(s), {counts['duplicate']} duplicate(s), {counts['outlier']} outlier(s) and "
            f"{len(self.pairs)} confused pair(s)."
        ]
        if judged.any():
            agreed = 100 * (1 - self.mistaken[judged].mean())
            lines.append(
                f"Cross-validation agrees with {agreed:.1f}% of the labels (chance "
                f"{chance_text(100 / n_classes)}%). The lower that is, the more wrong labels it "
                "misses."
            )
        if not judged.all():
            lines.append(
                f"{np.sum(~judged)} label(s) were not checked, for want of other photographs."
            )
        return lines


def _confused_pairs(labels: Indices, held: HeldOut, mistaken: Indices) -> list[ConfusedPair]:
    by_pair, sizes = defaultdict(list), np.bincount(labels)
    for row in mistaken.tolist():
        by_pair[tuple(sorted((int(labels[row]), int(held.rival[row]))))].append(row)
    pairs = [
        ConfusedPair((a, b), rows, int(sizes[a] + sizes[b])) for (a, b), rows in by_pair.items()
    ]
    often = [
        p for p in pairs if len(p.rows) >= max(LEAST_CONFUSED, LEAST_CONFUSED_SHARE * p.n_images)
    ]
    return sorted(often, key=lambda pair: -len(pair.rows) / pair.n_images)


def _duplicates(
    labels: Indices, held: HeldOut, groups: Indices, equal: Sequence[list[int]]
) -> Iterator[Finding]:
    """One for each copy but the first, or but the one whose label fits best."""
    original = {row: rows[0] for rows in equal for row in rows}
    for rows in equal_rows(groups.tolist()):
        if len(set(labels[rows])) > 1:
            rows.sort(key=lambda row: -held.margin[row])
        kept, *others = rows
        for row in others:
            is_exact = original.get(row, row) == original.get(kept, kept)
            yield Finding("duplicate", row, original=kept, is_exact=is_exact)


def review(dataset: Dataset, vectors: Vectors, twins: Sequence[list[str]]) -> Review:
    """`vectors` has a row for each image, and `twins` lists the paths of identical files."""
    X, labels, more = Rows(vectors), dataset.labelling.labels, dataset.labelling.more_labels
    files = [] if dataset.manifest.vectors else dataset.image_files(range(len(X)))
    row_of = {path: row for row, path in enumerate(dataset.paths)}
    # A path with several boxes names no one row, so such copies are left to be found as near ones.
    equal = [[row_of[path] for path in each] for each in twins if len(row_of) == len(X)]
    groups = copy_groups(X, equal, files)
    held = hold_out(X, labels, groups)
    mistaken = held.judged & (held.margin < 0)
    mistaken[[row for row, others in more.items() if held.rival[row] in others]] = False
    usual = np.median(held.likeness[held.judged]) if held.judged.any() else 0
    outlying = held.judged & (held.likeness < OUTLYING * usual)
    outlying &= ~mistaken | (held.wrong < PROBABLE)
    blank = blank_frames(files) if files else np.zeros(len(X), bool)
    outlying |= blank
    suspects = np.flatnonzero(mistaken & ~outlying)
    suspects = suspects[np.argsort(-held.doubt[suspects], kind="stable")]
    pairs = _confused_pairs(labels, held, suspects)
    pair_of = {pair.rows[0]: pair for pair in pairs}

    def doubtful(row: int) -> Finding:
        rival, wrong = int(held.rival[row]), float(held.wrong[row])
        return Finding("label", row, rival, wrong, confused=pair_of.get(row))

    listed = [r for r in suspects.tolist() if held.doubt[r] >= LEAST_DOUBT or r in pair_of]
    probable = {row for row in listed if held.wrong[row] >= PROBABLE}
    outliers = sorted(
        np.flatnonzero(outlying).tolist(), key=lambda r: (~blank[r], held.likeness[r])
    )
    findings = [
        *map(doubtful, listed),
        *(Finding("outlier", row, is_blank=blank[row]) for row in outliers),
        *_duplicates(labels, held, groups, equal),
    ]

    def rank(finding: Finding) -> int:
        if finding.probability is not None:
            return 0 if finding.row in probable else 2 if finding.probability >= POSSIBLE else 5
        if finding.kind == "outlier":
            return 3
        # Of copies with two labels one is wrong, unless that has been said already.
        disagree = labels[finding.row] != labels[finding.original]
        return 1 if disagree and finding.row not in probable else 4

    return Review(dataset, held, mistaken, sorted(findings, key=rank), pairs)
