"""A data set's images, checked, identified by content and cut into shards."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

from fvpipe.arrays import Indices
from fvpipe.cache.contents import content_digest
from fvpipe.cache.step import digest, unkeyed
from fvpipe.cache.workspace import Workspace
from fvpipe.datasets.dataset import Dataset
from fvpipe.errors import FvpipeError
from fvpipe.files.images import ImageFile, check_image

log = logging.getLogger(__name__)
MEAN_SHARD, MAX_SHARD = 64, 128
REMEDY = "Replace or remove them, or pass --skip-unreadable. Finished work is kept."


@dataclass(frozen=True)
class Shard:
    files: list[ImageFile] = unkeyed()
    identities: list[str] = field(default_factory=list)


def unreadable_images(errors: Sequence[FvpipeError], remedy: str = REMEDY) -> FvpipeError:
    return FvpipeError(
        f"{len(errors)} image(s) cannot be read:\n"
        + "".join(f"  {error}\n" for error in errors)
        + remedy
    )


def _image_digest(path: str) -> str:
    check_image(path)
    return content_digest(path)


def identify_images(
    workspace: Workspace, dataset: Dataset, skip_unreadable: bool
) -> tuple[Dataset, list[str]]:
    """The data set less any skipped images, and each image's identity: its content and box."""
    files = dataset.image_files(range(len(dataset.paths)))
    paths = [file.path for file in files]
    results = workspace.inspect(f"{dataset.name} {dataset.folder}", paths, _image_digest)
    errors = {row: each for row, each in enumerate(results) if isinstance(each, FvpipeError)}
    if errors and (not skip_unreadable or len(errors) == len(files)):
        raise unreadable_images(list(errors.values()))
    if errors:
        log.warning("Skipping %d unreadable image(s) of %s.", len(errors), dataset.name)
        dataset = dataset.without(list(errors))
    pairs = zip(files, results, strict=True)
    return dataset, [digest([r, f.box]) if f.box else r for f, r in pairs if isinstance(r, str)]


def cut_shards(dataset: Dataset, identities: list[str], rows: Indices | range) -> list[Shard]:
    """Content decides where shards end, so adding or removing an image changes only its own."""
    shards = [Shard([], [])]
    for row, file in zip(rows, dataset.image_files(rows), strict=True):
        shards[-1].files.append(file)
        shards[-1].identities.append(identities[row])
        if int(identities[row][:8], 16) % MEAN_SHARD == 0 or len(shards[-1].files) == MAX_SHARD:
            shards.append(Shard([], []))
    return [shard for shard in shards if shard.files]
