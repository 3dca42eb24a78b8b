"""The paper's conclusions, judged from our numbers."""

import math
from dataclasses import dataclass

from fvpipe.report.results import Cell, Results
from fvpipe.settings import from_table, shipped

ALIKE = 2.4  # points: the largest gap between cells of the paper that should be equal
RULE = (
    "The gap is that of the least favourable pair of cells. Noise is two standard errors: of the "
    "seeds, or of a mean over that many test images, whichever is larger. Alike means within "
    f"{ALIKE} points, the most that the paper's own cells differ where they should be equal."
)


@dataclass(frozen=True)
class Conclusion:
    text: str
    exhibit: str
    pairs: tuple[tuple[str, ...], ...]
    alike: bool = False


@dataclass(frozen=True)
class Verdict:
    dataset: str
    conclusion: Conclusion
    outcome: str  # holds, fails or within noise
    gap: float
    noise: float


def _gap_and_noise(first: Cell, second: Cell) -> tuple[float, float]:
    assert first.mean is not None and second.mean is not None
    variance = sum((cell.spread or 0) ** 2 / len(cell.values) for cell in (first, second))
    record = first.records[0]
    binomial = math.sqrt(abs(first.mean * (100 - first.mean)) / record["n_test"])
    sampling = record.get(f"{first.plan.metric}_se", binomial)
    return first.mean - second.mean, 2 * max(math.sqrt(variance), sampling)


def outcome(gap: float, noise: float, alike: bool) -> str:
    if alike:
        holds, fails = abs(gap) <= ALIKE, abs(gap) > ALIKE + noise
    else:
        holds, fails = gap > noise, gap < -noise
    return "holds" if holds else "fails" if fails else "within noise"


def judge(results: Results) -> list[Verdict]:
    """A conclusion whose cells are not all in the report is left out."""
    cells = {(c.dataset, c.plan.exhibit, c.address): c for c in results.cells if c.values}
    conclusions = [
        from_table(Conclusion, t, "conclusion") for t in shipped("conclusions")["conclusions"]
    ]
    verdicts = []
    for dataset in dict.fromkeys(cell.dataset for cell in results.cells):
        for each in conclusions:
            keys = [[(dataset, each.exhibit, address) for address in pair] for pair in each.pairs]
            if all(key in cells for pair in keys for key in pair):
                gaps = [_gap_and_noise(*(cells[key] for key in pair)) for pair in keys]
                gap, noise = max(gaps, key=lambda pair: abs(pair[0])) if each.alike else min(gaps)
                verdicts.append(Verdict(dataset, each, outcome(gap, noise, each.alike), gap, noise))
    return verdicts
