"""The declared tables and figures (manifests/exhibits.toml)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from fvpipe.errors import look_up
from fvpipe.settings import from_table, shipped


@dataclass(frozen=True)
class Exhibit:
    name: str
    title: str
    caption: str
    kind: str = "table"  # or curves, or gallery
    optional: bool = False
    run: dict[str, Any] = field(default_factory=dict)
    row_headers: tuple[str, ...] = ()
    rows: tuple[dict[str, Any], ...] = ({"label": []},)
    columns: tuple[dict[str, Any], ...] = ()
    x: tuple[Any, ...] = ()
    x_label: str = ""
    headlines: dict[str, str] = field(default_factory=dict)
    on_published: dict[str, str] = field(default_factory=dict)

    @property
    def number(self) -> str:
        return f"{self.name[:-1].capitalize()} {self.name[-1]}"

    @property
    def files(self) -> list[str]:
        pictures = () if self.kind == "table" else ("png", "pdf")
        return [f"{self.name}.{suffix}" for suffix in ("csv", "md", "tex", *pictures)]

    def cells(self) -> list[tuple[tuple[str, ...], str, dict[str, Any]]]:
        """Each cell's row labels, column label and options."""
        columns = self.columns or [{"label": f"{x:g}", "x": x} for x in self.x]
        cells = []
        for row in self.rows:
            labels = (row["label"],) if isinstance(row["label"], str) else tuple(row["label"])
            for column in columns:
                options = self.run | row | column
                cells.append((labels, options.pop("label"), options))
        return cells


def select_exhibits(names: Sequence[str], everything: bool = False) -> list[Exhibit]:
    tables = shipped("exhibits")
    declared = {name: from_table(Exhibit, tables[name] | {"name": name}, name) for name in tables}
    for name in names:
        look_up(declared, name, "table or figure")
    return [
        exhibit
        for name, exhibit in declared.items()
        if everything or (name in names if names else not exhibit.optional)
    ]
