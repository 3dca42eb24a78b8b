"""Running calls on a Dask cluster (extra: cluster)."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from fvpipe.errors import KEPT, FvpipeError, import_extra

log = logging.getLogger(__name__)


def _require_same_fvpipe(client: Any, address: str) -> None:
    def version() -> str:  # nested, so that it is sent whole: a worker dies of what it cannot load
        return import_module("fvpipe").__version__

    remedy = f"Install fvpipe {version()} for the scheduler and every worker."
    try:
        found = {client.run_on_scheduler(version), client.submit(version, pure=False).result()}
    except ImportError as error:
        raise FvpipeError(f"The cluster at {address} cannot load fvpipe. {remedy}") from error
    if others := found - {version()}:
        raise FvpipeError(f"The cluster at {address} has fvpipe {min(others)}. {remedy}")


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client. What goes wrong with the cluster while it is open becomes a message."""
    distributed = import_extra("distributed", "cluster")
    for name in ("distributed", "distributed.client"):  # they log tracebacks of what we report
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FvpipeError(f"No Dask scheduler answers at {address}: {error}") from error
    try:
        if not client.nthreads():
            log.warning("The scheduler at %s has no workers yet; waiting for one.", address)
        _require_same_fvpipe(client, address)
        yield client
    except distributed.KilledWorker as error:
        raise FvpipeError(
            f"One task killed several Dask workers. If memory ran out, lower --memory. {KEPT}"
        ) from error
    except Exception as error:  # a closed client raises a plain Exception in some releases
        cut_off = isinstance(error, CancelledError | distributed.comm.CommClosedError)
        if client.status == "running" and not cut_off:
            raise
        raise FvpipeError(f"The Dask scheduler at {address} was lost. {KEPT}") from error
    finally:
        client.close()


def run_on_cluster(client: Any, calls: Sequence[Callable[[], Any]]) -> Iterator[tuple[int, Any]]:
    """Not through Dask's Executor, whose futures never finish if a fetch of a result fails."""
    positions = {client.submit(call, pure=False): position for position, call in enumerate(calls)}
    for future in import_extra("distributed", "cluster").as_completed(positions, loop=client.loop):
        yield positions[future], future.result()
