"""A progress bar, shown only on a terminal and once the work has taken a second.

A short command never imports tqdm.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

DELAY = 1  # second


@contextmanager
def progress_bar(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields the function that advances it, on any thread."""
    start, done, bar, lock = time.monotonic(), 0, None, Lock()

    def advance(count: int) -> None:
        nonlocal done, bar
        with lock:
            done += count
            if bar is not None:
                bar.update(count)
            elif time.monotonic() - start > DELAY:
                from tqdm import tqdm

                bar = tqdm(desc=description, total=total, initial=done, disable=None)
                stack.enter_context(bar)

    with ExitStack() as stack:
        yield advance
