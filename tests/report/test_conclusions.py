import pytest

from fvpipe.report.cells import Cell, DataSet, Measured, Results, Table
from fvpipe.report.conclusions import claims, judge, outcome
from fvpipe.report.grid import select_exhibits
from fvpipe.report.results import published

EXHIBITS = {exhibit.name: exhibit for exhibit in select_exhibits([], True)}


def verdicts(paper, values_of):
    """By claim, with `values_of(exhibit, row, column)` as each cell's runs."""
    dataset, tables = DataSet("d", "D", paper, "", "64k", "standard", 1, 1, 1, (), ""), []
    for name, exhibit in EXHIBITS.items():
        cells = tuple(
            Cell("d", row, column, "", values_of(name, " ".join(row), column), "64k", 50, 0.5)
            for row, column, _ in exhibit.cells()
        )
        tables.append(Table(exhibit, Measured("", (dataset,), cells)))
    return {verdict.claim.text: verdict for verdict in judge(Results(tables, []))}


@pytest.mark.parametrize(
    ("gap", "margin", "expected"),
    [
        (3, None, "holds"),
        (-1, None, "within noise"),
        (-3, None, "fails"),
        (-2, 2.4, "holds"),
        (-4, 2.4, "within noise"),
        (-5, 2.4, "fails"),
        (0, 0, "holds"),
    ],
)
def test_a_gap_is_weighed_against_noise_and_margin(gap, margin, expected):
    assert outcome(gap, 2, margin) == expected


def test_figures_are_not_called_alike_on_too_few_images():
    assert outcome(0, 35, 2.4) == "within noise"


@pytest.mark.parametrize("paper", ["AWA", "CUB"])
def test_the_papers_own_figures_never_speak_against_its_claims(paper):
    figures = {(e, r, c): (value,) for (e, p, r, c), value in published().items() if p == paper}
    judged = [v for v in verdicts(paper, lambda *cell: figures.get(cell, ())).values() if v.outcome]
    assert len(judged) >= 18
    assert [v.claim.text for v in judged if v.outcome == "fails" or v.leans_against] == []


def test_every_claim_is_judged_on_one_of_the_papers_data_sets_or_says_why_not():
    found = [verdicts(paper, lambda *cell: (1.0, 2.0)) for paper in ("AWA", "CUB")]
    judged = {text for each in found for text, verdict in each.items() if verdict.outcome}
    assert judged == {claim.text for claim in claims() if not claim.unjudged}
    assert "AWA only" in found[1]["With full data, GLE is the best"].basis


def test_every_claim_headline_and_published_figure_names_a_real_cell():
    cells = {
        (n, " ".join(row), column) for n, e in EXHIBITS.items() for row, column, _ in e.cells()
    }
    assert {(exhibit, row, column) for exhibit, _, row, column in published()} <= cells
    named = [(name, address) for name, e in EXHIBITS.items() for address in e.headlines]
    for case in (case for claim in claims() for case in claim.cases()):
        named += [(case.exhibit, address) for address in (*case.higher, *case.lower, *case.alike)]
    for exhibit, address in named:
        row, _, column = address.removesuffix(" at chance").rpartition(" | ")
        assert (exhibit, row, column.replace("last", "5")) in cells


def test_methods_that_draw_together_need_not_end_alike():
    def values_of(exhibit, row, shots):
        lead = {"2": 20.0, "20": 7.0}.get(shots) if exhibit == "figure5" else None
        return () if lead is None else (30 - lead * (row == "GLE"),)

    found = verdicts("CUB", values_of)
    together, alike = (
        found["The methods draw together as shots grow"],
        found["With the most shots, all methods do alike"],
    )
    assert (together.outcome, together.gap) == ("holds", 13)
    assert (alike.outcome, alike.gap) == ("fails", -7)
    assert alike.basis.startswith("“GLE, 20”")
