"""The work folder: it builds whatever steps are missing, within its disk and memory."""

import errno
import json
import logging
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fvpipe.arrays import slices
from fvpipe.cache.checks import Checks
from fvpipe.cache.contents import File, content_digest, read_memo, stamp, stamps_below
from fvpipe.cache.plan import History, Plan, plan
from fvpipe.cache.resources import PROCESS_MEMORY, default_jobs, default_memory, format_size
from fvpipe.cache.step import Step, Stored, digest
from fvpipe.cache.workers import Workers
from fvpipe.errors import FvpipeError
from fvpipe.files.atomic import UNFINISHED, write_text
from fvpipe.files.records import write_record
from fvpipe.progress import progress_bar

log = logging.getLogger(__name__)
BYTES_PER_CALL = 30 * 10**6


@contextmanager
def locked(path: Path, folder: Path) -> Iterator[bool]:
    """Yields whether the lock is held. Every write is atomic, so work can go on without one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        try:
            lock.acquire(timeout=0)
        except Timeout:
            log.warning("Another fvpipe command is working in %s; waiting for it.", folder)
            lock.acquire()
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
            raise
        log.warning("%s cannot be locked, so run one command at a time in it.", folder)
    try:
        yield lock.is_locked
    finally:
        lock.release()


def _inspect(inspect: Callable[[str], Any], paths: Sequence[str]) -> list[Any]:
    results = []
    for path in paths:
        try:
            results.append(inspect(path))
        except FvpipeError as error:
            results.append(error)
    return results


def _make_and_store(
    call: Callable[[], Any], inputs: list[File], outputs: list[Stored], batched: bool, maker: str
) -> None:
    def unchanged() -> None:
        for each in inputs:
            each.require_unchanged()

    unchanged()
    for file, record in zip(outputs, call() if batched else [call()], strict=True):
        write_record(file.path, file.stage, record, {"maker": maker}, unchanged)


def _task(steps: Sequence[Step]) -> Callable[[], None]:
    calls, inputs = zip(*(step.for_worker() for step in steps), strict=True)
    call, batched = calls[0], bool(steps[0].batch)
    if batched:
        call = partial(
            call.func, **{k: [each.keywords[k] for each in calls] for k in call.keywords}
        )
    files = [file for each in inputs for file in each]
    return partial(
        _make_and_store, call, files, [step.file for step in steps], batched, steps[0].maker
    )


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

    def inspect(
        self, group: str, paths: Sequence[str], function: Callable[[str], Any]
    ) -> list[Any]:
        """`function` of each file, or its error. Files of one `group` share a memo."""
        memo_path = self.cache / "contents" / f"{digest([group, function])}.json"
        memo, stamps = read_memo(memo_path), {path: stamp(path) for path in paths}
        known = {path: memo[path][0] for path in paths if memo.get(path, [])[1:] == stamps[path]}
        if new := [path for path in stamps if path not in known]:
            n_calls = sum(stamps[path][0] for path in new) // BYTES_PER_CALL + 1
            batches = [new[part] for part in slices(len(new), -(-len(new) // n_calls))]
            calls = [partial(_inspect, function, batch) for batch in batches]
            with Workers(self.jobs) as workers, progress_bar("check", len(new)) as advance:
                for position, results in workers.run(calls):
                    known.update(zip(batches[position], results, strict=True))
                    advance(len(results))
            good = (path for path in stamps if not isinstance(known[path], FvpipeError))
            write_text(memo_path, json.dumps({path: [known[path], *stamps[path]] for path in good}))
        return [known[path] for path in paths]

    def file(self, path: str | Path) -> File:
        """A file, or a folder of text files, as a step's argument: only its content counts."""
        stamps = stamps_below(path := Path(path).absolute())
        digests = self.inspect(str(path), list(stamps), content_digest)
        for error in (each for each in digests if isinstance(each, FvpipeError)):
            raise error
        names = [Path(name).relative_to(path).as_posix() for name in stamps]
        return File(digest([digests, names]), path, stamps)

    @cached_property
    def checks(self) -> Checks:
        return Checks(self.cache)

    def locked(self) -> AbstractContextManager[bool]:
        return locked(self.cache / "lock", self.folder)

    def unfinished_files(self) -> list[Path]:
        """What killed commands left. Only safe to delete while holding the lock."""
        found = self.cache.glob(f"*/.*{UNFINISHED}")
        return [path for path in found if path.parent.name != "contents"]  # memos take no lock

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
        if any(step.one_process for step in wave):
            return 1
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
        alone = any(step.one_process for step in wave)
        labels = list(dict.fromkeys(step.label for step in wave))
        more = f" and {len(labels) - 3} more" if len(labels) > 3 else ""
        log.info("Running %s for %s%s.", wave[0].stage, "; ".join(labels[:3]), more)
        with progress_bar(wave[0].stage, sum(steps[0].units for steps in groups)) as advance:
            for position, _ in workers.run(list(map(_task, groups)), self.at_once(wave), alone):
                step = groups[position][0]
                advance(step.units)
                for need in step.needs if step.consumes_needs else ():
                    need.file.path.unlink(missing_ok=True)
        if self.scheduler:
            self._require_shared(wave)
        for step in wave:
            self.checks.trust(step.file)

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
        if not plan(targets, self.checks).waves:
            return
        with self.locked() as alone:
            for leftover in self.unfinished_files() if alone else ():
                leftover.unlink(missing_ok=True)
            todo = plan(
                targets, self.checks
            )  # again: the command that we waited for may have done some
            if refusal := self.refusal(todo):
                raise FvpipeError(refusal)
            History(self.cache).remember(todo.steps)
            # Idle workers hold memory too.
            jobs = min(self.jobs, max(self.memory // (4 * PROCESS_MEMORY), 1))
            with Workers(jobs, self.scheduler) as workers:
                for wave in todo.waves:
                    self._run_wave(wave, workers)
            self.checks.save()
