"""One run: a method's entry, with a user's or a table's options on top, each obeyed or refused."""

from dataclasses import dataclass, fields, replace
from typing import Any

from fvpipe.cache.keys import unkeyed
from fvpipe.datasets.manifest import Manifest
from fvpipe.embeddings.catalogue import SOURCES
from fvpipe.embeddings.transform import TransformSpec
from fvpipe.errors import FvpipeError, look_up
from fvpipe.evaluation.protocols import PROTOCOLS, Protocol
from fvpipe.methods.base import Grid, Method
from fvpipe.methods.catalogue import LOSSES, find_kind, make_method
from fvpipe.methods.prototypes import Prototypes
from fvpipe.methods.search import Search
from fvpipe.selection import auto
from fvpipe.settings import from_table, shipped

MAY_BE_ZERO = ("mu", "priors", "offset", "name_weight")
FUSIONS = ("early", "late", "cca")


@dataclass(frozen=True, kw_only=True)
class Run:
    """Names do not count in a key, so methods that coincide share one result."""

    method: str = unkeyed()
    features: str = unkeyed()
    protocol: Protocol
    searches: dict[str, Search]  # by objective; `auto` has several
    sources: tuple[str, ...]  # none: all the side information at hand
    transforms: tuple[TransformSpec, ...]  # `auto` has several
    dims: tuple[int, ...] = ()
    fusion: str = "early"
    weights: tuple[float, ...] = ()  # `auto`: those at which it tries adding each source
    warm_start: bool = False  # from the zero-shot ALE
    settings_seed: int | None = None  # reuse what the run with this seed chose

    @property
    def seed(self) -> int:
        return self.protocol.seed

    @property
    def learner(self) -> Method:
        """The first, if there are several."""
        return next(iter(self.searches.values())).method

    @property
    def describes_classes(self) -> bool:
        """Whether its embedding can place a class that has no images."""
        return all(SOURCES[name].describes_classes for name in self.sources)

    @property
    def needs_offset(self) -> bool:
        """Between classes with and without images. Prototypes have their own."""
        return self.describes_classes and not isinstance(self.learner, Prototypes)

    def with_seed(self, seed: int) -> "Run":
        searches = {
            k: replace(s, method=replace(s.method, seed=seed)) for k, s in self.searches.items()
        }
        return replace(self, protocol=replace(self.protocol, seed=seed), searches=searches)

    def __str__(self) -> str:
        return f"{self.method} {self.protocol.name} {self.features}"


def _checked_values(method: Method, name: str, given: Any) -> tuple[float, ...]:
    values = tuple(dict.fromkeys(given if isinstance(given, list | tuple) else [given]))
    if not all(isinstance(value, int | float) for value in values):
        raise FvpipeError(f"{name} takes numbers, not {', '.join(map(str, values))}.")
    kind, shown = type(getattr(method, name)), ", ".join(f"{value:g}" for value in values)
    if not values or not all(0 <= v < 1e30 and (v or name in MAY_BE_ZERO) for v in values):
        raise FvpipeError(f"{name} cannot be {shown or 'empty'}.")
    if any(kind(value) != value for value in values):
        raise FvpipeError(
            f"{name} cannot be {shown}: it is {'0 or 1' if kind is bool else 'a whole number'}."
        )
    return tuple(map(kind, values))


def _searches(options: dict[str, Any], entry: dict[str, Any], grid: Grid) -> dict[str, Search]:
    """`options` hold the entry's own too."""
    compatibility, objective = options.pop("compatibility", None), options.pop("objective", None)
    kind, own = options.pop("kind", None), compatibility == entry.get("compatibility")
    if outside := options.pop("outside", None):
        if compatibility or objective or "margin" in options:
            raise FvpipeError("It has its own compatibility function and objective.")
        outside = replace(outside, seed=options.get("seed", 0))
        return {options["method"]: Search(method=outside, values=outside.checked_grid(grid))}
    if options.get("automatic") or (kind and "compatibility" not in entry):
        if compatibility or objective:
            raise FvpipeError("It has its own compatibility function and objective.")
        pairs = auto.LEARNERS if options.get("automatic") else [(kind, options["method"])]
    else:
        usual, objective = find_kind(compatibility or "bilinear", objective)
        pairs = [(kind if kind and own else usual, objective)]
    margin, seed = options.pop("margin", "flat"), options.get("seed", 0)
    methods = {objective: make_method(kind, objective, margin, seed) for kind, objective in pairs}
    if "prototypes" in methods and "names" in options.get("embedding", "").split("+"):
        # So that name_weight is a setting. Selection finds the true column.
        methods["prototypes"] = Prototypes(seed=seed, names_start=0)
    for name in grid:
        known = {name: 0 for method in methods.values() for name in method.default_grid()}
        look_up(known, name, "setting")
    return {
        objective: Search(
            method=method,
            values={
                k: _checked_values(method, k, v)
                for k, v in grid.items()
                if k in method.default_grid()
            },
        )
        for objective, method in methods.items()
    }


def _protocol(options: dict[str, Any], manifest: Manifest) -> Protocol:
    name = options.pop("protocol", "zero-shot")
    kind = look_up(
        PROTOCOLS, manifest.zero_shot_protocol if name == "zero-shot" else name, "protocol"
    )
    own = [each.name for each in fields(kind)]
    for other in PROTOCOLS.values():
        for each in fields(other):
            if each.name in options and each.name not in own:
                raise FvpipeError(
                    f"--{each.name.replace('_', '-')} belongs to --protocol {other.name}."
                )
    options |= {"pool": manifest.shots_pool} if "pool" in own else {}
    return from_table(kind, {name: options.pop(name) for name in own if name in options}, kind.name)


def _check(run: Run) -> None:
    learner, remedy = run.learner, "Use --protocol few-shot or full."
    kind, (transform, *_) = type(learner).__name__, run.transforms
    if run.protocol.tests_unseen and not run.describes_classes:
        raise FvpipeError(
            f"{'+'.join(run.sources)} codes say nothing about a class without images. {remedy}"
        )
    if run.protocol.tests_unseen and not learner.zero_shot:
        raise FvpipeError(f"Its parameters cannot be learned for a class without images. {remedy}")
    if kind == "OneVsRest" and (run.sources != ("identity",) or transform != TransformSpec()):
        raise FvpipeError(
            "One-vs-rest SVMs learn one classifier per class: use --embedding identity."
        )
    if "none" in run.sources and (kind != "Prototypes" or run.sources[1:]):
        raise FvpipeError("--embedding none stands alone, and is for --method prototypes.")
    if kind == "Match" and (run.sources != ("synthesis",) or not transform.keeps_dimensions):
        raise FvpipeError(
            "Matching needs classes in the images' own space: use --embedding synthesis."
        )
    look_up(dict.fromkeys(FUSIONS), run.fusion, "fusion")
    if run.fusion != "early" and run.weights:
        raise FvpipeError("It chooses the fusion itself.")
    if run.fusion != "early" and len(run.sources) != 2:
        raise FvpipeError("Fusion needs two embeddings, as in --embedding attributes+hierarchy.")
    if len(set(run.sources)) < len(run.sources):
        raise FvpipeError("An embedding is named twice.")


def _declare(manifest: Manifest, entry: dict[str, Any], given: dict[str, Any]) -> Run:
    options: dict[str, Any] = {"features": manifest.default_features} | entry | given
    grid = entry.get("grid", {}) | manifest.grids.get(given["method"], {}) | given.get("grid", {})
    searches, automatic = _searches(options, entry, grid), options.pop("automatic", False)
    protocol = _protocol(options, manifest)
    embedding = options.pop("embedding", "" if automatic else manifest.default_embedding)
    sources = tuple(embedding.split("+")) if embedding else ()
    centred = [look_up(SOURCES, name, "embedding").centred for name in sources]
    steps = {f.name: options.pop(f.name) for f in fields(TransformSpec) if f.name in options}
    usual = auto.TRANSFORMS if automatic else [TransformSpec(centre=centred[0])]
    objective, search = next(iter(searches.items()))
    # Section 5.4 starts from the zero-shot W; a method that never moves W needs it always.
    warm = options.get("warm_start") and protocol.name == "few-shot" and objective in LOSSES
    warm = hasattr(search.method, "warm_start") and search.method.uses_gram is None and warm
    dims, settings_seed = options.get("dims", ()), options.get("settings_seed")
    run = Run(
        method=given["method"],
        features=options["features"],
        protocol=replace(protocol, n_validation=auto.N_VALIDATION) if automatic else protocol,
        searches=searches,
        sources=sources,
        transforms=tuple(dict.fromkeys(replace(each, **steps) for each in usual)),
        dims=tuple(dims) if isinstance(dims, list | tuple) else (dims,),
        fusion=options.get("fusion", "early"),
        weights=auto.WEIGHTS if automatic else (),
        warm_start=bool(warm) or not getattr(search.method, "learns_w", True),
        settings_seed=None if settings_seed == protocol.seed else settings_seed,
    )
    if run.warm_start and "dims" in given and not run.describes_classes:
        raise FvpipeError("It starts from ALE's W, so it has as many dimensions as the attributes.")
    _check(run)
    return run


def declare_run(manifest: Manifest, **options: Any) -> Run:
    """Options are those of `fvpipe train`. Those that are None are not given.

    Nothing is imported by name here: the command line passes a user's own method as `outside`.
    """
    given = {name: value for name, value in options.items() if value is not None}
    method = given.setdefault("method", manifest.default_method)
    for name in manifest.grids:
        look_up(shipped("methods"), name, "method in the manifest's grids:")
    entry = {} if "outside" in given else look_up(shipped("methods"), method, "method")
    try:
        return _declare(manifest, entry, given)
    except FvpipeError as error:
        raise FvpipeError(f"Cannot run {method}. {error}") from error
