"""Whether a stored file is whole. A memo spares an untouched one from a second check that day."""

import json
import time
from contextlib import suppress
from pathlib import Path

from fvpipe.cache.contents import read_memo, stamp
from fvpipe.cache.step import Stored, digest
from fvpipe.errors import FvpipeError
from fvpipe.files.atomic import write_text
from fvpipe.files.records import NewerFormat, open_record

TRUSTED_SECONDS = 24 * 3600  # a failing disk changes a file without touching it


class Checks:
    def __init__(self, cache: Path) -> None:
        self._cache, self._path = cache, cache / "contents" / f"{digest('checks')}.json"
        self._passed, self._unsaved = read_memo(self._path), False

    def trust(self, file: Stored, stamped: list[int] | None = None) -> None:
        name, self._unsaved = f"{file.stage}/{file.path.name}", True
        self._passed[name] = [int(time.time()), *(stamped or stamp(file.path))]

    def is_whole(self, file: Stored, needed: bool = True) -> bool:
        """A file that is only looked through, and not `needed`, is trusted while untouched."""
        when, *then = self._passed.get(f"{file.stage}/{file.path.name}", [0])
        if (now := stamp(file.path)) == then and (
            not needed or abs(time.time() - when) < TRUSTED_SECONDS
        ):
            return True
        try:
            with open_record(file.path, file.stage):
                self.trust(file, now)
        except FvpipeError as error:
            if needed and isinstance(error, NewerFormat):
                raise
            return False
        return True

    def save(self) -> None:
        if self._unsaved:
            kept = {
                name: each for name, each in self._passed.items() if (self._cache / name).exists()
            }
            with suppress(FvpipeError):  # a read-only work folder still gives what it holds
                write_text(self._path, json.dumps(kept))
            self._unsaved = False
