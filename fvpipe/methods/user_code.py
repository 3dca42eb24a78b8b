"""A class that the command line names as module:Class: its source files, and calling into it."""

import ast
import importlib
import re
import sys
import sysconfig
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fvpipe.cache.contents import File, changed_during_run, content_digest, stamps_below
from fvpipe.cache.keys import digest, unkeyed
from fvpipe.errors import FvpipeError, nearest_hint

_classes: dict[str, Any] = {}  # by the digest of their code
_imported: set[str] = set()  # users' modules, which may have been edited since
_STANDARD = Path(sysconfig.get_path("stdlib")).resolve()
_OURS = Path(__file__).resolve().parents[1]


def _is_library(path: Path) -> bool:
    installed = {"site-packages", "dist-packages"}.intersection(path.parts)
    return bool(installed) or path.is_relative_to(_STANDARD) or path.is_relative_to(_OURS)


def _file_of(module: Any) -> Path | None:
    name = getattr(module, "__dict__", {}).get("__file__")
    return Path(name).resolve() if isinstance(name, str) else None


def _is_local(module: Any) -> bool:
    """A package without an __init__.py has only folders."""
    file, folders = _file_of(module), getattr(module, "__dict__", {}).get("__path__", ())
    places = [file] if file else [Path(folder).resolve() for folder in folders]
    return any(place.exists() and not _is_library(place) for place in places)


def _imports(module: str, file: Path) -> Iterator[str]:
    """Every name that may be a module which `file` imports, even inside a function."""
    package = module.split(".")[: None if file.stem == "__init__" else -1]
    yield ".".join(package)
    with suppress(SyntaxError, ValueError):  # compiled, or broken where it is never imported
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                above = package[: len(package) + 1 - node.level] if node.level else []
                base = [*above, *filter(None, [node.module])]
                yield ".".join(base)
                yield from (".".join([*base, alias.name]) for alias in node.names)


def _sources(loaded: set[str], top: str) -> dict[str, Path]:
    """The user's files among these modules and all that they import. `top` may be installed."""

    def is_own(name: str, file: Path) -> bool:
        return file.is_file() and (name.partition(".")[0] == top or not _is_library(file))

    files = {k: file for k in loaded if (file := _file_of(sys.modules[k])) and is_own(k, file)}
    waiting = list(files.items())
    while waiting:
        for name in filter(None, _imports(*waiting.pop())):
            stems = [Path(root, *name.split(".")) for root in sys.path]
            places = (p for stem in stems for p in (stem / "__init__.py", Path(f"{stem}.py")))
            file = next(filter(Path.is_file, places), None)
            if file and name not in files and is_own(name, file := file.resolve()):
                files[name] = file
                waiting.append((name, file))
    return files


def _hashed(path: Path, since: int) -> File:
    """A file that has changed `since` may not hold the code that was imported."""
    stamps = stamps_below(path)
    if since < path.stat().st_mtime_ns <= time.time_ns():
        raise changed_during_run(path)
    return File(content_digest(str(path)), path, stamps)


@dataclass(frozen=True)
class UserCode:
    """It is keyed by its module, and by all that this imports from outside installed libraries."""

    name: str  # module:Class
    folder: Path = unkeyed()
    files: tuple[tuple[str, File], ...] = ()  # by module

    @classmethod
    def find(cls, name: str) -> "UserCode":
        code, words = cls(name, Path.cwd()), name.replace(":", ".").split(".")
        if not re.fullmatch(r"[\w-]+(\.\w+)*:\w+", name) or words[-2:-1] == ["py"]:
            raise FvpipeError(f'Write "{name}" as module:Class, such as mine:Mine for mine.py.')
        top, start = words[0], time.time_ns()
        taken, own = sys.modules.get(top), code.folder / f"{top}.py"
        if taken and top not in _imported and own.exists() and _file_of(taken) != own.resolve():
            raise FvpipeError(f'Python already has a module "{top}". Rename {own.name}.')
        with code.running("importing it"):
            before = sys.modules.keys() - _imported - {name.partition(":")[0]}
            kind = code._import()
            sources = _sources(sys.modules.keys() - before, top)
        code = replace(code, files=tuple((k, _hashed(sources[k], start)) for k in sorted(sources)))
        _classes[digest(code)] = kind
        return code

    @property
    def paths(self) -> list[Path]:
        return [file.path for _, file in self.files]

    def _import(self) -> Any:
        """The class, read afresh."""
        while _imported:
            sys.modules.pop(_imported.pop(), None)
        importlib.invalidate_caches()
        module, name = self.name.split(":")
        try:
            found = importlib.import_module(module)
        except ModuleNotFoundError as error:
            if not f"{module}.".startswith(f"{error.name}."):
                raise
            hint = nearest_hint(module, [path.stem for path in self.folder.glob("*.py")])
            raise FvpipeError(f'there is no module "{module}" in {self.folder}.{hint}') from None
        if not isinstance(kind := getattr(found, name, None), type):
            raise FvpipeError(f'{module} has no class "{name}".{nearest_hint(name, vars(found))}')
        return kind

    @property
    def kind(self) -> Any:
        if (key := digest(self)) not in _classes:
            with self.running("importing it"):
                _classes[key] = self._import()
        return _classes[key]

    def _place(self, error: BaseException) -> str:
        """The traceback's last lines in the user's own files."""
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not frame.filename.startswith("<")
            and not _is_library(Path(frame.filename).resolve())
        ]
        return "".join(traceback.format_list(frames[-4:]))

    @contextmanager
    def running(self, doing: str) -> Iterator[None]:
        """Its folder is searched for modules only meanwhile, so it hides none of ours.

        What it prints goes to stderr. No bytecode is written, as an edit within the same second
        would leave the old code running under the new key.
        """
        sys.path.insert(0, str(self.folder))
        usual, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        before = set(sys.modules) - _imported
        try:
            with redirect_stdout(sys.stderr):
                yield
        except FvpipeError as error:
            raise FvpipeError(f"Cannot run {self.name}: {error}") from error
        except (Exception, SystemExit) as error:
            cause = self._place(error) + "".join(traceback.format_exception_only(error)).rstrip()
            raise FvpipeError(f"{self.name} failed in {doing}:\n{cause}") from error
        finally:
            sys.dont_write_bytecode = usual
            _imported.update(k for k in set(sys.modules) - before if _is_local(sys.modules[k]))
            with suppress(ValueError):
                sys.path.remove(str(self.folder))
