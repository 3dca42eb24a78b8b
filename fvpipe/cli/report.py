"""`report`: the paper's tables and figures."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fvpipe.cli import options

if TYPE_CHECKING:
    from fvpipe.cli.session import Session
    from fvpipe.report.grid import Exhibit

log = logging.getLogger(__name__)


def _exhibits(tables: tuple[int, ...], figures: tuple[int, ...], everything: bool) -> list[Exhibit]:
    from fvpipe.report.grid import select_exhibits

    names = [f"table{number}" for number in tables] + [f"figure{number}" for number in figures]
    return select_exhibits(names, everything)


class _ReportFolder(options.OutputPath):
    def names(self, params: dict[str, Any]) -> tuple[str, ...]:
        exhibits = _exhibits(params["tables"], params["figures"], params["everything"])
        return (*self.patterns, *(name for exhibit in exhibits for name in exhibit.files))


REPORT_FOLDER = _ReportFolder("index.html", "conclusions.md", "runs.json", in_work="report")


@click.command()
@click.option("--table", "tables", type=int, multiple=True, help="1 to 6; 7 and 8 are extras.")
@click.option("--figure", "figures", type=int, multiple=True, help="3 to 6.")
@click.option(
    "--all", "everything", is_flag=True, help="Add Table 8, which encodes other features."
)
@click.option("--seeds", type=options.COUNT, default=3, show_default=True, help="Runs per cell.")
@click.option("--repeats", type=options.COUNT, help="Of the paper's repeated runs.  [default: 10]")
@click.option("--features", help="Use these in place of 64k.")
@click.option("--out", type=REPORT_FOLDER, help="[default: WORK/report]")
@options.with_session
def report(
    session: Session,
    tables: tuple[int, ...],
    figures: tuple[int, ...],
    everything: bool,
    seeds: int,
    repeats: int | None,
    features: str | None,
    out: Path,
) -> None:
    """Results to Tables 1-6 and Figures 3-6, beside the paper's own."""
    from fvpipe.report.planning import Planner
    from fvpipe.report.results import collect
    from fvpipe.report.summary import terminal_report
    from fvpipe.report.writing import write_report

    exhibits = _exhibits(tables, figures, everything)
    planner = Planner(session.stages(), seeds, repeats, features)
    cells = planner.plan(exhibits)
    session.build(step for cell in cells for step in cell.steps)
    results = collect(exhibits, cells, features)
    click.echo(terminal_report(results))
    page = write_report(results, out)
    log.info("Wrote %s.", page)
