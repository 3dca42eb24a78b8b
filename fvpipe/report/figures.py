"""Figures 3, 5 and 6 as plots, and Figure 4 as a gallery."""

import io
import textwrap
import warnings
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from PIL import Image, ImageOps

from fvpipe.embeddings.transform import binarise
from fvpipe.files.images import read_image
from fvpipe.report.results import Cell, Table

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
MARKERS = "osD^vPX*"
STYLE: Any = {
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
ATTRIBUTES_SHOWN = 4  # of the best, and of the worst
TILE = 150


def _curves(table: Table) -> Figure:
    panels: dict[str, list[tuple[str, list[Cell]]]] = {}
    for (*panel, series), cells in table.rows:
        if measured := [cell for cell in cells if cell.values]:
            panels.setdefault(", ".join(panel), []).append((series, measured))
    n_columns = min(len(panels), 2)
    n_rows = -(-len(panels) // n_columns)
    figure = Figure(figsize=(7.5 if n_columns == 1 else 11, 4.2 * n_rows), layout="constrained")
    names = list(dict.fromkeys(labels[-1] for labels, _ in table.rows))
    for index, (title, curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(n_rows, n_columns, index)
        for name, cells in curves:
            style = names.index(name) % len(COLOURS)
            points = [(float(c.plan.column), c.mean, c.spread or 0) for c in cells]
            axes.errorbar(
                *np.array(points).T, label=name, color=COLOURS[style], marker=MARKERS[style],
                markersize=5, linewidth=1.5, capsize=2,
            )  # fmt: skip
        ticks = sorted({float(cell.plan.column) for _, cells in curves for cell in cells})
        axes.set_xscale("log" if ticks[-1] > 1 else "linear")
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()
        axes.set(title=title, xlabel=table.exhibit.x_label, ylabel="Accuracy per class (%)")
        axes.grid(alpha=0.25)
        axes.legend(frameon=False, fontsize=9, ncols=1 + (len(curves) > 4))
    return figure


def _strip(cell: Cell, attribute: int, images: np.ndarray, axes: Any) -> None:
    """One attribute's top images, side by side."""
    dataset = cell.plan.experiment.dataset
    assert dataset.attributes is not None
    rights = binarise(dataset.attributes.values)[dataset.labelling.labels[images], attribute]
    tiles = []
    for index, (file, right) in enumerate(zip(dataset.image_files(images), rights, strict=True)):
        colour = COLOURS[2] if right else COLOURS[1]
        tile = ImageOps.fit(Image.fromarray(read_image(file)), (TILE - 16, TILE - 16))
        tiles.append(ImageOps.expand(ImageOps.expand(tile, 5, colour), 3, "white"))
        box = {"facecolor": colour, "linewidth": 0, "pad": 2}
        label = "right" if right else "wrong"
        axes.text(index * TILE + 8, 8, label, va="top", color="white", fontsize=8, bbox=box)
    axes.imshow(np.hstack([np.asarray(tile) for tile in tiles]))


def _gallery(table: Table) -> Figure:
    cells = [cell for cell in table.cells if cell.values]
    n_rows = ATTRIBUTES_SHOWN * len(cells)
    figure = Figure(figsize=(11, 1.65 * n_rows), layout="constrained")
    grid = figure.subplots(n_rows, 2).reshape(len(cells), ATTRIBUTES_SHOWN, 2)
    for axes in grid.flat:
        axes.axis("off")
    for cell, panel in zip(cells, grid, strict=True):
        arrays = cell.plan.runs[0].step.file.read("attributes/").arrays
        areas, attributes = arrays["attributes/auc"], cell.plan.experiment.dataset.attributes
        assert attributes is not None
        ranked = np.argsort(-areas)[: np.count_nonzero(~np.isnan(areas))]  # NaN sorts last
        best, worst = ranked[:ATTRIBUTES_SHOWN], ranked[ATTRIBUTES_SHOWN:][::-1][:ATTRIBUTES_SHOWN]
        for column, chosen in zip(panel.T, (best, worst), strict=True):
            for axes, attribute in zip(column, chosen, strict=False):
                _strip(cell, attribute, arrays["attributes/top_images"][attribute], axes)
                name = textwrap.shorten(attributes.names[attribute].replace("_", " "), 44)
                title = f"{cell.dataset}: {name} (AUC {areas[attribute]:.0f})"
                axes.set_title(title, fontsize=9, loc="left")
    return figure


def draw(table: Table) -> bytes | None:
    """A figure as PNG. None for a table, or if there is nothing to draw."""
    plot = {"curves": _curves, "gallery": _gallery}.get(table.exhibit.kind)
    if plot is None or not any(cell.values for cell in table.cells):
        return None
    image = io.BytesIO()
    with rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        plot(table).savefig(image, format="png", dpi=120)
    return image.getvalue()
