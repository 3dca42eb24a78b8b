"""Finding and removing what fvpipe wrote in a work folder, and nothing else."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from fvpipe.cache.workspace import Workspace
from fvpipe.errors import FvpipeError
from fvpipe.files.atomic import UNFINISHED
from fvpipe.files.records import NewerFormat, open_record

_OURS = re.compile(rf"[0-9a-f]{{32}}\.(h5|json)|\.[0-9a-f]{{32}}{re.escape(UNFINISHED)}")


def cached_files(workspace: Workspace, stages: Sequence[str] = ()) -> dict[str, list[Path]]:
    """By stage. A file is ours if it lies in a stage's folder under a name that we give."""
    if not (workspace.cache / "lock").exists() and not (workspace.cache / "contents").exists():
        return {}
    folders = {path.name: path for path in sorted(workspace.cache.iterdir()) if path.is_dir()}
    files = {}
    for stage in (name for name in folders if name in (stages or folders)):
        found = folders[stage].iterdir()
        files[stage] = [path for path in found if _OURS.fullmatch(path.name) and path.is_file()]
    return {stage: paths for stage, paths in files.items() if paths}


def is_unused(path: Path, makers: Collection[str]) -> bool:
    """Whether no step can ask for this file, as it is older than keys or than its maker is now."""
    if path.suffix != ".h5":
        return False
    try:
        with open_record(path, path.parent.name, check=False) as file:
            maker = str(file.attrs.get("maker", ""))
            modules = {each.split()[0] for each in makers}
            return not maker or (maker not in makers and maker.split()[0] in modules)
    except FvpipeError as error:
        return not isinstance(error, NewerFormat)


def remove(workspace: Workspace, files: dict[str, list[Path]]) -> None:
    with workspace.locked():
        for paths in files.values():
            for path in paths:
                path.unlink(missing_ok=True)
