"""Images, checked, identified by content and cut into shards."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from fvpipe.cache.contents import changed_during_run, content_digest, stamp
from fvpipe.cache.step import digest, unkeyed
from fvpipe.cache.workspace import Workspace
from fvpipe.errors import FvpipeError, listing, unreadable_images
from fvpipe.files.images import Box, ImageFile, check_image, read_image

log = logging.getLogger(__name__)
MEAN_SHARD, MAX_SHARD = 64, 128


def _identity(content: str, box: Box | None) -> str:
    return digest([content, box]) if box else content


@dataclass(frozen=True)
class Images:
    """As a step's argument, images count by content and box, wherever their files lie."""

    identities: list[str]
    files: list[ImageFile] = unkeyed()

    def __len__(self) -> int:
        return len(self.identities)

    def take(self, rows: Iterable[int]) -> "Images":
        rows = list(rows)
        return Images([self.identities[row] for row in rows], [self.files[row] for row in rows])

    def shards(self) -> list["Images"]:
        """Content decides where shards end, so adding or removing an image changes only its own."""
        shards: list[list[int]] = [[]]
        for row, identity in enumerate(self.identities):
            shards[-1].append(row)
            if int(identity[:8], 16) % MEAN_SHARD == 0 or len(shards[-1]) == MAX_SHARD:
                shards.append([])
        return [self.take(rows) for rows in shards if rows]

    @contextmanager
    def unchanged(self) -> Iterator[list[ImageFile]]:
        """The files, to decode inside the block. Leaving it proves that they match their key."""
        stamps = [stamp(file.path) for file in self.files]
        for file, identity in zip(self.files, self.identities, strict=True):
            if _identity(content_digest(file.path), file.box) != identity:
                raise changed_during_run(file.path)
        yield self.files
        for file, before in zip(self.files, stamps, strict=True):
            if stamp(file.path) != before:
                raise changed_during_run(file.path)


def _digest_and_shorter_side(path: str) -> list[Any]:
    side = min(check_image(path))
    return [content_digest(path), side]


def _upright_size(path: str) -> list[int]:
    return list(read_image(ImageFile(path)).shape[1::-1])


def _overlaps(box: Box | None, width: int, height: int) -> bool:
    x, y, w, h = box or (0, 0, 1, 1)
    return all(
        max(round(start), 0) < min(round(start + length), limit)
        for start, length, limit in ((x, w, width), (y, h, height))
    )


def identify_images(
    workspace: Workspace, group: str, files: list[ImageFile], skip_unreadable: bool
) -> tuple[Images, list[int]]:
    """The images that can be read, and the rows of those that were skipped."""
    found = workspace.inspect(group, [file.path for file in files], _digest_and_shorter_side)
    errors = {row: each for row, each in enumerate(found) if isinstance(each, FvpipeError)}
    # Only a box that a turned image might lose needs its image decoded.
    boxed = (row for row, file in enumerate(files) if file.box and row not in errors)
    doubts = [row for row in boxed if not _overlaps(files[row].box, *[found[row][1]] * 2)]
    sizes = workspace.inspect(group, [files[row].path for row in doubts], _upright_size)
    for row, size in zip(doubts, sizes, strict=True):
        path, box = files[row]
        if isinstance(size, FvpipeError):
            errors[row] = size
        elif not _overlaps(box, *size):
            errors[row] = FvpipeError(f"{path}: its box {box} holds none of the image")
    if errors and (not skip_unreadable or len(errors) == len(files)):
        raise unreadable_images(list(errors.values()))
    if errors:
        names = listing(files[row].path for row in errors)
        log.warning("Skipping %d unreadable image(s): %s.", len(errors), names)
    kept = [row for row in range(len(files)) if row not in errors]
    identities = [_identity(found[row][0], files[row].box) for row in kept]
    return Images(identities, [files[row] for row in kept]), sorted(errors)
