"""Finding and removing what fvpipe wrote in a work folder, and nothing else."""

import re
from collections.abc import Sequence
from pathlib import Path

from fvpipe.cache.workspace import Workspace
from fvpipe.errors import look_up
from fvpipe.files.atomic import UNFINISHED

_OURS = re.compile(rf"[0-9a-f]{{32}}\.(h5|json)|\.[0-9a-f]{{32}}{re.escape(UNFINISHED)}")


def cached_files(workspace: Workspace, stages: Sequence[str] = ()) -> dict[str, list[Path]]:
    """By stage. A file is ours if it lies in a stage's folder under a name that we give."""
    if not (workspace.cache / "lock").exists() and not (workspace.cache / "contents").exists():
        return {}
    folders = {path.name: path for path in sorted(workspace.cache.iterdir()) if path.is_dir()}
    files = {}
    for stage in stages or folders:
        found = look_up(folders, stage, "stage").iterdir()
        files[stage] = [path for path in found if _OURS.fullmatch(path.name) and path.is_file()]
    return {stage: paths for stage, paths in files.items() if paths}


def remove_cached(workspace: Workspace, stages: Sequence[str] = ()) -> None:
    with workspace.locked():
        for paths in cached_files(workspace, stages).values():
            for path in paths:
                path.unlink(missing_ok=True)
