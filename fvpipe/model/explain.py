"""What speaks for and against one class, image by image."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import numpy as np

from fvpipe.arrays import Indices, Matrix, Vector
from fvpipe.datasets.names import NameIndex
from fvpipe.errors import FvpipeError
from fvpipe.model.examples import Examples
from fvpipe.model.model import Model
from fvpipe.model.prediction import percent
from fvpipe.model.reasons import N_REASONS, AttributeReader

N_NEIGHBOURS = 10


def example_name(examples: Examples, row: int) -> str:
    return "/".join(PurePath(examples.paths[row]).parts[-2:])


@dataclass
class Case:
    """The case for a class, beside its rival: the best of the other classes."""

    name: str
    rank: int
    rival: str
    margin: float  # its score, less the rival's
    probability: float | None
    pros: list[str] = field(default_factory=list)
    cons: list[str] = field(default_factory=list)

    def record(self) -> dict[str, Any]:
        facts = {"class": self.name, "rank": self.rank, "rival": self.rival, "margin": self.margin}
        return facts | {"probability": self.probability, "for": self.pros, "against": self.cons}

    def text(self) -> str:
        sides = (("for", self.pros), ("against", self.cons))
        lines = [(side, each) for side, reasons in sides for each in reasons or ["nothing"]]
        return "".join(f"\n  {side} {self.name}: {each}" for side, each in lines)


class Advocate:
    """It is made before any image is encoded, so that a misspelt class fails at once."""

    def __init__(self, model: Model, name: str, among: str = "all") -> None:
        self.model, self.classes = model, model.candidates(among)
        self.label = NameIndex(model.classes).require(name, "--why")
        self.name = model.classes[self.label]
        if self.label not in self.classes or len(self.classes) < 2:
            raise FvpipeError(
                f'--why needs "{self.name}" and another class among the {among} classes.'
            )
        self.column = self.classes.tolist().index(self.label)

    def argue(self, vectors: Matrix, scores: Matrix) -> list[Case]:
        """`scores` are the vectors' own, for `classes`."""
        gaps = scores - scores[:, [self.column]]
        gaps[:, self.column] = -np.inf
        rivals = gaps.argmax(axis=1)
        chances = [None] * len(scores)
        if confidence := self.model.confidence:
            rule = confidence.rule(self.model.seen_[self.classes])
            chances = rule.probabilities(scores)[:, self.column].tolist()
        cases = list(map(self._by_scores, gaps, rivals, chances))
        self._add_neighbours(cases, vectors)
        self._add_attributes(cases, vectors, rivals)
        return cases

    def _by_scores(self, gaps: Vector, rival: int, chance: float | None) -> Case:
        rank, other = int(np.sum(gaps > 0)) + 1, self.model.classes[self.classes[rival]]
        case, lead = Case(self.name, rank, other, -float(gaps[rival]), chance), abs(gaps[rival])
        side, relation = (case.pros, "above") if rank == 1 else (case.cons, "below")
        place = f"{rank} of {len(gaps)}" + ("" if chance is None else f", at {percent(chance)}")
        side.append(f"it ranks {place}, and scores {lead:.2f} {relation} {other}")
        return case

    def _add_neighbours(self, cases: list[Case], vectors: Matrix) -> None:
        """No more neighbours are asked than the class has photographs."""
        examples = self.model.examples
        if not examples or not (k := min(N_NEIGHBOURS, int(np.sum(examples.labels == self.label)))):
            return
        for case, rows in zip(cases, examples.nearest(vectors, k)[0], strict=True):
            labels = examples.labels[rows].tolist()
            counts = Counter(labels)
            own = counts.pop(self.label, 0)
            for label, count in [(self.label, own), *counts.most_common(1)]:
                share = f"{count or 'none'} of the {k} nearest training photographs"
                text = f"{share} {'is' if count < 2 else 'are'} {self.model.classes[label]}"
                if count:
                    text += f", such as {example_name(examples, rows[labels.index(label)])}"
                (case.pros if count and label == self.label else case.cons).append(text)

    def _add_attributes(self, cases: list[Case], vectors: Matrix, rivals: Indices) -> None:
        """Those in which the class and its rival differ, by how clearly the image shows them."""
        if not (reader := AttributeReader.of(self.model)):
            return
        contrasts, shown = reader.contrasts(self.classes), reader.scores(vectors)
        values, names = reader.descriptions.attributes, reader.descriptions.attribute_names
        assert values is not None
        # Scaling each class to unit length makes even equal values differ.
        differs = values[self.label] != values[self.classes[rivals]]
        differs &= (reader.described[self.label] & reader.described[self.classes[rivals]])[:, None]
        shares = shown * (contrasts[self.column] - contrasts[rivals]) * differs
        for case, share, signs in zip(cases, shares, shown, strict=True):
            for side, weights in ((case.pros, share), (case.cons, -share)):
                best = [i for i in np.argsort(-weights)[:N_REASONS] if weights[i] > 0]
                if words := [("" if signs[i] > 0 else "not ") + names[i] for i in best]:
                    side.append(f"attributes, compared with {case.rival}: {', '.join(words)}")
