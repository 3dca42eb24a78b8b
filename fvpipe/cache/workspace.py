"""The work folder: it builds whatever steps are missing, within its disk and memory."""

import logging
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from tqdm import tqdm

from fvpipe.cache.plan import History, Plan, plan
from fvpipe.cache.resources import PROCESS_MEMORY, default_jobs, default_memory, format_size
from fvpipe.cache.step import STAGE_VERSIONS, Step, Stored
from fvpipe.cache.workers import Workers
from fvpipe.errors import FvpipeError
from fvpipe.files.atomic import UNFINISHED
from fvpipe.files.records import write_record

log = logging.getLogger(__name__)


def progress_bar(description: str, total: int, delay: float = 0) -> tqdm:
    # A log file gets a line now and then, not ten a second.
    interval = 0.1 if sys.stderr.isatty() else 20
    return tqdm(desc=description, total=total, mininterval=interval, delay=delay)


def _make_and_store(make: Callable[..., Any], parts: list[Any] | None, files: list[Stored]) -> None:
    records = [make()] if parts is None else make(parts)
    for file, record in zip(files, records, strict=True):
        write_record(file.path, file.stage, record)


@dataclass(frozen=True)
class Workspace:
    folder: Path
    jobs: int = field(default_factory=default_jobs)
    memory: int = field(default_factory=default_memory)
    scheduler: str | None = None

    @property
    def cache(self) -> Path:
        return self.folder / "cache"

    @property
    def data(self) -> Path:
        """Where downloaded and generated data sets lie."""
        return self.folder / "data"

    @property
    def free_disk(self) -> int:
        existing = next(path for path in (self.cache, *self.cache.parents) if path.exists())
        return shutil.disk_usage(existing).free

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.cache.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.cache / "lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            log.warning("Another fvpipe command is working in %s; waiting for it.", self.folder)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def unfinished_files(self) -> list[Path]:
        """What killed commands left. Only safe to delete while holding the lock."""
        folders = (self.cache / stage for stage in STAGE_VERSIONS)
        return [path for folder in folders for path in folder.glob(f".*{UNFINISHED}")]

    def refusal(self, todo: Plan) -> str | None:
        if todo.disk > self.free_disk:
            return (
                f"This needs {format_size(todo.disk)} of disk; {self.folder} has "
                f"{format_size(self.free_disk)} free. Free some, or choose another --work."
            )
        if todo.waves and todo.least_memory > self.memory:
            return (
                f"This needs {format_size(todo.least_memory)} of memory; the budget is "
                f"{format_size(self.memory)}. Raise --memory, or use smaller --features."
            )
        return None

    def at_once(self, wave: Sequence[Step]) -> int:
        """How many of these steps fit in memory side by side."""
        room = self.memory - PROCESS_MEMORY - max(step.shared_memory for step in wave)
        each = PROCESS_MEMORY + max(step.memory for step in wave)
        return min(max(room // each, 1), self.jobs)

    def peak_memory(self, todo: Plan) -> int:
        def peak(wave: list[Step]) -> int:
            count = min(self.at_once(wave), len(wave))  # a single one runs in this process
            each = PROCESS_MEMORY * (count > 1) + max(step.memory for step in wave)
            return count * each + max(step.shared_memory for step in wave)

        return PROCESS_MEMORY + max(map(peak, todo.waves), default=0)

    def _run_wave(self, wave: list[Step], workers: Workers) -> None:
        batches: dict[str, list[Step]] = {}
        for step in wave:
            batches.setdefault(step.batch or step.key, []).append(step)
        # The largest first, so that no worker is left with one at the end.
        groups = sorted(batches.values(), key=lambda steps: (-steps[0].units, -steps[0].memory))
        calls = [
            partial(
                _make_and_store,
                steps[0].make,
                [step.part for step in steps] if steps[0].batch else None,
                [step.file for step in steps],
            )
            for steps in groups
        ]
        labels = list(dict.fromkeys(step.label for step in wave))
        more = f" and {len(labels) - 3} more" if len(labels) > 3 else ""
        log.info("Running %s for %s%s.", wave[0].stage, "; ".join(labels[:3]), more)
        with progress_bar(wave[0].stage, sum(steps[0].units for steps in groups)) as progress:
            for position, _ in workers.run(calls, self.at_once(wave)):
                step = groups[position][0]
                progress.update(step.units)
                for need in step.needs if step.consumes_needs else ():
                    need.file.path.unlink(missing_ok=True)
        if self.scheduler:
            self._require_shared(wave)

    def _require_shared(self, wave: list[Step]) -> None:
        # Listing a folder also makes NFS forget that these files were missing.
        listed = set((self.cache / wave[0].stage).glob("*.h5"))
        if any(step.file.path not in listed for step in wave):
            raise FvpipeError(
                f"The workers' files did not appear in {self.cache}. "
                "Choose a --work folder that they share with this machine."
            )

    def build(self, targets: Iterable[Step]) -> None:
        targets = list(targets)
        if not plan(targets).waves:
            return
        with self.locked():
            for leftover in self.unfinished_files():
                leftover.unlink(missing_ok=True)
            todo = plan(targets)  # again: the command that we waited for may have done some
            if refusal := self.refusal(todo):
                raise FvpipeError(refusal)
            History(self.cache).remember(todo.steps)
            # Idle workers hold memory too.
            jobs = min(self.jobs, max(self.memory // (4 * PROCESS_MEMORY), 1))
            with Workers(jobs, self.scheduler) as workers:
                for wave in todo.waves:
                    self._run_wave(wave, workers)
