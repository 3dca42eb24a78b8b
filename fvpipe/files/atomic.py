"""A file appears whole or not at all."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from fvpipe.errors import FvpipeError

UNFINISHED = ".fvpipe-part"
# Called with a path and its finished content. It may refuse by raising.
before_replacing: ContextVar[Callable[[Path, Path], None]] = ContextVar("before_replacing")


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`, and rename it into place on success."""
    temporary = path.with_name(f".{uuid.uuid4().hex}{UNFINISHED}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            if guard := before_replacing.get(None):
                guard(path, temporary)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise FvpipeError(
            f"Cannot write {path}: {cause}. Finished work is kept; fix this and run again."
        ) from error


def write_text(path: Path, text: str) -> None:
    with writing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")
