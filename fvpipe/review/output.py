"""A review as lines, as records and as a page."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from fvpipe.datasets.dataset import Dataset
from fvpipe.display.pages import render_page
from fvpipe.display.photographs import LARGE, SMALL, thumbnail
from fvpipe.files.atomic import write_text
from fvpipe.review.findings import ConfusedPair, Finding, Review

MOST_CARDS, MOST_PAIRS = 120, 30  # on the page; cards of each kind
N_MISTAKES_SHOWN = 6


def _files(dataset: Dataset) -> Sequence[str]:
    """Paths that open from the current folder."""
    if dataset.manifest.vectors:
        return dataset.paths
    folder, here = dataset.folder, Path.cwd()
    folder = folder.relative_to(here) if folder.is_relative_to(here) else folder
    return [str(folder / path) for path in dataset.paths]


def _reason(review: Review, names: Sequence[str], finding: Finding) -> str:
    label = review.label(finding.row)
    if (kept := finding.original) is not None:
        other = "" if review.label(kept) == label else f", which is labelled {review.label(kept)}"
        return f"is {'an exact' if finding.is_exact else 'a near'} copy of {names[kept]}{other}"
    if finding.suggestion is None or finding.probability is None:
        return "is blank" if finding.is_blank else "is unlike every class"
    return (
        f"is labelled {label} but looks like {review.dataset.classes[finding.suggestion]} "
        f"(label {np.clip(finding.probability, 0.01, 0.99):.0%} likely to be wrong)"
    )


def _remark(review: Review, names: Sequence[str], finding: Finding) -> str:
    return f"{names[finding.row]} {_reason(review, names, finding)}"


def _confusion(review: Review, pair: ConfusedPair) -> str:
    first, second = (review.dataset.classes[label] for label in pair.classes)
    return f"{first} and {second}: {len(pair.rows)} of their {pair.n_images} look like the other"


def as_lines(review: Review) -> list[str]:
    files = _files(review.dataset)
    findings = [f"{each.kind:9}  {_remark(review, files, each)}" for each in review.findings]
    pairs = [f"confused   {_confusion(review, pair)}" for pair in review.pairs]
    return findings + pairs + review.summary()


def as_records(review: Review) -> Iterator[dict[str, Any]]:
    """Every record has the same keys."""
    dataset, files = review.dataset, _files(review.dataset)
    for finding in review.findings:
        pair, suggestion = finding.confused, finding.suggestion
        confused = pair and {
            "classes": [dataset.classes[label] for label in pair.classes],
            "images": [files[row] for row in pair.rows],
            "of": pair.n_images,
        }
        yield {
            "kind": finding.kind,
            "image": files[finding.row],
            "box": dataset.boxes[finding.row] if dataset.boxes else None,
            "label": review.label(finding.row),
            "reason": _reason(review, files, finding),
            "suggestion": None if suggestion is None else dataset.classes[suggestion],
            "probability": finding.probability,
            "copy_of": None if finding.original is None else files[finding.original],
            "confused": confused,
        }


def write_page(path: Path, review: Review) -> None:
    dataset, labels = review.dataset, review.dataset.labelling.labels

    @cache
    def picture(row: int, large: bool = True) -> str:
        return thumbnail(dataset.image_files([row])[0], LARGE if large else SMALL)

    @cache
    def typical(label: int, but: int) -> int | None:
        """The class's photograph that cross-validation was surest of."""
        rows = np.setdiff1d(np.flatnonzero(labels == label), but)
        return int(rows[review.held_out.margin[rows].argmax()]) if len(rows) else None

    page = render_page(
        "fvpipe.review",
        "page.html.jinja",
        review=review,
        labels=labels,
        has_images=not dataset.manifest.vectors,
        picture=picture,
        typical=typical,
        remark=partial(_remark, review, dataset.paths),
        confusion=partial(_confusion, review),
        most_cards=MOST_CARDS,
        most_pairs=MOST_PAIRS,
        n_mistakes=N_MISTAKES_SHOWN,
    )
    write_text(path, page)
