"""Files count by their content. A memo of sizes and times spares a rerun from reading them."""

import hashlib
import io
import json
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from fvpipe.arrays import slices
from fvpipe.cache.plan import read_memo
from fvpipe.cache.step import digest
from fvpipe.cache.workers import Workers
from fvpipe.cache.workspace import Workspace, progress_bar
from fvpipe.datasets.class_tables import text_files
from fvpipe.errors import FvpipeError
from fvpipe.files.atomic import write_text
from fvpipe.files.images import UnreadableImage, check_image

BYTES_PER_CALL = 30 * 10**6


def _stamp(path: str) -> list[int]:
    """The change time too, as `cp -p` can replace a file and keep its size and mtime."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each of 100,000 files is slow)
    except OSError:
        return [0]
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def content_digest(source: str | bytes) -> str:
    """Of a file, or of bytes."""
    with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _inspect(paths: Sequence[str], are_images: bool) -> list[str | FvpipeError]:
    results: list[str | FvpipeError] = []
    for path in paths:
        try:
            if are_images:
                check_image(path)
            results.append(content_digest(path))
        except UnreadableImage as error:
            results.append(error)
        except OSError as error:
            results.append(FvpipeError(f"Cannot read {path}: {error.strerror}."))
    return results


def file_digests(
    workspace: Workspace, group: str, paths: Sequence[str], *, are_images: bool = False
) -> list[str | FvpipeError]:
    """Each file's digest, or why it cannot be read. Files of one `group` share a memo."""
    memo_path = workspace.cache / "contents" / f"{digest(group)}.json"
    memo = read_memo(memo_path)
    stamps = {path: _stamp(path) for path in paths}
    known = {path: memo[path][0] for path in paths if memo.get(path, [])[1:] == stamps[path]}
    if new := [path for path in stamps if path not in known]:
        n_calls = sum(stamps[path][0] for path in new) // BYTES_PER_CALL + 1
        batches = [new[part] for part in slices(len(new), -(-len(new) // n_calls))]
        calls = [partial(_inspect, batch, are_images) for batch in batches]
        with (
            Workers(workspace.jobs) as workers,
            progress_bar("check", len(new), delay=1) as progress,
        ):
            for position, results in workers.run(calls):
                known.update(zip(batches[position], results, strict=True))
                progress.update(len(results))
        good = {path: [known[path], *stamps[path]] for path in stamps if type(known[path]) is str}
        write_text(memo_path, json.dumps(good))
    return [known[path] for path in paths]


def content_key(workspace: Workspace, source: str) -> str:
    """The digest of one file, or of a folder's text files and their names."""
    files = text_files(Path(source)) if Path(source).is_dir() else [Path(source)]
    digests = file_digests(workspace, source, [str(file) for file in files])
    for result in digests:
        if isinstance(result, FvpipeError):
            raise result
    return digest([digests, [file.name for file in files if str(file) != source]])
