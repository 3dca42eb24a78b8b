"""Files count by their content. A memo of sizes and times spares a rerun from reading them."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fvpipe.cache.keys import unkeyed
from fvpipe.errors import KEPT, FvpipeError


def stamp(path: str | Path) -> list[int]:
    """The change time too, as `cp -p` can replace a file and keep its size and mtime."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each of 100,000 files is slow)
    except OSError:
        return [0]
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def read_memo(path: Path) -> dict[str, Any]:
    """A JSON file that only saves time or explains: a damaged one is an empty one."""
    try:
        return dict(json.loads(path.read_text("utf-8")))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def content_digest(path: str) -> str:
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError as error:
        raise FvpipeError(f"Cannot read {path}: {error.strerror}.") from error


def changed_during_run(path: str | Path) -> FvpipeError:
    return FvpipeError(f"{path} changed while this command ran. {KEPT}")


def stamps_below(path: Path) -> dict[str, list[int]]:
    """Of one file, or of a folder's text files."""
    found = sorted(path.rglob("[!.]*.[tT][xX][tT]*")) if path.is_dir() else [path]
    return {str(file): stamp(file) for file in found if not file.is_dir()}


@dataclass(frozen=True)
class File:
    """A file, or a folder of text files, as a step's argument. `Workspace.file` makes one."""

    digest: str
    path: Path = unkeyed()
    stamps: dict[str, list[int]] = unkeyed()  # from before it was hashed

    def require_unchanged(self) -> None:
        if stamps_below(self.path) != self.stamps:
            raise changed_during_run(self.path)
