"""Errors that a user can act on. The command line prints them without a traceback."""

import difflib
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TypeVar

T = TypeVar("T")
SKIP_THEM = "Replace or remove them, or pass --skip-unreadable. Finished work is kept."
KEPT = "Finished work is kept; run the command again to go on."
# Controls but for tab and newline, marks that reorder a line, and bytes that are not UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class FvpipeError(ValueError):
    """Bad input or an impossible request. The message names the place, the cause and a remedy."""


class MissingInput(FvpipeError):
    """The data set lacks something that a run needs. A report leaves that cell empty."""


class MissingSideFile(MissingInput):
    """Its arguments are what is lacking, and the `embed` command that supplies it."""

    def __str__(self) -> str:
        return "No {}. Run: {}".format(*self.args)


class FitWarning(UserWarning):
    """A model was fitted, but not as well as asked."""


_notices: ContextVar[list[str] | None] = ContextVar("notices", default=None)


def notify(message: str) -> None:
    if (notices := _notices.get()) is None:
        warnings.warn(message, FitWarning, stacklevel=2)
    elif message not in notices:
        notices.append(message)


@contextmanager
def collecting_notices() -> Iterator[list[str]]:
    """So that they can be stored with a result, and shown whenever it is used."""
    notices: list[str] = []
    token = _notices.set(notices)
    try:
        yield notices
    finally:
        _notices.reset(token)


def printable(text: str) -> str:
    """With control characters spelt out, so that a name cannot steer a terminal."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def nearest_hint(name: str, known: Iterable[str]) -> str:
    """' Did you mean "x"?' for the known name nearest to `name`, or nothing."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f' Did you mean "{by_folded[close[0]]}"?' if close else ""


def look_up(entries: Mapping[str, T], name: str, kind: str) -> T:
    """The declared entry called `name`."""
    if name not in entries:
        hint = nearest_hint(name, entries)
        raise FvpipeError(f'Unknown {kind} "{name}".{hint} Choose from: {", ".join(entries)}.')
    return entries[name]


def listing(names: Iterable[str], most: int = 20) -> str:
    """Quoted names for a message, cut short when there are many."""
    quoted = [f'"{name}"' for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def unreadable_images(errors: Sequence[FvpipeError], remedy: str = SKIP_THEM) -> FvpipeError:
    return FvpipeError(
        f"{len(errors)} image(s) cannot be read:\n"
        + "".join(f"  {error}\n" for error in errors)
        + remedy
    )


def require_extra(module: str, extra: str) -> None:
    """Check, without importing it, for a library that only an extra installs."""
    if find_spec(module.partition(".")[0]) is None:
        raise MissingInput(
            f'This needs the "{extra}" extra. In the fvpipe source folder, run: '
            f'pip install ".[{extra}]"'
        )


def import_extra(module: str, extra: str) -> ModuleType:
    require_extra(module, extra)
    return import_module(module)
