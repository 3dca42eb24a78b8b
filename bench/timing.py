"""Timing calls side by side, and whole commands with their peak memory."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import click
import numpy as np
import psutil

from fvpipe.arrays import Matrix, unit_rows

FVPIPE = [sys.executable, "-m", "fvpipe"]


def interleaved(calls: Mapping[str, Callable[[], Any]], rounds: int) -> dict[str, float]:
    """Median seconds of each call. They take turns, so that drift in the machine hits all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(each) for name, each in seconds.items()}


def cosines(first: Matrix, second: Matrix) -> Matrix:
    return np.vecdot(unit_rows(first.astype(float)), unit_rows(second.astype(float)))


def require(agrees: object, what: str) -> None:
    if not agrees:
        raise click.ClickException(f"The outputs disagree, so no ratio is given: {what}")


def print_ratios(what: str, seconds: dict[str, float], agreement: str) -> None:
    ours = seconds["fvpipe"]
    peers = [f"{k} {1e3 * v:.4g} ms = {v / ours:.1f}x" for k, v in seconds.items() if k != "fvpipe"]
    click.echo(f"{what}: fvpipe {1e3 * ours:.4g} ms; {'; '.join(peers)} [{agreement}]")


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak: int  # bytes resident, summed over the command and its workers
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak / 1e9:.2f} GB"


def _resident(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)])
    return 0


def measure(*arguments: object) -> Measured:
    """Run `fvpipe ARGUMENTS`."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as notices:
        start, peak, polls = time.perf_counter(), 0, 0
        process = psutil.Popen([*FVPIPE, *map(str, arguments)], stdout=output, stderr=notices)
        while process.poll() is None:
            if (polls := polls + 1) % 20 == 10:
                peak = max(peak, _resident(process))
            time.sleep(0.005)
        seconds = time.perf_counter() - start
        output.seek(0)
        notices.seek(0)
        if process.returncode:
            raise click.ClickException(f"fvpipe {arguments} failed:\n{notices.read()}")
        return Measured(seconds, peak, output.read())


def start_quietly(*command: object) -> subprocess.Popen[bytes]:
    """In a process group of its own, so that it can be killed with its workers."""
    quiet = subprocess.DEVNULL
    words = list(map(str, command))
    return subprocess.Popen(
        words, stdout=quiet, stderr=quiet, start_new_session=True, env=os.environ
    )
