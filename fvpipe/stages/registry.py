"""The data sets that a work folder has been given."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from fvpipe.cache.workspace import Workspace
from fvpipe.datasets.dataset import Dataset
from fvpipe.datasets.load import load_dataset
from fvpipe.datasets.manifest import built_in_manifests, read_manifest
from fvpipe.errors import FvpipeError, nearest_hint
from fvpipe.files.atomic import write_text
from fvpipe.files.records import FORMAT_VERSION, NewerFormat
from fvpipe.files.sheets import read_text
from fvpipe.settings import from_table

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
        workspace.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(workspace.folder / ".datasets.lock"):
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


def _load(workspace: Workspace, entry: Registration, split: str | None) -> Dataset:
    if entry.source in built_in_manifests():
        manifest = built_in_manifests()[entry.source]
        default_root = workspace.data / manifest.folder
    else:
        manifest, default_root = read_manifest(Path(entry.source)), Path(entry.source).parent
    overrides: dict[str, Any] = dict(entry.side_files)
    root = Path(entry.root or default_root)
    return load_dataset(replace(manifest, **overrides), root, workspace.data, split)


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
    datasets, entries = [], {}
    for name in names:
        entry = _resolve(known, name)
        files = dict(entry.side_files)
        for key, path in (side_files or {}).items():
            if key in ALTERNATIVES:
                files[ALTERNATIVES[key]] = ""
            files[key] = str(path.resolve())
        entry = Registration(entry.source, str(root.resolve()) if root else entry.root, files)
        datasets.append(_load(workspace, entry, split))
        entries[datasets[-1].name] = entry
    return datasets, entries if given or known else {}
