"""Finding and removing what fvpipe wrote in a work folder, and nothing else."""

import re
from collections.abc import Sequence
from pathlib import Path

from fvpipe.cache.step import STAGE_VERSIONS
from fvpipe.cache.workspace import Workspace
from fvpipe.errors import look_up
from fvpipe.files.atomic import UNFINISHED

_KEY = "[0-9a-f]{32}"
_NAMES = dict.fromkeys(STAGE_VERSIONS, rf"{_KEY}\.h5") | {"contents": rf"{_KEY}\.json"}


def cached_files(workspace: Workspace, stages: Sequence[str] = ()) -> dict[str, list[Path]]:
    """By stage. A file is ours if it lies in a stage's folder under a name that we give."""
    if not (workspace.cache / "lock").exists() and not (workspace.cache / "contents").exists():
        return {}
    files = {}
    for stage in stages or _NAMES:
        pattern = rf"{look_up(_NAMES, stage, 'stage')}|\.{_KEY}{re.escape(UNFINISHED)}"
        found = (workspace.cache / stage).glob("*")
        files[stage] = [p for p in found if re.fullmatch(pattern, p.name) and p.is_file()]
    return {stage: paths for stage, paths in files.items() if paths}


def remove_cached(workspace: Workspace, stages: Sequence[str] = ()) -> None:
    with workspace.locked():
        for paths in cached_files(workspace, stages).values():
            for path in paths:
                path.unlink(missing_ok=True)
