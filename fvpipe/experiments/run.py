"""The declaration of one run: a method's entry, with a user's or a table's options on top."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

from fvpipe.datasets.manifest import Manifest
from fvpipe.embeddings.transform import TransformSpec
from fvpipe.errors import FvpipeError, look_up
from fvpipe.experiments.protocols import PROTOCOLS
from fvpipe.learning.learners import LEARNERS, find_learner
from fvpipe.learning.losses import LOSSES
from fvpipe.settings import from_table, shipped
from fvpipe.stages.sources import SOURCES

DEFAULT_SHOTS = 5
LEARNS_PHI = ("learn-phi", "learn-both")
MAY_BE_ZERO = ("mu", "priors")


@dataclass(frozen=True)
class Run:
    method: str
    protocol: str
    features: str
    embedding: str  # sources, joined by +
    title: str = ""
    seed: int = 0
    settings_seed: int | None = None  # reuse what the run with this seed chose
    shots: int = 0
    fraction: float = 1.0
    transform: TransformSpec = field(default_factory=TransformSpec)
    dims: tuple[int, ...] = ()
    fusion: str = "early"
    compatibility: str = "bilinear"
    objective: str = "ranking"
    margin: str = "flat"
    warm_start: bool = False  # in few-shot runs, from the zero-shot ALE
    automatic: bool = False
    grid: dict[str, tuple[float, ...]] = field(default_factory=dict)

    @property
    def sources(self) -> list[str]:
        return self.embedding.split("+")

    @property
    def essence(self) -> "Run":
        """Without its names, so that methods which coincide share one result."""
        return replace(self, method="", title="", features="")

    def __str__(self) -> str:
        return f"{self.method} {self.protocol} {self.features}"


def _check_grid(run: Run) -> None:
    known = find_learner(run.compatibility, run.objective).grid
    for name, values in run.grid.items():
        look_up(known, name, f"setting of {run.method}:")
        least = 1 if name in ("epochs", "rank") else 0
        if not values or not all(
            least <= value < 1e30 and (value or name in MAY_BE_ZERO) for value in values
        ):
            raise FvpipeError(f"{name} cannot be {', '.join(map(str, values)) or 'empty'}.")


def _refusals(run: Run) -> dict[str, bool]:
    """Combinations that make no sense, by the reason."""
    untrained = look_up(PROTOCOLS, run.protocol, "protocol").tests_untrained_classes
    sources = [look_up(SOURCES, name, "embedding") for name in run.sources]
    remedy = "Use --protocol few-shot or full"
    return {
        f"{run.embedding} codes say nothing about a class without images. {remedy}": (
            untrained and not all(source.describes_classes for source in sources)
        ),
        f"Phi cannot be learned for a class without images. {remedy}": (
            untrained and run.compatibility in LEARNS_PHI
        ),
        "One-vs-rest SVMs learn one classifier per class: use --embedding identity": (
            run.objective == "svm"
            and (run.embedding != "identity" or run.transform != TransformSpec())
        ),
        "Matching needs classes in the images' own space: use --embedding synthesis": (
            run.compatibility == "match"
            and (run.embedding != "synthesis" or not run.transform.keeps_dimensions)
        ),
        f'The objective "{run.objective}" has no margin': (
            run.margin != "flat" and run.objective not in LOSSES
        ),
        "--margin is flat or distance": run.margin not in ("flat", "distance"),
        "--fusion is early, late or cca": run.fusion not in ("early", "late", "cca"),
        "Fusion needs two embeddings, as in --embedding attributes+hierarchy": (
            run.fusion != "early" and len(sources) != 2
        ),
        "--shots belongs to --protocol few-shot, and is at least 1": (
            (run.shots > 0) != (run.protocol == "few-shot")
        ),
        "--fraction belongs to --protocol full, and is above 0 and at most 1": (
            not 0 < run.fraction <= 1 or (run.fraction < 1 and run.protocol != "full")
        ),
        "auto chooses the learner and the fusion itself": run.automatic
        and (run.compatibility, run.objective, run.fusion) != ("bilinear", "eszsl", "early"),
    }


def declare_run(manifest: Manifest, **options: Any) -> Run:
    """Options that are None are not given."""
    given = {name: value for name, value in options.items() if value is not None}
    method = given.setdefault("method", manifest.default_method)
    entry = look_up(shipped("methods"), method, "method")
    if {"compatibility", "objective"} & given.keys():  # the method's own grid is for its learner
        entry = {name: value for name, value in entry.items() if name != "grid"}
    for name in manifest.grids:
        look_up(shipped("methods"), name, "method in the manifest's grids:")
    defaults = {"features": manifest.default_features, "embedding": manifest.default_embedding}
    table: dict[str, Any] = defaults | entry | given
    table["grid"] = entry.get("grid", {}) | manifest.grids.get(method, {}) | given.get("grid", {})
    if table.setdefault("protocol", "zero-shot") == "zero-shot":
        table["protocol"] = manifest.zero_shot_protocol
    if table["protocol"] == "few-shot":
        table.setdefault("shots", DEFAULT_SHOTS)
    compatibility = table.setdefault("compatibility", "bilinear")
    table.setdefault("objective", next(iter(look_up(LEARNERS, compatibility, "compatibility"))))
    table["warm_start"] = compatibility == "learn-phi" or (
        table.get("warm_start", False)
        and table["protocol"] == "few-shot"
        and table["objective"] in LOSSES
        and compatibility in ("bilinear", "learn-both")
    )
    if table.get("settings_seed") == table.get("seed", 0):
        del table["settings_seed"]
    first_source = look_up(SOURCES, table["embedding"].split("+")[0], "embedding")
    table.setdefault("centre", first_source.centred)
    steps = [each.name for each in fields(TransformSpec)]
    table["transform"] = {name: table.pop(name) for name in steps if name in table}
    run = from_table(Run, table, f"method {method}")
    _check_grid(run)
    for reason, applies in _refusals(run).items():
        if applies:
            raise FvpipeError(f"Cannot run {run.method} ({run.protocol}). {reason}.")
    return run
