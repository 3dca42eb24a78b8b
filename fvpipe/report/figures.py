"""Figures 3, 5 and 6 as plots, and Figure 4 as a gallery."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageOps

from fvpipe.display import plots
from fvpipe.errors import printable
from fvpipe.files.images import read_image
from fvpipe.report.cells import Strip, Table, features_title
from fvpipe.report.tables import shown_rows

STRIPS_PER_COLUMN = 4
TILE = 160
HAS, LACKS = "#007a59", "#b84f00"  # darker than the plots' green and red, for white text
MARKS = (
    "A mark describes the image's class, not the image, which may look otherwise.\n"
    "Its number is the class's value; “has” means above the mean of the attribute table."
)


def _curves(table: Table) -> Figure:
    panels: dict[str, dict[str, Any]] = {}
    chances = {}
    for (title, *labels), cells in shown_rows(table):
        if measured := [cell for cell in cells.values() if cell.values]:
            panel = f"{textwrap.shorten(title, 40)}, {features_title(measured[0].features)}"
            points = [(float(cell.column), cell.mean, cell.spread or 0) for cell in measured]
            panels.setdefault(panel, {})[labels[-1]] = points
            chances[panel] = measured[0].chance
    return plots.curves(
        [plots.Panel(title, curves, chances[title]) for title, curves in panels.items()],
        table.exhibit.x_label,
        "Accuracy per class (%)",
        log_x=max(table.exhibit.x) > 1,
    )


def _strip(strip: Strip, axes: Any) -> None:
    tiles = []
    for index, (file, has) in enumerate(zip(strip.images, strip.present, strict=True)):
        colour = HAS if has else LACKS
        tile = ImageOps.fit(Image.fromarray(read_image(file)), (TILE - 14, TILE - 14))
        framed = ImageOps.expand(ImageOps.expand(tile, (4, 4, 4, 30), colour), 3, "white")
        tiles.append(np.asarray(framed))
        mark = f"class {'has' if has else 'lacks'}: {strip.values[index]:.3g}"
        x, y = (index + 0.5) * TILE, TILE + 8
        axes.text(x, y, mark, ha="center", va="center", color="white", fontsize=6.5)
    axes.imshow(np.hstack(tiles))
    name = printable(strip.attribute.replace("_", " "))[:44]
    axes.set_title(f"{name} (AUC {strip.auc:.0f})", fontsize=8.5, loc="left", pad=2)


def _gallery(table: Table) -> Figure:
    heights = [min(STRIPS_PER_COLUMN, -(-len(each) // 2)) for each in table.strips.values()]
    figure = Figure(figsize=(7.4, 1.27 * sum(heights) + 0.3 * len(heights) + 0.4))
    figure.set_layout_engine("constrained")
    figure.supxlabel(MARKS, fontsize=8)
    parts = figure.subfigures(len(heights), 2, squeeze=False, height_ratios=heights)
    for pair, n_rows, (title, strips) in zip(parts, heights, table.strips.items(), strict=True):
        sides = {"highest": strips[:n_rows], "lowest": strips[n_rows:][::-1][:n_rows]}
        for part, (side, shown) in zip(pair, sides.items(), strict=True):
            heading = f"{printable(title)[:24]}: {side} AUC of {len(strips)}"
            part.suptitle(heading, fontsize=9, weight="bold")
            for index, axes in enumerate(part.subplots(n_rows, squeeze=False).flat):
                axes.axis("off")
                if index < len(shown):
                    _strip(shown[index], axes)
    return figure


def draw(table: Table) -> dict[str, bytes]:
    """A figure's files by suffix; none if there is nothing to draw."""
    if not any(cell.values for cell in table.measured.cells):
        return {}
    plot = _gallery if table.exhibit.kind == "gallery" else _curves
    return plots.render(lambda: plot(table))
