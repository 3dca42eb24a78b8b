"""Feature recipes by name, and encoders in a form that can be stored."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeAlias

from fvpipe.arrays import Matrix, Picture
from fvpipe.errors import look_up
from fvpipe.features.backbone import Backbone
from fvpipe.features.encoder import FisherRecipe
from fvpipe.features.pixels import Pixels
from fvpipe.settings import from_table, shipped

Recipe: TypeAlias = FisherRecipe | Pixels | Backbone
Encoder: TypeAlias = Callable[[Sequence[Picture]], Matrix]
KINDS: dict[str, type[Recipe]] = {"fisher": FisherRecipe, "pixels": Pixels, "backbone": Backbone}


def recipe_from_table(table: dict[str, Any], place: str) -> Recipe:
    kind = look_up(KINDS, table.get("kind", "fisher"), "kind of features")
    return from_table(kind, {key: value for key, value in table.items() if key != "kind"}, place)


def recipe_to_table(recipe: Recipe) -> dict[str, Any]:
    return {"kind": next(k for k, kind in KINDS.items() if type(recipe) is kind)} | asdict(recipe)


def find_recipe(name: str, own: dict[str, dict[str, Any]] | None = None) -> Recipe:
    """A shipped recipe, one of a manifest's `own`, or deep:<hub name or folder>."""
    if name.startswith("deep:"):
        recipe: Recipe = Backbone(name.removeprefix("deep:"))
    else:
        tables = shipped("features")
        tables = tables | {key: tables.get(key, {}) | table for key, table in (own or {}).items()}
        table = look_up(tables, name if name in tables else name.lower(), "features")
        recipe = recipe_from_table(table, f"features.{name}")
    if isinstance(recipe, Backbone) and Path(recipe.name).is_dir():
        return replace(recipe, name=str(Path(recipe.name).resolve()))
    return recipe
