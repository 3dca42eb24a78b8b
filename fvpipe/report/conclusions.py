"""The paper's claims (manifests/conclusions.toml), judged from our numbers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from string import Template

from fvpipe.report.cells import Cell, DataSet, Results, Table, features_title
from fvpipe.report.tables import renamed
from fvpipe.settings import from_table, shipped

ALIKE = 2.4  # points: the largest gap between cells of the paper that should be equal
OUTCOMES = FAILS, UNCLEAR, HOLDS = ("fails", "within noise", "holds")
RULE = (
    "A claim is judged by the comparison that favours it least. The gap is the first figure of "
    "that comparison less the second. Noise is two standard errors: of the runs, or of a mean over "
    "that many test images, whichever is larger. That one figure is higher holds if the gap is "
    "above the noise, and fails if it is as far below zero. That figures are alike, or close, "
    f"holds if the gap is within {ALIKE} points (the most that the paper's own cells differ "
    "where they should be equal) or the margin that the claim names, and fails if it misses that "
    "by more than the noise. Where the noise is wider than that margin, a small gap proves nothing."
)


@dataclass(frozen=True)
class Claim:
    section: str
    text: str
    exhibit: str = ""
    higher: tuple[str, ...] = ()
    lower: tuple[str, ...] = ()
    alike: tuple[str, ...] = ()
    margin: float | None = None
    measure: str = "mean"
    each: dict[str, tuple[str, ...]] = field(default_factory=dict)
    only: str = ""
    features: str = ""
    unjudged: str = ""

    @property
    def allowance(self) -> float | None:
        return ALIKE if self.alike and self.margin is None else self.margin

    def cases(self) -> Iterator["Claim"]:
        """The claim with each combination of `each` written into its cells."""
        for values in product(*self.each.values()):
            words = dict(zip(self.each, values, strict=True))
            higher, lower, alike = (
                tuple(Template(address).substitute(words) for address in group)
                for group in (self.higher, self.lower, self.alike)
            )
            yield replace(self, higher=higher, lower=lower, alike=alike, each={})


@dataclass(frozen=True)
class Verdict:
    dataset: DataSet
    claim: Claim
    outcome: str = ""  # empty if it is not judged
    gap: float = 0
    noise: float = 0
    basis: str = ""  # the deciding comparison, or why there is none
    features: str = ""

    @property
    def leans_against(self) -> bool:
        return self.outcome == UNCLEAR and self.gap + (self.claim.allowance or 0) < 0


def claims() -> list[Claim]:
    return [from_table(Claim, each, "claim") for each in shipped("conclusions")["claims"]]


def outcome(gap: float, noise: float, margin: float | None = None) -> str:
    """With a `margin`, the claim is only that the gap is not further below zero than that."""
    room = round(gap + (margin or 0), 6)
    holds = room > noise or (margin is not None and room >= 0 and noise <= max(margin, ALIKE))
    return HOLDS if holds else FAILS if room < -noise else UNCLEAR


def _mean(cell: Cell) -> float:
    assert cell.mean is not None
    return cell.mean


def _noise(first: Cell, second: Cell) -> float:
    variance = sum((cell.spread or 0) ** 2 / len(cell.values) for cell in (first, second))
    return 2 * max(math.sqrt(variance), first.error)


def _comparisons(case: Claim, cells: dict[str, Cell]) -> Iterator[tuple[float, float, str]]:
    """Each one's gap, noise and description. A gap below zero speaks against the claim."""
    higher, lower, alike = ([cells[a] for a in g] for g in (case.higher, case.lower, case.alike))
    if case.measure == "range":
        wide, narrow = (sorted(group, key=_mean) for group in (higher, lower))
        spans = [_mean(group[-1]) - _mean(group[0]) for group in (wide, narrow)]
        noise = math.hypot(_noise(wide[-1], wide[0]), _noise(narrow[-1], narrow[0]))
        places = f"at {wide[0].column}, against {spans[1]:.1f} at {narrow[0].column}"
        yield spans[0] - spans[1], noise, f"a range of {spans[0]:.1f} {places}"
        return
    for a, b in [*product(higher, lower), *(sorted(p, key=_mean) for p in combinations(alike, 2))]:
        names = f"{_name(a)} against {_name(b)}"
        if case.measure == "mean":
            yield _mean(a) - _mean(b), _noise(a, b), names
        elif a.spread is not None and b.spread is not None:
            # The standard error of a standard deviation, for normal values.
            errors = ((cell.spread or 0) / math.sqrt(2 * len(cell.values) - 2) for cell in (a, b))
            yield a.spread - b.spread, 2 * math.hypot(*errors), f"the deviation of {names}"


def _name(cell: Cell) -> str:
    labels = (renamed(label, cell.features) for label in (*cell.row, cell.column))
    return f"“{', '.join(labels)}”"


def _addressed(table: Table, dataset: DataSet) -> dict[str, Cell]:
    """The measured cells, also as "ROW | last" and as "CELL at chance"."""
    measured = [cell for cell in table.cells_of(dataset).values() if cell.values]
    cells = {cell.address: cell for cell in measured}
    for cell in measured:
        cells[replace(cell, column="last").address] = cell
        if cell.chance is not None:
            guess = replace(cell, row=(), column="chance", values=(cell.chance,))
            cells[f"{cell.address} at chance"] = guess
    return cells


def _judge(claim: Claim, table: Table, dataset: DataSet) -> Verdict:
    unjudged = Verdict(dataset, claim)
    if claim.only not in ("", dataset.paper):
        return replace(unjudged, basis=f"The paper says this of {claim.only} only.")
    if claim.features not in ("", dataset.features):
        return replace(unjudged, basis="It needs both of the paper's sizes of Fisher vector.")
    cells, margin = _addressed(table, dataset), claim.allowance
    found: list[tuple[float, float, str]] = []
    used: dict[str, None] = {}
    for case in claim.cases():
        if set(addresses := (*case.higher, *case.lower, *case.alike)) <= cells.keys():
            found += _comparisons(case, cells)
            used |= dict.fromkeys(features_title(cells[a].features) for a in addresses)
    if not found:
        why = "It needs two or more runs." if used else "A cell that it needs is missing."
        return replace(unjudged, basis=why)
    gap, noise, basis = min(
        found, key=lambda c: (OUTCOMES.index(outcome(c[0], c[1], margin)), c[0])
    )
    return Verdict(dataset, claim, outcome(gap, noise, margin), gap, noise, basis, ", ".join(used))


def judge(results: Results) -> list[Verdict]:
    """A verdict on each data set for each claim about the tables at hand."""
    tables = {table.exhibit.name: table for table in results.tables}
    verdicts = [
        _judge(claim, tables[claim.exhibit], dataset)
        for claim in claims()
        if claim.exhibit in tables
        for dataset in tables[claim.exhibit].measured.datasets
    ]
    names = [dataset.name for dataset in results.datasets]
    return sorted(verdicts, key=lambda verdict: names.index(verdict.dataset.name))
