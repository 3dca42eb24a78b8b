"""Encoders by the name that --features takes, or from a table of settings."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from fvpipe.encoders.base import Encoder
from fvpipe.encoders.fisher.encoder import FisherEncoder, FisherRecipe
from fvpipe.encoders.network import Network
from fvpipe.encoders.pixels import Pixels
from fvpipe.errors import look_up
from fvpipe.settings import from_table, parameters, shipped

KINDS: dict[str, Any] = {"fisher": FisherRecipe, "pixels": Pixels, "backbone": Network}


def encoder_from_table(table: dict[str, Any], place: str) -> Encoder:
    """An unfitted encoder."""
    kind = look_up(KINDS, table.get("kind", "fisher"), "kind of features")
    made = from_table(kind, {key: value for key, value in table.items() if key != "kind"}, place)
    return FisherEncoder(made) if kind is FisherRecipe else made


def encoder_to_table(encoder: Encoder) -> dict[str, Any]:
    settings = encoder.recipe if isinstance(encoder, FisherEncoder) else encoder
    name = next(name for name, kind in KINDS.items() if type(settings) is kind)
    return {"kind": name} | parameters(settings)


def find_encoder(name: str, own: dict[str, dict[str, Any]] | None = None) -> Encoder:
    """A shipped recipe, one of a manifest's `own`, or deep:<hub name or folder>."""
    if name.startswith("deep:"):
        encoder: Encoder = Network(name.removeprefix("deep:"))
    else:
        tables = shipped("features")
        tables = tables | {key: tables.get(key, {}) | table for key, table in (own or {}).items()}
        table = look_up(tables, name if name in tables else name.lower(), "features")
        encoder = encoder_from_table(table, f"features.{name}")
    if isinstance(encoder, Network) and Path(encoder.name).is_dir():
        return replace(encoder, name=str(Path(encoder.name).resolve()))
    return encoder
