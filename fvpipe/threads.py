"""One BLAS and one OpenCV thread per process: fvpipe spreads whole tasks over the cores.

The small calls of an SGD step are slower on threads, and results stay independent of --jobs.
Where tasks are fewer than cores, a task is lent the rest, for whole images and for reading ahead.
"""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, TypeVar

T = TypeVar("T")
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_cores: ContextVar[int] = ContextVar("cores", default=1)
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)


def keep_freed_memory() -> None:
    """Set glibc's thresholds to the most that it would choose itself, so that arrays reuse memory.

    Otherwise each image's arrays are faulted in afresh: a fifth of its time, and half under Dask,
    which sets MALLOC_TRIM_THRESHOLD_. It cannot be undone, so it is only for our own processes.
    """
    import ctypes
    import platform

    if platform.libc_ver()[0] == "glibc":
        for parameter, size in ((M_MMAP_THRESHOLD, 32 << 20), (M_TRIM_THRESHOLD, 64 << 20)):
            ctypes.CDLL(None).mallopt(parameter, size)


@lru_cache(maxsize=1)
def _controller(n_modules: int) -> Any:
    """Finding the libraries takes milliseconds, so it is redone only after a new import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_thread(cores: int = 1) -> Iterator[None]:
    """Limit libraries that were loaded before ONE_THREAD could be set, and lend `cores`."""
    cv2 = sys.modules.get("cv2")
    before, lent = cv2.getNumThreads() if cv2 else 1, _cores.set(cores)
    with _controller(len(sys.modules)).limit(limits=1):
        if cv2 and before != 1:
            cv2.setNumThreads(1)
        try:
            yield
        finally:
            _cores.reset(lent)
            if cv2 and before != 1:
                cv2.setNumThreads(before)


def map_on_cores(function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """`map`, on the cores that this task was lent."""
    if _cores.get() == 1:
        return list(map(function, items))
    # Threads that each catch warnings can leave one another's filters in place; this restores ours.
    with warnings.catch_warnings(), ThreadPoolExecutor(_cores.get()) as pool:
        return list(pool.map(function, items))


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items. Given a second core, each is made while the one before is in use."""
    if _cores.get() == 1:
        yield from items
        return
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
