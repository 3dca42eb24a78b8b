"""Encoding loose images, outside any work folder, on all cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from fvpipe.arrays import Vector, slices
from fvpipe.cache.resources import default_jobs
from fvpipe.cache.workers import Workers
from fvpipe.encoders.base import Encoder
from fvpipe.errors import FvpipeError
from fvpipe.files.images import (
    ImageLike,
    UnreadableImage,
    count_pixels,
    find_images,
    is_path,
)
from fvpipe.threads import map_on_cores, one_thread

T = TypeVar("T")
BATCH, BATCH_PIXELS = 24, 20 * 10**6


def usable_jobs(n_jobs: int | None) -> int:
    """None and scikit-learn's -1 mean every core."""
    return n_jobs if n_jobs and n_jobs > 0 else default_jobs()


def expand_folders(paths: Sequence[Path]) -> list[str]:
    """Each file as given, and the images below each folder."""
    files: list[str] = []
    for path in paths:
        found = [path / name for name in find_images(path)] if path.is_dir() else [path]
        if not found:
            raise FvpipeError(f"{path} holds no images.")
        files += map(str, found)
    return files


def _apply(function: Callable[[Any], T], images: Sequence[Any]) -> list[T | UnreadableImage]:
    def attempt(image: Any) -> T | UnreadableImage:
        try:
            return function(image)
        except UnreadableImage as error:
            return error

    return map_on_cores(attempt, images)


def map_images(
    function: Callable[[Any], T], images: Sequence[Any], jobs: int | None
) -> Iterator[tuple[int, list[T | UnreadableImage]]]:
    """(first index, results) for batches of images, in the order that they finish."""
    sizes = (count_pixels(os.fspath(image)) for image in images[:BATCH] if is_path(image))
    size = min(BATCH, BATCH_PIXELS // (max(sizes, default=0) + 1) + 1)
    # Starting workers takes as long as two batches do, so those are left to threads.
    batches = slices(len(images), size if len(images) > 2 * size else 2 * size)
    calls = [partial(_apply, function, images[batch]) for batch in batches]
    # One thread here too: the caller's idle BLAS threads would spin on the workers' cores.
    with Workers(usable_jobs(jobs)) as workers, one_thread():
        for position, results in workers.run(calls):
            yield batches[position].start, results


def encode_one(encoder: Encoder, image: ImageLike) -> Vector:
    return encoder.transform([image])[0]
