"""Writing a comparison's files, with one self-contained page."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fvpipe.compare.figures import draw
from fvpipe.compare.measures import Task
from fvpipe.compare.published import Published
from fvpipe.compare.rows import Row, by_dataset
from fvpipe.compare.tables import as_numbers, text_tables
from fvpipe.display.latex import as_latex, as_latex_figure
from fvpipe.display.pages import data_url, render_page
from fvpipe.display.tables import as_markdown
from fvpipe.files import ledger
from fvpipe.files.atomic import write_text, writing
from fvpipe.report.provenance import versions


def write_comparison(
    rows: Sequence[Row],
    published: Sequence[Published],
    tasks: Sequence[Task],
    folder: Path,
    names: Sequence[str],
) -> Path:
    """Returns the page's path. Of the `names`, any that an earlier comparison left are removed."""
    tables, plots = text_tables(rows, published), draw(rows, tasks)
    datasets = [group[0].dataset for group in by_dataset(rows)]
    caveats = [f"{each.title}: {each.manifest.note}" for each in datasets if each.manifest.note]
    facts = {"versions": versions(), "rows": [each.record() for each in (*rows, *published)]}  # type: ignore[attr-defined]
    texts = {
        "compare.csv": as_numbers(rows, published),
        "compare.json": json.dumps(facts, indent=1),
        "compare.md": "\n".join(map(as_markdown, tables)),
        "compare.tex": "\n".join(map(as_latex, tables)),
    }
    texts |= {f"{t.name}.tex": as_latex_figure(replace(t, notes=caveats)) for t, _ in plots}
    pictures = {f"{t.name}.{end}": content for t, each in plots for end, content in each.items()}
    texts["index.html"] = render_page(
        "fvpipe.compare",
        "page.html.jinja",
        tables=tables,
        plots=[(text, data_url(each["png"])) for text, each in plots],
        groups=by_dataset(rows),
        tasks=tasks,
        caveats=caveats,
        versions=facts["versions"],
    )
    for name, content in pictures.items():
        with writing(folder / name) as temporary:
            temporary.write_bytes(content)
    for name, text in texts.items():
        write_text(folder / name, text)
    for stale in (folder / name for name in set(names) - {*texts, *pictures}):
        if stale.exists() and ledger.is_ours(stale):
            stale.unlink()
    return folder / "index.html"
