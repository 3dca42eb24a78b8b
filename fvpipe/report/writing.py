"""Writing a report's files, with one self-contained page."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from fvpipe.display.latex import as_latex, as_latex_figure
from fvpipe.display.pages import data_url, render_page
from fvpipe.display.tables import as_markdown, as_text
from fvpipe.files.atomic import write_text, writing
from fvpipe.report import summary
from fvpipe.report.cells import Results, Table
from fvpipe.report.conclusions import judge
from fvpipe.report.grid import select_exhibits
from fvpipe.report.provenance import provenance, with_earlier
from fvpipe.report.tables import table_csv, text_table


def _write_exhibit(table: Table, folder: Path) -> None:
    """Each file may be read alone, so each carries the data sets' caveats."""
    text, stem, pictures = text_table(table), folder / table.exhibit.name, {}
    caveats = filter(None, (dataset.caveat for dataset in table.measured.datasets))
    text = replace(text, notes=[*caveats, *text.notes])
    if table.exhibit.kind != "table":
        from fvpipe.report.figures import draw  # matplotlib is slow to import

        pictures = draw(table)
        for path in (stem.with_suffix(".png"), stem.with_suffix(".pdf")):
            if content := pictures.get(path.suffix[1:]):
                with writing(path) as temporary:
                    temporary.write_bytes(content)
            else:
                path.unlink(missing_ok=True)
    write_text(stem.with_suffix(".csv"), table_csv(table))
    write_text(stem.with_suffix(".md"), as_markdown(text))
    write_text(stem.with_suffix(".tex"), (as_latex_figure if pictures else as_latex)(text))


def _page(results: Results, folder: Path, **values: Any) -> str:
    texts = [text_table(table) for table in results.tables]
    pictures = {text.name: folder / f"{text.name}.png" for text in texts}
    others = [each for each in select_exhibits([], True) if each.name not in pictures]
    words = " ".join(f"{as_text(text)} {text.caption}" for text in texts)
    return render_page(
        "fvpipe.report",
        "page.html.jinja",
        tables=list(zip(texts, (table.measured for table in results.tables), strict=True)),
        datasets=results.datasets,
        pictures={name: data_url(p.read_bytes()) for name, p in pictures.items() if p.exists()},
        not_shown=[each.number for each in others if any(folder.glob(f"{each.name}.*"))],
        headlines=summary.headlines(results),
        terms=summary.terms(words),
        **values,
    )


def write_report(results: Results, folder: Path) -> Path:
    """Returns the page's path. The page and the conclusions cover all that is in the folder."""
    for table in results.tables:
        _write_exhibit(table, folder)
    results = with_earlier(results, folder)
    verdicts, facts = judge(results), provenance(results)
    judged, unjudged = summary.verdict_table(verdicts), summary.unjudged_table(results, verdicts)
    page = _page(results, folder, verdicts=verdicts, judged=judged, unjudged=unjudged, facts=facts)
    write_text(folder / "conclusions.md", f"{as_markdown(judged)}\n{as_markdown(unjudged)}")
    write_text(folder / "runs.json", json.dumps(facts, indent=1))
    write_text(folder / "index.html", page)
    return folder / "index.html"
