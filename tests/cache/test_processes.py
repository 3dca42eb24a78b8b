import json
import os
import platform
import resource
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from types import SimpleNamespace

import cv2
import numpy as np
import psutil
import pytest
from filelock import FileLock
from threadpoolctl import threadpool_info

from bench.cluster import loopback_cluster
from bench.kills import cache_contents, kill_and_rerun
from bench.timing import FVPIPE, start_quietly
from fvpipe.cache.workers import Workers
from fvpipe.threads import map_on_cores

LONG = ("report", "--table", "1", "--table", "5", "--seeds", "6")


def start(project, *arguments, **options):
    command = list(map(str, [*FVPIPE, *arguments, *project.where, "--jobs", 2]))
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return psutil.Popen(command, start_new_session=True, **pipes, **options)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def busy(project, process):
    """Wait until runs are being stored; returns the command's children."""
    wait_until(lambda: len(list(project.work.glob("cache/train/*.h5"))) > 3)
    return process.children(recursive=True)


def test_results_do_not_depend_on_jobs_even_after_opencv_ran_in_the_parent(pets, cli):
    cv2.GaussianBlur(np.zeros((900, 900), np.float32), (9, 9), 0)
    expected = cache_contents(pets.work)
    cli("clean", "--work", pets.work)
    pets.train("--jobs", 4)
    assert cache_contents(pets.work) == expected


def test_workers_have_one_blas_thread(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")

    def threads():
        np.ones(2) @ np.ones(2)
        return os.getpid(), {each["num_threads"] for each in threadpool_info()}, cv2.getNumThreads()

    with Workers(2) as workers:
        for _, (pid, blas, opencv) in workers.run([threads, threads]):
            assert pid != os.getpid() and blas == {1} and opencv == 1


@pytest.mark.parametrize(
    ("jobs", "at_once", "threads"), [(2, 0, 2), (4, 2, 2), (2, 1, 1), (1, 0, 1)]
)
def test_a_lone_task_is_lent_the_cores_that_memory_allows(jobs, at_once, threads):
    together = threading.Barrier(threads, timeout=20)

    def meet(_):
        together.wait()
        return threading.get_ident()

    with Workers(jobs) as workers:
        ((_, used),) = workers.run([lambda: map_on_cores(meet, range(8))], at_once)
    assert len(set(used)) == threads


def test_a_rerun_after_a_kill_equals_a_clean_run(pets, tmp_path):
    hits = kill_and_rerun(pets.manifest, tmp_path / "runs", ["fit", "train"], 2)
    assert sum(hits.values()) > 0


@pytest.mark.parametrize("victim", ["worker", "ctrl-c", "parent"])
def test_an_interruption_ends_in_seconds_with_no_orphan(pets, victim):
    process = start(pets, *LONG, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    children = busy(pets, process)
    if victim == "worker":
        next(child for child in children if "LokyProcess" in " ".join(child.cmdline())).kill()
    elif victim == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
    else:
        process.kill()
    message = process.communicate(timeout=15)[1]
    assert process.returncode != 0
    assert victim == "parent" or ("Finished work is kept" in message and "Traceback" not in message)
    wait_until(lambda: all(map(is_gone, children)))


def test_a_second_command_waits_with_a_message_and_both_finish(pets):
    with FileLock(pets.work / "cache" / "lock"):
        processes = [start(pets, "train", "--seed", 1) for _ in range(2)]
        for process in processes:
            assert any("waiting" in line for line in iter(process.stderr.readline, ""))
    messages = [process.communicate(timeout=60)[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0]
    assert sum("Running train" in message for message in messages) == 1


def test_a_failed_write_is_a_message_and_the_rerun_is_clean(pets, cli):
    def small_files():  # as a full disk does, it fails a write part of the way through
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    expected = cache_contents(pets.work)
    cli("clean", "--stage", "encode", "--stage", "gram", "--stage", "train", "--work", pets.work)
    process = start(pets, "train", preexec_fn=small_files)
    message = process.communicate(timeout=60)[1]
    assert process.returncode == 1 and "Cannot write" in message and "Traceback" not in message
    pets.train()
    assert cache_contents(pets.work) == expected


def test_dask_gives_the_local_results_though_a_worker_is_killed(pets, cli):
    pytest.importorskip("distributed")
    short = ("report", "--table", "1", "--seeds", "2")
    pets.run(*short)
    expected = cache_contents(pets.work)
    cli("clean", "--work", pets.work)
    with loopback_cluster() as cluster:
        process = start(pets, *short, "--scheduler", cluster.scheduler_address)
        busy(pets, process)
        assert process.poll() is None
        os.kill(cluster.workers[0].pid, signal.SIGKILL)
        message = process.communicate(timeout=120)[1]
    assert process.returncode == 0, message
    assert cache_contents(pets.work) == expected


@pytest.fixture
def scheduler(tmp_path):
    """A loopback scheduler, and a way to start workers that first run some code."""
    pytest.importorskip("distributed")
    file, processes = tmp_path / "scheduler.json", []

    def launch(role, *options, first=""):
        code = f"{first}\nfrom distributed.cli.dask_{role} import main; main()"
        shared = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", file]
        processes.append(start_quietly(sys.executable, "-c", code, *shared, *options))
        return processes[-1]

    process = launch("scheduler", "--port", 0, "--dashboard-address", "127.0.0.1:0")
    wait_until(lambda: file.exists() and file.read_text().endswith("}"))
    yield SimpleNamespace(
        address=json.loads(file.read_text())["address"],
        process=process,
        add_worker=partial(launch, "worker", "--nthreads", 1, "--no-nanny"),
    )
    for each in processes:
        each.kill()
        each.wait()


def test_a_cluster_is_awaited_and_its_loss_is_a_message(pets, scheduler):
    process = start(pets, *LONG, "--scheduler", scheduler.address)
    assert any("no workers yet" in line for line in iter(process.stderr.readline, ""))
    scheduler.add_worker()
    busy(pets, process)
    scheduler.process.kill()
    message = process.communicate(timeout=60)[1]
    assert process.returncode == 1 and "was lost" in message and "Traceback" not in message


@pytest.mark.parametrize(
    ("first", "expected"),
    [
        ("import sys; sys.modules['fvpipe'] = None", "cannot load fvpipe"),
        ("import fvpipe; fvpipe.__version__ = '0.0.1'", "has fvpipe 0.0.1"),
        ("import fvpipe.cache.workspace as w; w.write_record = print", "did not appear"),
    ],
)
def test_a_cluster_that_is_set_up_wrongly_is_a_message(pets, scheduler, first, expected):
    scheduler.add_worker(first=first)
    process = start(pets, "train", "--seed", 1, "--scheduler", scheduler.address)
    message = process.communicate(timeout=60)[1]
    assert process.returncode == 1 and expected in message and "Traceback" not in message


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="tunes glibc's allocator")
def test_a_task_reuses_freed_memory_even_with_dasks_allocator_setting(monkeypatch):
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")

    def faults():
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        for _ in range(100):
            bytearray(b"x" * 2**20)
        return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

    with Workers(2) as workers:
        assert all(count < 5000 for _, count in workers.run([faults, faults]))


def test_help_imports_nothing_heavy():
    code = "import sys, fvpipe.cli; print({'numpy', 'h5py', 'cv2', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_work_in_the_callers_process_leaves_its_allocator_alone(monkeypatch):
    monkeypatch.setattr("fvpipe.cache.workers.keep_freed_memory", pytest.fail)
    with Workers(1) as workers:
        assert list(workers.run([os.getpid])) == [(0, os.getpid())]


def test_calls_that_share_a_device_run_here_on_every_core():
    together = threading.Barrier(2, timeout=20)

    def meet():
        return os.getpid(), sorted(map_on_cores(lambda _: together.wait(), range(2)))

    with Workers(2) as workers:
        done = dict(workers.run([meet, meet], one_process=True))
    assert list(done.values()) == [(os.getpid(), [0, 1])] * 2
