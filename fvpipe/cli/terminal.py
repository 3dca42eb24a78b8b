"""What a command prints: no control characters, and no lost file if nobody is listening."""

import io
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import TextIO

import click

from fvpipe.errors import printable


class Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(printable(record.getMessage()), err=True)


class _Stream(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, stream: TextIO | None, patient: bool, show: Callable[[str], str]) -> None:
        self.stream, self.patient, self.show = stream, patient, show
        self.failure: OSError | None = None

    def isatty(self) -> bool:
        return self.stream is not None and self.stream.isatty()

    def write(self, text: str) -> int:
        shown = self.show(text)
        try:
            if self.stream and not self.failure:
                self.stream.write(shown)
                self.stream.flush()
        except OSError as error:
            if not self.patient:
                raise
            self.failure = error
        return len(text)


@contextmanager
def guarded_streams(patient: bool) -> Iterator[None]:
    """If `patient`, a closed or full stream is raised only at the end, after files are written."""
    # Progress bars need their control characters, so notices and errors are made printable singly.
    out, err = _Stream(sys.stdout, patient, printable), _Stream(sys.stderr, patient, str.__str__)
    piped = patient and not err.isatty()
    with redirect_stdout(out), redirect_stderr(err if piped else sys.stderr):
        yield
    if failure := out.failure or err.failure:
        raise failure
