"""One run: its protocol, and the embeddings and settings that validation may choose from."""

from dataclasses import dataclass, replace

from fvpipe.cache.keys import unkeyed
from fvpipe.embeddings.catalogue import SOURCES
from fvpipe.embeddings.transform import TransformSpec
from fvpipe.evaluation.protocols import Protocol
from fvpipe.methods.base import Method
from fvpipe.methods.search import Search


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
    def has_choices(self) -> bool:
        """Whether any search has settings to compare."""
        return any(search.has_choices for search in self.searches.values())

    def with_seed(self, seed: int) -> "Run":
        searches = {
            k: replace(s, method=replace(s.method, seed=seed)) for k, s in self.searches.items()
        }
        return replace(self, protocol=replace(self.protocol, seed=seed), searches=searches)

    def __str__(self) -> str:
        return f"{self.method} {self.protocol.name} {self.features}"
