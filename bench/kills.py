"""Kill each stage at seeded moments, and check that the rerun equals a clean run."""

import os
import shutil
import signal
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import click
import numpy as np

from bench.generated import image_set
from bench.timing import FVPIPE, measure, start_quietly
from fvpipe.files.records import read_record

COMMANDS = {
    "extract": ["extract", "--features", "4k"],
    "fit": ["fit", "--features", "4k"],
    "encode": ["encode", "--features", "4k"],
    "embed": ["embed"],
    "train": ["train", "--features", "4k"],  # with the Gram matrix
    "report": ["report", "--table", "2", "--features", "4k", "--seeds", "2"],
}


def cache_contents(work: Path) -> dict[str, object]:
    """A hash of every stored array, and every fact, less the time taken."""
    contents: dict[str, object] = {}
    for path in work.glob("cache/*/*.h5"):
        if path.parent.name != "gram-block":
            record = read_record(path, path.parent.name)
            arrays = {k: hash(np.asarray(v).tobytes()) for k, v in record.arrays.items()}
            contents[path.name] = (record.facts | {"seconds": 0}, arrays)
    return contents


def _wait_for_work(process: object, work: Path) -> float:
    """Until the command has planned its steps: a kill before that proves little."""
    history, start = work / "cache" / "history.json", time.perf_counter()
    while not history.exists() and process.poll() is None:  # type: ignore[attr-defined]
        time.sleep(0.002)
    return time.perf_counter() - start


def kill_and_rerun(
    manifest: Path, scratch: Path, stages: Sequence[str], n_moments: int
) -> dict[str, int]:
    """How many kills hit each stage while it ran. Raises if any rerun differs from a clean run."""
    rng, hits = np.random.default_rng(0), {}
    before, work = scratch / "before", scratch / "work"
    before.mkdir(parents=True)
    for stage in stages:
        command = [*COMMANDS[stage], "--dataset", manifest, "--work", work, "--jobs", 2]
        expected, duration, hits[stage] = {}, 0.0, 0
        for moment in range(n_moments + 1):
            shutil.rmtree(work, ignore_errors=True)
            shutil.copytree(before, work)
            (work / "cache" / "history.json").unlink(missing_ok=True)
            process = start_quietly(*FVPIPE, *command)
            _wait_for_work(process, work)
            if not moment:  # the clean run
                start = time.perf_counter()
                process.wait()
                duration, expected = time.perf_counter() - start, cache_contents(work)
                continue
            time.sleep(rng.uniform(0, 0.8 * duration))
            with suppress(ProcessLookupError):  # the parent alone, or the workers with it
                (os.kill if moment % 2 else os.killpg)(process.pid, signal.SIGKILL)
            hits[stage] += process.wait() == -signal.SIGKILL
            measure(*command)
            if not expected or cache_contents(work) != expected:
                raise click.ClickException(f"{stage}: the rerun after kill {moment} differs.")
        shutil.rmtree(before)
        work.rename(before)
    return hits


@click.command()
@click.option("--moments", default=20, show_default=True)
def kills(moments: int) -> None:
    """Kill every stage at seeded moments; each rerun must equal a clean run."""
    with tempfile.TemporaryDirectory() as folder:
        manifest = image_set(Path(folder, "set"), 400, 20, (48, 48))
        for stage, hits in kill_and_rerun(
            manifest, Path(folder, "runs"), list(COMMANDS), moments
        ).items():
            click.echo(
                f"{stage}: {hits} of {moments} kills hit a running command; all reruns equal"
            )
