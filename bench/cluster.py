"""One worker, two workers and two Dask workers on the same job."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from bench.kills import cache_contents
from bench.timing import measure, require
from fvpipe.threads import ONE_THREAD


@contextmanager
def loopback_cluster() -> Iterator[Any]:
    """Two worker processes with one thread each, reachable from this machine only."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None,
        env=ONE_THREAD, silence_logs=50,
    ) as cluster:  # fmt: skip
        yield cluster


@click.command()
@click.option("--dataset", required=True, help="A manifest, or a built-in name.")
def cluster(dataset: str) -> None:
    """From an empty cache to Table 2, locally and on a loopback Dask cluster."""
    os.environ.update(ONE_THREAD)
    with tempfile.TemporaryDirectory() as folder, loopback_cluster() as dask:
        ways = {
            "two workers": ["--jobs", "2"],
            "two Dask workers": ["--scheduler", dask.scheduler_address],
            "one worker": ["--jobs", "1"],
        }
        for name, options in ways.items():
            where = ["--dataset", dataset, "--work", Path(folder, name), *options]
            fit, encode = (
                measure(stage, "--features", "64k", *where) for stage in ("fit", "encode")
            )
            report = measure("report", "--table", "2", *where)
            same = cache_contents(Path(folder, name)) == cache_contents(Path(folder, "two workers"))
            require(same, f"{name} stored other results")
            total = fit.seconds + encode.seconds + report.seconds
            click.echo(
                f"{name}: {total:.1f} s, of which encode {encode.seconds:.1f} s; equal files"
            )
