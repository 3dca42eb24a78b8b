"""From options to a run. They lie on top of a method's entry, and each is obeyed or refused."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

from fvpipe.datasets.manifest import Manifest
from fvpipe.embeddings.catalogue import SOURCES
from fvpipe.embeddings.transform import TransformSpec
from fvpipe.errors import FvpipeError, look_up
from fvpipe.evaluation.protocols import PROTOCOLS, Protocol
from fvpipe.methods.base import Method
from fvpipe.methods.catalogue import LOSSES, find_kind, make_method
from fvpipe.methods.prototypes import Prototypes
from fvpipe.methods.search import Search
from fvpipe.selection import auto
from fvpipe.selection.run import Run
from fvpipe.settings import from_table, shipped

MAY_BE_ZERO = ("mu", "priors", "offset", "name_weight")
FUSIONS = ("early", "late", "cca")
TRANSFORM_STEPS = [each.name for each in fields(TransformSpec)]
PROTOCOL_OF = {each.name: kind for kind in PROTOCOLS.values() for each in fields(kind)}


@dataclass(frozen=True)
class Options:
    method: str
    features: str
    protocol: str = "zero-shot"
    embedding: str = ""  # sources, joined by +
    fusion: str = "early"
    dims: tuple[int, ...] = ()
    compatibility: str = ""
    objective: str = ""
    margin: str = "flat"
    settings_seed: int | None = None
    grid: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    transform: dict[str, Any] = field(default_factory=dict)  # the steps that are given
    of_protocol: dict[str, Any] = field(default_factory=dict)  # the seed, shots and the like
    kind: str = ""  # only an entry has these three
    automatic: bool = False
    warm_start: bool = False
    outside: Any = None  # a user's own method


def _methods(options: Options, seed: int) -> dict[str, Method]:
    """By the name that a choice gives each."""
    combinable = options.compatibility or not (options.kind or options.automatic or options.outside)
    if combinable:
        usual, objective = find_kind(options.compatibility or "bilinear", options.objective)
        return {objective: make_method(options.kind or usual, objective, options.margin, seed)}
    if options.objective or (options.outside and options.margin != "flat"):
        raise FvpipeError("It has its own compatibility function and objective.")
    if options.outside:
        return {options.method: replace(options.outside, seed=seed)}
    pairs = auto.LEARNERS if options.automatic else [(options.kind, options.method)]
    methods = {name: make_method(kind, name, options.margin, seed) for kind, name in pairs}
    if "prototypes" in methods and "names" in options.embedding.split("+"):
        # So that name_weight is a setting. Selection finds the true column.
        methods["prototypes"] = Prototypes(seed=seed, names_start=0)
    return methods


def _checked(method: Method, name: str, given: tuple[Any, ...]) -> tuple[float, ...]:
    values = tuple(dict.fromkeys(given))
    if any(value is None or isinstance(value, str) for value in values):
        raise FvpipeError(f"{name} takes numbers, not {', '.join(map(str, values))}.")
    kind, shown = type(getattr(method, name)), ", ".join(f"{value:g}" for value in values)
    if not values or not all(0 <= v < 1e30 and (v or name in MAY_BE_ZERO) for v in values):
        raise FvpipeError(f"{name} cannot be {shown or 'empty'}.")
    if any(kind(value) != value for value in values):
        allowed = "0 or 1" if kind is bool else "a whole number"
        raise FvpipeError(f"{name} cannot be {shown}: it is {allowed}.")
    return tuple(map(kind, values))


def _searches(options: Options, seed: int) -> dict[str, Search]:
    methods, searches = _methods(options, seed), {}
    if options.outside:
        values = options.outside.checked_grid(options.grid)
        return {options.method: Search(method=methods[options.method], values=values)}
    for name in options.grid:
        look_up({k: 0 for each in methods.values() for k in each.default_grid()}, name, "setting")
    for objective, method in methods.items():
        own = [name for name in options.grid if name in method.default_grid()]
        values = {name: _checked(method, name, options.grid[name]) for name in own}
        searches[objective] = Search(method=method, values=values)
    return searches


def _protocol(options: Options, manifest: Manifest) -> Protocol:
    name = manifest.zero_shot_protocol if options.protocol == "zero-shot" else options.protocol
    kind = look_up(PROTOCOLS, name, "protocol")
    for option in options.of_protocol:
        if not hasattr(kind, option):
            owner = PROTOCOL_OF[option].name
            raise FvpipeError(f"--{option.replace('_', '-')} belongs to --protocol {owner}.")
    more = {"pool": manifest.shots_pool} if hasattr(kind, "pool") else {}
    more |= {"n_validation": auto.N_VALIDATION} if options.automatic else {}
    return from_table(kind, options.of_protocol | more, name)


def _run(options: Options, manifest: Manifest) -> Run:
    protocol = _protocol(options, manifest)
    searches = _searches(options, protocol.seed)
    embedding = options.embedding or ("" if options.automatic else manifest.default_embedding)
    sources = tuple(embedding.split("+")) if embedding else ()
    centred = [look_up(SOURCES, name, "embedding").centred for name in sources]
    usual = auto.TRANSFORMS if options.automatic else [TransformSpec(centre=centred[0])]
    objective, search = next(iter(searches.items()))
    # Section 5.4 starts from the zero-shot W. A method that never moves W needs it always.
    can_start_warm = hasattr(search.method, "warm_start") and not search.method.uses_gram
    few_shot = options.warm_start and protocol.name == "few-shot" and objective in LOSSES
    look_up(dict.fromkeys(FUSIONS), options.fusion, "fusion")
    return Run(
        method=options.method,
        features=options.features,
        protocol=protocol,
        searches=searches,
        sources=sources,
        transforms=tuple(dict.fromkeys(replace(each, **options.transform) for each in usual)),
        dims=options.dims,
        fusion=options.fusion,
        weights=auto.WEIGHTS if options.automatic else (),
        warm_start=(few_shot and can_start_warm) or not getattr(search.method, "learns_w", True),
        settings_seed=None if options.settings_seed == protocol.seed else options.settings_seed,
    )


def _refusals(run: Run, given: dict[str, Any]) -> dict[str, Any]:
    """Combinations that make no sense, by the reason."""
    kind, transform = type(run.learner).__name__, run.transforms[0]
    unseen, remedy = run.protocol.tests_unseen, "Use --protocol few-shot or full"
    return {
        f"{'+'.join(run.sources)} codes say nothing about a class without images. {remedy}": (
            unseen and not run.describes_classes
        ),
        f"Its parameters cannot be learned for a class without images. {remedy}": (
            unseen and not run.learner.zero_shot
        ),
        "One-vs-rest SVMs learn one classifier per class: use --embedding identity": (
            kind == "OneVsRest" and (run.sources, transform) != (("identity",), TransformSpec())
        ),
        "--embedding none stands alone, and is for --method prototypes": (
            "none" in run.sources and (kind != "Prototypes" or run.sources[1:])
        ),
        "Matching needs classes in the images' own space: use --embedding synthesis": (
            kind == "Match" and (run.sources != ("synthesis",) or not transform.keeps_dimensions)
        ),
        "It chooses the fusion itself": run.fusion != "early" and run.weights,
        "Fusion needs two embeddings, as in --embedding attributes+hierarchy": (
            run.fusion != "early" and len(run.sources) != 2
        ),
        "An embedding is named twice": len(set(run.sources)) < len(run.sources),
        "It starts from ALE's W, so it has as many dimensions as the attributes": (
            run.warm_start and "dims" in given and not run.describes_classes
        ),
    }


def _options(manifest: Manifest, entry: dict[str, Any], given: dict[str, Any]) -> Options:
    table: dict[str, Any] = {"features": manifest.default_features} | entry | given
    if table.get("compatibility") != entry.get("compatibility"):
        own = entry.get("kind") or entry.get("automatic") or given.get("outside")
        if own and "compatibility" not in entry:
            raise FvpipeError("It has its own compatibility function and objective.")
        table.pop("kind", None)
    sources = map(SOURCES.get, table.get("embedding", "").split("+"))
    if "dims" not in given and not any(hasattr(source, "n_dims") for source in sources):
        table.pop("dims", None)  # the entry's sizes are for codes that --embedding has replaced
    in_manifest = manifest.grids.get(given["method"], {})
    table["grid"] = entry.get("grid", {}) | in_manifest | given.get("grid", {})
    table["transform"] = {name: table.pop(name) for name in TRANSFORM_STEPS if name in table}
    table["of_protocol"] = {name: table.pop(name) for name in PROTOCOL_OF if name in table}
    return from_table(Options, table, "Its options")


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
        run = _run(_options(manifest, entry, given), manifest)
        for reason in (reason for reason, applies in _refusals(run, given).items() if applies):
            raise FvpipeError(f"{reason}.")
    except FvpipeError as error:
        raise FvpipeError(f"Cannot run {method}. {error}") from error
    return run
