"""Everything that validation decided, as a result records it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from fvpipe.embeddings.transform import TransformSpec


@dataclass(frozen=True)
class Part:
    """One source's share of a class embedding."""

    source: str
    variant: str
    transform: TransformSpec
    weight: float = 1.0

    def __str__(self) -> str:
        weight = f"{self.weight:g} x " if self.weight != 1 else ""
        details = ", ".join(filter(None, [self.variant, str(self.transform)]))
        return f"{weight}{self.source} ({details})"


@dataclass(frozen=True)
class Choice:
    parts: tuple[Part, ...]
    objective: str
    settings: dict[str, Any] = field(default_factory=dict)
    score: float | None = None  # on validation
    curve: tuple[tuple[Any, ...], ...] | None = None  # (epoch, that score), if it has epochs

    def __str__(self) -> str:
        settings = "".join(
            f", {name} {value:{'g' if isinstance(value, int | float) else ''}}"
            for name, value in self.settings.items()
        )
        return f"{' + '.join(map(str, self.parts))}; {self.objective}{settings}"


def best_choice(choices: Iterable[Choice]) -> Choice:
    return max(choices, key=lambda choice: choice.score or 0)


def secondary(transform: TransformSpec) -> TransformSpec:
    """In a fusion, the encoding and the reductions apply to the first source only."""
    return replace(transform, encoding="continuous", sample=0, svd=0)
