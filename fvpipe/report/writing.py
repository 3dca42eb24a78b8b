"""Writing a report's files, with one self-contained page."""

import base64
import json
from importlib.resources import files
from pathlib import Path

import jinja2

from fvpipe.files.atomic import write_text, writing
from fvpipe.report import conclusions, tables
from fvpipe.report.provenance import provenance
from fvpipe.report.results import Results

FORMATS = {"csv": tables.as_csv, "md": tables.as_markdown, "tex": tables.as_latex}


def write_report(results: Results, folder: Path) -> Path:
    """Returns the page's path."""
    pictures = {}
    for table in results.tables:
        name = table.exhibit.name
        for suffix, render in FORMATS.items():
            write_text(folder / f"{name}.{suffix}", render(table, results))
        if table.exhibit.kind != "table":
            from fvpipe.report.figures import draw  # matplotlib is slow to import

            if picture := draw(table):
                with writing(folder / f"{name}.png") as temporary:
                    temporary.write_bytes(picture)
                pictures[name] = base64.b64encode(picture).decode()
    facts = provenance(results)
    write_text(folder / "conclusions.md", tables.conclusions_markdown(results))
    write_text(folder / "runs.json", json.dumps(facts, indent=1))
    source = (files("fvpipe.report") / "page.html.jinja").read_text("utf-8")
    template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(
        source
    )
    page = template.render(
        results=results,
        pictures=pictures,
        verdicts=conclusions.judge(results),
        rule=conclusions.RULE,
        facts=facts,
        number=tables.number,
    )
    write_text(folder / "index.html", page)
    return folder / "index.html"
