"""Encoders by the name that --features takes, or from a table of settings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fvpipe.encoders.base import Encoder
from fvpipe.encoders.fisher.encoder import FisherEncoder, FisherRecipe
from fvpipe.encoders.joined import Joined
from fvpipe.encoders.network import Network
from fvpipe.encoders.pixels import Pixels
from fvpipe.errors import look_up
from fvpipe.pretrained import Pretrained
from fvpipe.settings import from_table, parameters, shipped


@dataclass(frozen=True)
class _JoinedTable:
    parts: tuple[dict[str, Any], ...]
    weights: tuple[float, ...] = ()


KINDS: dict[str, Any] = {
    "fisher": FisherRecipe, "pixels": Pixels, "backbone": Network, "joined": Joined
}  # fmt: skip


def encoder_from_table(table: dict[str, Any], place: str) -> Encoder:
    """An unfitted encoder."""
    settings = dict(table)
    kind = look_up(KINDS, settings.pop("kind", "fisher"), "kind of features")
    if kind is Joined:
        joined = from_table(_JoinedTable, settings, place)
        parts = tuple(encoder_from_table(part, f"{place}: parts") for part in joined.parts)
        return Joined(parts, joined.weights)
    if kind is Network:  # its table is flat
        settings["model"] = {k: settings.pop(k) for k in ("name", "revision") if k in settings}
        settings["n_dims"] = settings.pop("size", 0)
    made = from_table(kind, settings, place)
    return FisherEncoder(made) if kind is FisherRecipe else made


def encoder_to_table(encoder: Encoder) -> dict[str, Any]:
    if isinstance(encoder, Joined):
        parts = [encoder_to_table(part) for part in encoder.parts]
        return {"kind": "joined", "parts": parts, "weights": encoder.weights}
    settings = encoder.recipe if isinstance(encoder, FisherEncoder) else encoder
    name = next(name for name, kind in KINDS.items() if type(settings) is kind)
    table = {"kind": name} | parameters(settings)
    if isinstance(encoder, Network):
        del table["model"]
        table["size"] = table.pop("n_dims")
        table |= parameters(encoder.model.portable())
    return table


def find_encoder(name: str, own: dict[str, dict[str, Any]] | None = None) -> Encoder:
    """A shipped recipe, one of a manifest's `own`, deep:<hub name or folder>, or several with +."""
    tables, model = shipped("features"), name.removeprefix("deep:")
    tables = tables | {key: tables.get(key, {}) | table for key, table in (own or {}).items()}
    if "+" in name and name not in tables and not (model != name and Path(model).is_dir()):
        return Joined(tuple(find_encoder(part.strip(), own) for part in name.split("+")))
    if model != name:
        return Network(Pretrained(model))
    table = look_up(tables, name if name in tables else name.lower(), "features")
    return encoder_from_table(table, f"features.{name}")
