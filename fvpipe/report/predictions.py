"""The page of `predict`: photographs by class, least sure first, each with what it rests on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from fvpipe.cache.resources import default_jobs
from fvpipe.display.pages import render_page
from fvpipe.display.photographs import SMALL, heated, thumbnail
from fvpipe.encoders.heat import heat_map, needs_windows
from fvpipe.files.atomic import write_text
from fvpipe.files.images import ImageFile
from fvpipe.methods.directions import favouring
from fvpipe.model.explain import Case, example_name
from fvpipe.model.model import Model
from fvpipe.model.prediction import Prediction, ranking_words
from fvpipe.progress import progress_bar
from fvpipe.threads import map_on_cores, one_thread

MOST_CARDS, MOST_SLOW_MAPS = 240, 40
DECLINED_PLACES = 4  # in each round of places, where a class gets one
N_NEAREST, N_RANKED = 3, 3


@dataclass
class Card:
    found: Prediction
    case: Case | None
    picture: str = ""
    heat: str = ""
    nearest: list[tuple[str, str, str]] = field(default_factory=list)  # picture, name, caption

    @property
    def sureness(self) -> float:
        """The best class's probability, or without one, its lead."""
        best, *others = self.found.scores
        return (self.found.probabilities or [best - max(others, default=0)])[0]

    @property
    def ranking(self) -> list[str]:
        return ranking_words(self.found)[:N_RANKED]

    @property
    def line(self) -> str:
        why = self.case.text() if self.case else ""
        return f"{self.found.image}: {', '.join(self.ranking)}{why}"


class _Illustrator:
    def __init__(self, model: Model, among: str) -> None:
        self.model, self.classes = model, model.candidates(among)
        self.encoder = model.encoder and model.usable_encoder()
        self.example = cache(self._example)

    def _example(self, row: int) -> tuple[str, str, str]:
        examples = self.model.examples
        assert examples is not None
        file = examples.file(row)
        picture = thumbnail(ImageFile(str(file)), SMALL) if file else ""
        return picture, example_name(examples, row), self.model.classes[examples.labels[row]]

    def draw(self, card: Card, with_heat: bool) -> None:
        model, file = self.model, ImageFile(card.found.image or "")
        card.picture = thumbnail(file)
        if not card.picture or not self.encoder:
            return
        vectors = self.encoder.transform([file])  # again, as keeping them all could outgrow memory
        if model.examples:
            card.nearest = list(map(self.example, model.examples.nearest(vectors, N_NEAREST)[0][0]))
        if with_heat:
            contrast, case = np.zeros(len(model.classes), np.float32), card.case
            others = [model.classes.index(case.rival)] if case else self.classes
            contrast[others] = -1 / len(others)
            contrast[model.classes.index(case.name if case else card.found.classes[0])] += 1
            direction = favouring(model.method, vectors[0], contrast)
            card.heat = heated(file, heat_map(self.encoder, file, direction))


def _grouped(cards: Sequence[Card]) -> dict[tuple[bool, str], list[Card]]:
    """By whether they were answered, and then by the answer or the reason to decline."""
    groups = defaultdict(list)
    for card in sorted(cards, key=lambda card: card.sureness):
        groups[not card.found.declined, card.found.declined or card.found.classes[0]].append(card)
    return dict(sorted(groups.items()))


def _most_worth_seeing(groups: dict[tuple[bool, str], list[Card]]) -> list[Card]:
    """The least sure of each group, then the next of each, and so on."""
    turns = [
        (place if answered else place // DECLINED_PLACES, card.sureness, card)
        for (answered, _), cards in groups.items()
        for place, card in enumerate(cards[:MOST_CARDS])
    ]
    return [card for *_, card in sorted(turns, key=lambda turn: turn[:2])[:MOST_CARDS]]


def write_predictions(
    path: Path,
    model: Model,
    found: Sequence[Prediction],
    cases: Sequence[Case],
    among: str,
    n_unreadable: int,
    jobs: int | None,
) -> None:
    """`cases` has one for each prediction, or none."""
    groups = _grouped([Card(each, cases[i] if cases else None) for i, each in enumerate(found)])
    shown, illustrator = _most_worth_seeing(groups), _Illustrator(model, among)
    is_slow = illustrator.encoder and needs_windows(illustrator.encoder)
    with progress_bar("page", len(shown)) as advance, one_thread(jobs or default_jobs()):

        def draw(place: int) -> None:
            illustrator.draw(shown[place], not is_slow or place < MOST_SLOW_MAPS)
            advance(1)

        map_on_cores(draw, range(len(shown)))
    page = render_page(
        "fvpipe.report",
        "predictions.html.jinja",
        groups=groups,
        shown=shown,
        n_images=len(found),
        n_declined=sum(bool(each.declined) for each in found),
        n_classes=len(illustrator.classes),
        n_unreadable=n_unreadable,
        has_probabilities=any(each.probabilities for each in found),
        why=cases[0].name if cases else None,
    )
    write_text(path, page)
