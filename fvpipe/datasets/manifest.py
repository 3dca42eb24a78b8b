"""The TOML manifest that declares a data set. docs/manifest.md describes each key."""

import re
import tomllib
from dataclasses import dataclass, field, fields, replace
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

from fvpipe.errors import FvpipeError
from fvpipe.files.sheets import read_text
from fvpipe.settings import from_table, shipped

PathText = Annotated[str, "relative to the data set's root"]
SHIPPED_DATA = "fvpipe:"


@dataclass(frozen=True)
class SplitSpec:
    unseen: tuple[str, ...] = ()
    xlsa17: str = ""  # an att_splits.mat, which gives the classes and the images


@dataclass(frozen=True)
class Download:
    url: str
    size: int = 0
    sha256: str | None = None


@dataclass(frozen=True)
class Manifest:
    name: str = ""
    title: str = ""
    note: str = ""  # printed with every report: how the images differ from the paper's
    paper: str = ""  # the paper's row to stand beside: AWA or CUB
    layout: str = "folders"
    folder: str = ""  # what a built-in set's archive unpacks to
    images: PathText = ""
    labels: PathText = ""
    classes: PathText = ""
    boxes: PathText = ""
    vectors: PathText = ""
    attributes: PathText = ""
    hierarchy: PathText = ""
    synsets: PathText = ""
    wordnet: PathText = ""
    word_vectors: PathText = ""
    corpus: PathText = ""
    descriptions: PathText = ""
    sentence_model: str = "sentence-transformers/all-MiniLM-L6-v2"
    unseen: tuple[str, ...] = ()
    splits: dict[str, SplitSpec] = field(default_factory=dict)
    shots_pool: int = 0  # images per unseen class that few-shot runs draw from; 0: half
    repeats: int = 10  # of the paper's repeated experiments
    default_features: str = "64k"
    default_embedding: str = "attributes"
    default_method: str = "ale"
    zero_shot_protocol: str = "zero-shot"
    features: dict[str, dict[str, Any]] = field(default_factory=dict)
    grids: dict[str, dict[str, tuple[float, ...]]] = field(default_factory=dict)

    def anchored(self, root: Path) -> "Manifest":
        """With every path made absolute."""

        def locate(path: str) -> str:
            if path.startswith(SHIPPED_DATA):
                return str(files("fvpipe.data") / path.removeprefix(SHIPPED_DATA))
            return path and str((root / Path(path.replace("\\", "/")).expanduser()).resolve())

        keys = [each.name for each in fields(self) if each.type == PathText]
        paths: dict[str, Any] = {key: locate(getattr(self, key)) for key in keys}
        splits = {name: replace(s, xlsa17=locate(s.xlsa17)) for name, s in self.splits.items()}
        return replace(self, splits=splits, **paths)


def built_in_manifests() -> dict[str, Manifest]:
    tables = shipped("datasets")
    manifests = {}
    for name, own in tables.items():
        table = tables.get(own.get("like"), {}) | own | {"name": name}
        table.pop("like", None)
        manifests[name] = from_table(Manifest, table, name)
    return manifests


def read_manifest(path: Path) -> Manifest:
    try:
        table = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise FvpipeError(
            f'{path}: {error}. Text goes in straight quotes ("..."), and paths use "/".'
        ) from error
    table = {key.casefold(): value for key, value in table.items()}
    manifest = from_table(Manifest, {"name": path.stem} | table, str(path))
    if not re.search(r"\w", manifest.name):
        raise FvpipeError(f"{path}: name must hold a letter or a digit.")
    if manifest.repeats < 1:
        raise FvpipeError(f"{path}: repeats must be at least 1.")
    if manifest.vectors and "default_features" not in table:
        manifest = replace(manifest, default_features="given")
    return manifest
