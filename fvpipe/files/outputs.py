"""The one rule for outputs: never replace what the run reads, nor unasked what is the user's."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

from fvpipe.errors import FvpipeError
from fvpipe.files import atomic, ledger


def files_below(path: Path) -> Iterator[Path]:
    """A file itself, or all the files of a folder."""
    return (each for each in path.rglob("*") if each.is_file()) if path.is_dir() else iter([path])


def _identity(path: str | Path) -> tuple[int, int] | None:
    """The same for every link to a file and every spelling of its name."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each of 100,000 files is slow)
    except OSError:
        return None
    return status.st_dev, status.st_ino


@dataclass(frozen=True)
class Output:
    """A file, or with `patterns` a folder and the names that a command writes into it."""

    option: str
    path: Path
    patterns: tuple[str, ...] = ()

    def covers(self, path: Path) -> bool:
        if self.patterns:
            named = any(map(path.match, self.patterns))
            return named and path.parent.resolve() == self.path.resolve()
        return path.resolve() == self.path.resolve()

    def existing(self) -> list[Path]:
        found = sorted(file for pattern in self.patterns for file in self.path.glob(pattern))
        return [file for file in (found if self.patterns else [self.path]) if file.exists()]

    def check_writable(self) -> None:
        folder = self.path if self.patterns else self.path.parent
        try:
            for file in self.existing():
                if not file.is_file():
                    raise FvpipeError(f"{self.option}: {file} is not an ordinary file.")
                if not os.access(file, os.W_OK):
                    raise FvpipeError(f"{self.option}: {file} is read-only.")
            nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            message = f"{self.option}: cannot write {self.path}: {error.strerror}."
            raise FvpipeError(message) from error


@dataclass(frozen=True)
class Outputs:
    """All that one run will write for its user."""

    wanted: list[Output] = field(default_factory=list)
    force: bool = False

    def check(self, inputs: Iterable[str | Path], reserved: Iterable[Path] = ()) -> None:
        """Refuse before any work. `reserved` are places where no output may lie."""
        for output in self.wanted:
            output.check_writable()
        for one, other in combinations(self.wanted, 2):
            for a, b in ((one, other), (other, one)):
                inside = not a.patterns and b.path.resolve().is_relative_to(a.path.resolve())
                if inside or a.covers(b.path):
                    raise FvpipeError(f"{one.option} and {other.option} both name {a.path}.")
        for place in reserved:
            for output in self.wanted:
                if output.path.resolve().is_relative_to(place.resolve()):
                    raise FvpipeError(f"{output.option}: fvpipe keeps {place} for its own use.")
        existing = {_identity(f): (o.option, f) for o in self.wanted for f in o.existing()}
        for source in inputs if existing else ():
            if found := existing.get(_identity(source)):
                option, file = found
                alias = "" if Path(source).absolute() == file.absolute() else f" as {source}"
                raise FvpipeError(
                    f"{option} would replace {file}, which this run reads{alias}. "
                    f"Give {option} another name."
                )
        for option, file in existing.values():
            self._check_ours(option, file)

    def _check_ours(self, option: str, file: Path) -> None:
        if not self.force and file.exists() and file.stat().st_size and not ledger.is_ours(file):
            why = "has changed since fvpipe wrote it"
            why = why if file.name in ledger.entries(file.parent) else "fvpipe did not write"
            raise FvpipeError(
                f"{option} would replace {file}, which {why}. "
                f"Give {option} another name, or add --force."
            )

    def is_earlier_result(self, path: Path) -> bool:
        """Whether `path` is what an earlier run left under one of these names."""
        named = (o for o in self.wanted if o.patterns or o.path.name == path.name)
        return any(output.covers(path) for output in named) and ledger.is_ours(path)

    def _before_replacing(self, path: Path, finished: Path) -> None:
        if output := next((each for each in self.wanted if each.covers(path)), None):
            self._check_ours(output.option, path)  # it may have been edited during a long run
            ledger.record(path, finished)

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Inside, whatever writes one of these files through `atomic` also enters it as ours."""
        token = atomic.before_replacing.set(self._before_replacing)
        try:
            yield
        finally:
            atomic.before_replacing.reset(token)
