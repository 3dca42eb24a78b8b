"""One look for every plot. Importing this imports matplotlib, which is slow."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from fvpipe.errors import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
MARKERS = "osD^vPX*"
DASHES = ("-", "--", "-.")  # once the colours run out
STYLE: Any = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}


@dataclass(frozen=True)
class Panel:
    title: str
    curves: Mapping[str, Sequence[tuple[float, float, float]]]  # by name: x, y and y's spread
    chance: float | None = None
    ticks: Sequence[str] | None = None  # the names of x = 0, 1, ...
    dense: bool = False  # too many points for each to have a marker and a tick
    marks: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # a point of a curve


def curves(panels: Sequence[Panel], x_label: str, y_label: str, log_x: bool = False) -> Figure:
    """Panels two abreast, with a tick at each x. A name has one colour in all of them."""
    n_columns = min(len(panels), 2)
    n_rows = -(-len(panels) // n_columns)
    figure = Figure(figsize=(4.5 + 1.3 * n_columns, 3.2 * n_rows + 0.6), layout="constrained")
    names = list(dict.fromkeys(name for panel in panels for name in panel.curves))
    handles: dict[str, Any] = {}
    for index, panel in enumerate(panels, 1):
        axes = figure.add_subplot(n_rows, n_columns, index)
        for name, points in panel.curves.items():
            turn, style = divmod(names.index(name), len(COLOURS))
            look: Any = {"color": COLOURS[style], "linestyle": DASHES[turn % len(DASHES)]}
            look |= {"linewidth": 1.3, "markersize": 4}
            x, y, spread = np.array(points).T
            if panel.dense:
                (handles[name],) = axes.plot(x, y, **look)
            else:
                handles[name] = axes.errorbar(
                    x, y, spread, marker=MARKERS[style], capsize=2, **look
                )
            if name in panel.marks:
                (handles[name],) = axes.plot(*panel.marks[name], marker=MARKERS[style], **look)
        if panel.chance is not None:
            handles["Chance"] = axes.axhline(panel.chance, color="grey", linestyle=":")
        ticks = sorted({x for points in panel.curves.values() for x, *_ in points})
        axes.set_xscale("log" if log_x else "linear")
        if panel.ticks:
            axes.set_xticks(range(len(panel.ticks)), list(map(printable, panel.ticks)))
        elif panel.dense:
            axes.locator_params("x", integer=True)
        else:
            axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()
        axes.set(title=printable(panel.title), xlabel=printable(x_label), ylabel=y_label)
        axes.grid(alpha=0.25)
    labels = list(map(printable, handles))
    # About 13 characters fit in an inch, and a line's sample takes the room of 8.
    abreast = int(
        np.clip(13 * figure.get_figwidth() // (max(map(len, labels), default=0) + 8), 1, 4)
    )
    figure.set_figheight(figure.get_figheight() + 0.2 * max(-(-len(labels) // abreast) - 2, 0))
    figure.legend(
        handles.values(), labels, loc="outside lower center", ncols=abreast, frameon=False
    )
    return figure


def render(draw: Callable[[], Figure]) -> dict[str, bytes]:
    """What `draw` makes in the shared style, by suffix: png for pages, and pdf for LaTeX."""
    files = {"png": io.BytesIO(), "pdf": io.BytesIO()}
    with rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = draw()
        figure.savefig(files["png"], format="png", dpi=170)
        figure.set_layout_engine("none")  # laid out once is enough
        figure.savefig(files["pdf"], format="pdf", dpi=200, metadata={"CreationDate": None})
    return {suffix: file.getvalue() for suffix, file in files.items()}
