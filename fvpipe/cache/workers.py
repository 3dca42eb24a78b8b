"""Running calls in this process, on local workers or on a Dask cluster, through one interface."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import psutil

from fvpipe.cache.cluster import connected, run_on_cluster
from fvpipe.errors import KEPT, FvpipeError
from fvpipe.threads import ONE_THREAD, keep_freed_memory, one_thread

T = TypeVar("T")


def _start_worker(pid: int) -> None:
    def leave_with_parent() -> None:
        # Not os.getppid(), which on Windows goes on naming a parent that has died.
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=leave_with_parent, daemon=True).start()
    keep_freed_memory()


def _call(function: Callable[[], T], cores: int, on_cluster: bool) -> T:
    if on_cluster:
        keep_freed_memory()
    with one_thread(cores):
        return function()


@contextmanager
def _local_pool(jobs: int) -> Iterator[Executor]:
    import loky

    # loky would take a loaded network for a leak, and restart the worker.
    env = ONE_THREAD | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
    # loky spawns its workers, and needs no __main__ guard in the caller's script.
    pool = loky.ProcessPoolExecutor(
        jobs, initializer=_start_worker, initargs=(os.getpid(),), env=env
    )
    try:
        yield pool
    except BaseException as error:
        pool.shutdown(kill_workers=True)
        if isinstance(error, BrokenExecutor):
            raise FvpipeError(
                f"A worker was killed. If memory ran out, lower --jobs or --memory. {KEPT}"
            ) from error
        raise
    pool.shutdown()


def _run_on_pool(
    pool: Executor, calls: Sequence[Callable[[], T]], width: int
) -> Iterator[tuple[int, T]]:
    waiting = iter(enumerate(calls))
    running: dict[Future[T], int] = {}
    while True:
        for position, call in islice(waiting, width - len(running)):
            running[pool.submit(call)] = position
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future.result()


class Workers(ExitStack):
    """Started on first use, and stopped on leaving the `with` block."""

    def __init__(self, jobs: int, scheduler: str | None = None) -> None:
        super().__init__()
        self.jobs, self.scheduler = jobs, scheduler
        self._started: Any = None

    def run(
        self, calls: Sequence[Callable[[], T]], at_once: int = 0, one_process: bool = False
    ) -> Iterator[tuple[int, T]]:
        """(position, result) as calls finish. `at_once` bounds local concurrency.

        With `one_process`, local calls take turns, and each is lent every core.
        """
        usable = 1 if self.scheduler or one_process else min(at_once or self.jobs, self.jobs)
        cores = self.jobs if one_process and not self.scheduler else max(usable // len(calls), 1)
        tasks = [partial(_call, call, cores, bool(self.scheduler)) for call in calls]
        if self.scheduler:
            self._started = self._started or self.enter_context(connected(self.scheduler))
            return run_on_cluster(self._started, tasks)
        if usable == 1:  # memory may be short, and idle workers hold some
            self.close()
            self._started = None
        if 1 in (usable, len(tasks)):
            return enumerate(task() for task in tasks)
        self._started = self._started or self.enter_context(_local_pool(self.jobs))
        # A short queue keeps every worker busy, and unread results few.
        return _run_on_pool(self._started, tasks, usable if usable < self.jobs else 3 * usable)
