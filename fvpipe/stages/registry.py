"""The data sets that a work folder has been given."""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from fvpipe.cache.workspace import Workspace, locked
from fvpipe.datasets.dataset import Dataset
from fvpipe.datasets.load import load_dataset
from fvpipe.datasets.manifest import built_in_manifests, read_manifest
from fvpipe.errors import FvpipeError, nearest_hint
from fvpipe.files.atomic import write_text
from fvpipe.files.records import NewerFormat
from fvpipe.files.sheets import read_text
from fvpipe.settings import from_table

log = logging.getLogger(__name__)
FORMAT_VERSION = 1  # of datasets.json
# Giving one of a pair sets the other aside.
ALTERNATIVES = {"word_vectors": "corpus", "corpus": "word_vectors", "hierarchy": "synsets"}


@dataclass(frozen=True)
class Registration:
    source: str  # a built-in name, or a manifest's absolute path
    root: str = ""
    side_files: dict[str, str] = field(default_factory=dict)  # manifest keys set by `embed`


def _path(workspace: Workspace) -> Path:
    return workspace.folder / "datasets.json"


def registrations(workspace: Workspace) -> dict[str, Registration]:
    path = _path(workspace)
    if not path.exists():
        return {}
    try:
        stored = json.loads(read_text(path))
        version, entries = stored["format_version"], stored["datasets"]
    except (ValueError, KeyError, TypeError) as error:
        raise FvpipeError(f"{path} is damaged. Delete it and give --dataset again.") from error
    if version > FORMAT_VERSION:
        raise NewerFormat(f"{path} has format version {version}. Upgrade fvpipe.")
    return {name: from_table(Registration, entry, str(path)) for name, entry in entries.items()}


def register(workspace: Workspace, entries: dict[str, Registration]) -> None:
    if not entries.items() <= registrations(workspace).items():
        with locked(workspace.folder / ".datasets.lock", workspace.folder):
            merged = {k: asdict(v) for k, v in (registrations(workspace) | entries).items()}
            stored = {"format_version": FORMAT_VERSION, "datasets": merged}
            write_text(_path(workspace), json.dumps(stored, indent=2))


def _resolve(known: dict[str, Registration], given: str) -> Registration:
    if given in known:
        return known[given]
    if given in built_in_manifests():
        return Registration(given)
    if Path(given).is_file():
        source = str(Path(given).resolve())
        return next((e for e in known.values() if e.source == source), Registration(source))
    names = [*built_in_manifests(), *known]
    raise FvpipeError(
        f'"{given}" is neither a manifest file nor one of: {", ".join(dict.fromkeys(names))}.'
        + (nearest_hint(given, names) or " `fvpipe init FOLDER` writes a manifest.")
    )


def _load(
    workspace: Workspace, entry: Registration, given: dict[str, Path], split: str | None
) -> tuple[Dataset, Registration]:
    """With the side files `given` now, then the manifest's own, then those remembered."""
    if built_in := entry.source in built_in_manifests():
        manifest = built_in_manifests()[entry.source]
        default_root = workspace.data / manifest.folder
    else:
        manifest, default_root = read_manifest(Path(entry.source)), Path(entry.source).parent

    def is_declared(key: str) -> bool:
        pair = {key, ALTERNATIVES.get(key), *(k for k, v in ALTERNATIVES.items() if v == key)}
        return not built_in and any(getattr(manifest, each) for each in pair if each)

    files: dict[str, Any] = {k: path for k, path in entry.side_files.items() if not is_declared(k)}
    for key, path in given.items():
        files |= {ALTERNATIVES.get(key, key): ""} | {key: str(path.resolve())}
        if is_declared(key):
            log.warning("%s is used this once. To keep it, name it in %s.", path, entry.source)
    root = Path(entry.root or default_root)
    dataset = load_dataset(replace(manifest, **files), root, workspace.data, split)
    return dataset, replace(entry, side_files={k: files[k] for k in files if not is_declared(k)})


def open_datasets(
    workspace: Workspace,
    given: Sequence[str],
    root: Path | None = None,
    split: str | None = None,
    side_files: dict[str, Path] | None = None,
) -> tuple[list[Dataset], dict[str, Registration]]:
    """The `given` data sets (or all known ones, or the demo), and the entries to register."""
    known = registrations(workspace)
    names = list(given or known or ["demo"])
    if (root or side_files) and (len(names) > 1 or not (given or known)):
        raise FvpipeError(
            "--root and side information belong to one data set: name it with --dataset."
        )
    datasets, entries = {}, dict[str, Registration]()
    for name in names:
        entry = _resolve(known, name)
        entry = replace(entry, root=str(root.resolve())) if root else entry
        dataset, entry = _load(workspace, entry, side_files or {}, split)
        if (other := entries.setdefault(dataset.name, entry)).source != entry.source:
            raise FvpipeError(
                f'{other.source} and {entry.source} are both named "{dataset.name}". '
                "Give one of them another `name`."
            )
        datasets[dataset.name] = dataset
    return list(datasets.values()), entries if given or known else {}
