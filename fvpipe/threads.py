"""One BLAS and one OpenCV thread per process: fvpipe spreads whole tasks over the cores.

The small calls of an SGD step are slower on threads, and results stay independent of --jobs.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)


@lru_cache(maxsize=1)
def _controller(n_modules: int) -> Any:
    """Finding the libraries takes milliseconds, so it is redone only after a new import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """For libraries that were loaded before ONE_THREAD could be set."""
    cv2 = sys.modules.get("cv2")
    before = cv2.getNumThreads() if cv2 else 1
    with _controller(len(sys.modules)).limit(limits=1):
        if cv2 and before != 1:
            cv2.setNumThreads(1)
        try:
            yield
        finally:
            if cv2 and before != 1:
                cv2.setNumThreads(before)
