"""What a reader meets first: headline results, the count of verdicts, and terms."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from fvpipe.display.tables import Entry, TextTable, as_text, chance_entry
from fvpipe.report.cells import Cell, Results, features_title
from fvpipe.report.conclusions import FAILS, HOLDS, RULE, UNCLEAR, Verdict, claims, judge
from fvpipe.report.tables import chance_levels, entry, legend, text_table
from fvpipe.settings import shipped


def headlines(results: Results) -> TextTable:
    """The cells that exhibits.toml names beforehand, not those that happened to score best."""
    rows: dict[tuple[int, str, str, str], Cell] = {}
    names = [dataset.name for dataset in results.datasets]
    for table in results.tables:
        for dataset in table.measured.datasets:
            for address, label in table.exhibit.headlines.items():
                if (cell := table.cells_of(dataset)[address]).values:
                    key = (names.index(dataset.name), dataset.title, label, cell.features)
                    rows.setdefault(key, cell)
    ordered: list[list[str | Entry]] = [
        [title, label, features_title(features), entry(cell), chance_entry(cell.chance)]
        for (_, title, label, features), cell in sorted(rows.items(), key=lambda row: row[0][0])
    ]
    caption = legend(list(rows.values()))
    headers = ["Data set", "Task and method", "Features", "Accuracy", "Chance"]
    return TextTable("headlines", "Headline results", headers, ordered, caption, grouped=True)


def tallies(verdicts: Sequence[Verdict]) -> list[str]:
    """A sentence for each data set."""
    sentences = []
    for title in dict.fromkeys(verdict.dataset.title for verdict in verdicts):
        own = [verdict for verdict in verdicts if verdict.dataset.title == title]
        counts = Counter(verdict.outcome for verdict in own)
        n_against = sum(verdict.leans_against for verdict in own)
        against = f" ({n_against} leaning against the paper)" if n_against else ""
        n_judged = len(own) - counts[""]
        sentences.append(
            f"{title}: {counts[HOLDS]} of {n_judged} judged claims hold; "
            f"failing: {counts[FAILS]}; within noise: {counts[UNCLEAR]}{against}. "
            f"Another {len(claims()) - n_judged} are not judged here."
        )
    return sentences


def verdict_table(verdicts: Sequence[Verdict]) -> TextTable:
    headers = ["Data set", "Claim", "Features", "Verdict", "Gap", "Noise", "Section", "Decided by"]
    rows = [
        [v.dataset.title, v.claim.text, v.features, v.outcome, f"{v.gap:+.2f}", f"{v.noise:.2f}",
         v.claim.section, v.basis]
        for v in verdicts
        if v.outcome
    ]  # fmt: skip
    title = "The paper's conclusions"
    return TextTable("conclusions", title, headers, rows, RULE, tallies(verdicts), grouped=True)


def unjudged_table(results: Results, verdicts: Sequence[Verdict]) -> TextTable:
    """Every claim of section 5 that has no verdict, and why."""
    rows = [[v.dataset.title, v.claim.text, v.basis] for v in verdicts if not v.outcome]
    at_hand = {table.exhibit.name for table in results.tables}
    for claim in claims():
        if claim.exhibit not in at_hand:
            option = f"--{claim.exhibit[:-1]} {claim.exhibit[-1:]}"
            rows.append(["Any data set", claim.text, claim.unjudged or f"It needs {option}."])
    return TextTable(
        "unjudged", "Claims not judged", ["Data set", "Claim", "Why"], rows, grouped=True
    )


def terms(text: str) -> dict[str, str]:
    """The glossary's entries for the terms that `text` uses."""
    glossary = shipped("terms").items()
    return {
        t: meaning for t, meaning in glossary if re.search(rf"(?i)\b{re.escape(t)}(?!\w)", text)
    }


def terminal_report(results: Results) -> str:
    blocks = [f"{as_text(text_table(t))}\n{chance_levels(t)}".strip() for t in results.tables]
    if (table := verdict_table(judge(results))).rows:
        rows = [row[:6] for row in table.rows]
        blocks.append(as_text(replace(table, headers=table.headers[:6], rows=rows)))
    cells = [cell for each in results.tables for cell in each.measured.cells]
    caveats = filter(None, (dataset.caveat for dataset in results.datasets))
    return "\n\n".join([*blocks, "\n".join([legend(cells), *caveats])])
