"""Encoding loose images, outside any work folder, on all cores."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fvpipe.arrays import Matrix, slices
from fvpipe.cache.resources import default_jobs
from fvpipe.cache.workers import Workers
from fvpipe.encoders.base import Encoder
from fvpipe.errors import FvpipeError, listing, unreadable_images
from fvpipe.files.images import UnreadableImage, count_pixels, find_images, is_path
from fvpipe.threads import map_on_cores, one_thread

BATCH, BATCH_PIXELS = 24, 20 * 10**6
BLOCK_BYTES = 16 * 10**6  # of vectors that are scored at once
Errors = dict[int, FvpipeError]  # by the image's position


def _is_one_picture(images: Any) -> bool:
    """The rows of a colour array would otherwise pass for grey images three pixels wide."""
    shape = tuple(getattr(images, "shape", ()))
    return isinstance(images, Image.Image) or shape[2:] in [(3,), (4,)]


def as_images(images: Any) -> list[Any]:
    """A list of images from a list, an array of images, or a table with one column of paths."""
    if is_path(images):
        raise FvpipeError(f"Give a list of images: [{listing([str(images)])}].")
    if _is_one_picture(images):
        raise FvpipeError("Give a list of images: [image].")
    if getattr(images, "ndim", 1) == 2 and images.shape[1] == 1:
        return list(np.asarray(images)[:, 0])
    return list(images)


def expand_folders(paths: Sequence[Path]) -> list[str]:
    """Each file as given, and the images below each folder."""
    files: list[str] = []
    for path in paths:
        found = [path / name for name in find_images(path)] if path.is_dir() else [path]
        if not found:
            raise FvpipeError(f"{path} holds no images.")
        files += map(str, found)
    return files


def with_folders_expanded(images: Any) -> list[Any]:
    """From one path or picture, or from whatever `as_images` takes."""
    given = [images] if is_path(images) or _is_one_picture(images) else as_images(images)
    return [one for i in given for one in (expand_folders([Path(i)]) if _is_folder(i) else [i])]


def _is_folder(image: Any) -> bool:
    return is_path(image) and Path(image).is_dir()


def _attempt(function: Callable[[Any], Iterable[Any]], images: Sequence[Any]) -> list[Any]:
    """A result for each image; an unreadable one gets its error."""
    try:
        return list(function(images))
    except UnreadableImage as error:
        return [_attempt(function, [each])[0] for each in images] if len(images) > 1 else [error]


def _apply(function: Callable[[Any], Iterable[Any]], size: int, images: Sequence[Any]) -> list[Any]:
    batches = [images[part] for part in slices(len(images), size)]
    return list(chain.from_iterable(map_on_cores(partial(_attempt, function), batches)))


def map_images(
    function: Callable[[Any], Iterable[Any]],
    images: Sequence[Any],
    errors: Errors | None,
    jobs: int | None = None,
    batch_size: int = 1,
    one_process: bool = False,
) -> Iterator[Any]:
    """`function` takes a list of images. Yields each readable image's result, in order.

    The others are entered in `errors` or, without that, are refused at the end, all at once.
    """
    failed: Errors = {} if errors is None else errors
    if not len(images):
        return
    sizes = (count_pixels(os.fspath(image)) for image in images[:BATCH] if is_path(image))
    size = min(max(BATCH, batch_size), BATCH_PIXELS // (max(sizes, default=0) + 1) + 1)
    # Starting workers takes as long as two batches do, so those are left to threads.
    batches = slices(len(images), size if len(images) > 2 * size else 2 * size)
    calls = [partial(_apply, function, batch_size, images[batch]) for batch in batches]
    # One thread here too: the caller's idle BLAS threads would spin on the workers' cores.
    with Workers(jobs if jobs and jobs > 0 else default_jobs()) as workers, one_thread():
        finished = workers.run(calls)
        waiting: dict[int, list[Any]] = {}
        if one_process:  # a lone call runs here, on every core
            finished = ((i, next(workers.run([call]))[1]) for i, call in enumerate(calls))
        for position, batch in enumerate(batches):
            while position not in waiting:
                waiting.update([next(finished)])
            for row, result in enumerate(waiting.pop(position), batch.start):
                if isinstance(result, UnreadableImage):
                    failed[row] = result
                else:
                    yield result
    if failed and errors is None:
        raise unreadable_images(list(failed.values()), "")


def encode_blocks(
    encoder: Encoder, images: Sequence[Any], errors: Errors | None, jobs: int | None = None
) -> Iterator[Matrix]:
    """The readable images' vectors, in order and a few at a time, so that memory is small."""
    block, threads = [], (encoder.batch_size, encoder.one_process)
    for vector in map_images(encoder.transform, images, errors, jobs, *threads):
        block.append(vector)
        if len(block) >= min(BLOCK_BYTES / vector.nbytes, 512):
            yield np.stack(block)
            block = []
    if block:
        yield np.stack(block)
