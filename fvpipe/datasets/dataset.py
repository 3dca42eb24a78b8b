"""The one type that every data set becomes."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from fvpipe.arrays import Indices, Mask, Matrix
from fvpipe.datasets.manifest import Manifest
from fvpipe.errors import MissingInput
from fvpipe.files.images import Box, ImageFile


@dataclass(frozen=True)
class Attributes:
    names: tuple[str, ...]
    values: Matrix  # (n_classes, n_attributes)


@dataclass(frozen=True)
class Labelling:
    """Everything about labels and splits that a protocol needs."""

    labels: Indices  # (n_images,)
    unseen: Mask  # (n_classes,): the zero-shot test classes, and classes without images
    held_out: Mask  # (n_images,): the test images of the full protocol
    reserve_held_out: bool = False  # zero-shot training leaves them out too, as Xian's split does
    more_labels: dict[int, tuple[int, ...]] = field(default_factory=dict)  # by image

    @property
    def y(self) -> Indices:
        """A row of classes for each image, padded with -1."""
        y = np.full((len(self.labels), 1 + max(map(len, self.more_labels.values()), default=0)), -1)
        y[:, 0] = self.labels
        for image, labels in self.more_labels.items():
            y[image, 1 : 1 + len(labels)] = labels
        return y

    @property
    def always_training(self) -> Indices:
        """The images that no protocol tests on: all that a vocabulary may see."""
        return np.flatnonzero(~self.unseen[self.labels] & ~self.held_out)

    @property
    def has_unseen_images(self) -> bool:
        return bool(self.unseen[self.labels].any())

    @cached_property
    def fingerprint(self) -> str:
        arrays = (self.labels.astype("<i8"), self.unseen, self.held_out)
        rest = repr((self.reserve_held_out, sorted(self.more_labels.items()))).encode()
        return hashlib.sha256(b"|".join([*(a.tobytes() for a in arrays), rest])).hexdigest()[:32]


@dataclass(frozen=True)
class Listing:
    """What a layout's reader finds on disk, before any split."""

    folder: Path
    classes: tuple[str, ...]
    paths: tuple[str, ...]  # relative to `folder`, or absolute; repeated for each box
    labels: Indices
    held_out: Mask | None = None  # as published or given; None: we draw half of each class
    attributes: Attributes | None = None
    boxes: tuple[Box | None, ...] = ()  # none, or one for each of `paths`
    more_labels: dict[int, tuple[int, ...]] = field(default_factory=dict)
    unseen: tuple[str, ...] = ()
    title: str = ""  # with `note`, replaces the manifest's when the images are not the usual ones
    note: str = ""


@dataclass(frozen=True)
class Dataset:
    manifest: Manifest  # its paths are absolute
    listing: Listing  # all that was found, with any skipped images
    split: str
    paths: tuple[str, ...]
    labelling: Labelling
    skipped: tuple[str, ...] = ()
    boxes: tuple[Box | None, ...] = ()  # none, or one for each of `paths`

    @property
    def split_origin(self) -> Literal["published", "given", "drawn"]:
        """Who chose the test images of the seen classes: a benchmark's authors, the user, or we."""
        if self.listing.held_out is None and not self.labelling.reserve_held_out:
            return "drawn"
        is_own = self.manifest.layout == "folders" and self.listing.held_out is not None
        return "given" if is_own else "published"

    @property
    def folder(self) -> Path:
        return self.listing.folder

    @property
    def classes(self) -> tuple[str, ...]:
        return self.listing.classes

    @property
    def attributes(self) -> Attributes | None:
        return self.listing.attributes

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def title(self) -> str:
        return self.manifest.title or self.name

    def require_unseen_images(self) -> None:
        if not self.labelling.has_unseen_images:
            raise MissingInput("No unseen class has images. List some under `unseen`.")

    def image_files(self, rows: Sequence[int] | Indices) -> list[ImageFile]:
        folder, boxes = str(self.folder), self.boxes
        return [
            ImageFile(os.path.join(folder, self.paths[row]), boxes[row] if boxes else None)  # noqa: PTH118
            for row in rows
        ]

    def without(self, dropped: Sequence[int]) -> "Dataset":
        old = self.labelling
        kept = np.setdiff1d(np.arange(len(self.paths)), dropped)
        more = {new: old.more_labels[row] for new, row in enumerate(kept) if row in old.more_labels}
        labelling = replace(
            old, labels=old.labels[kept], held_out=old.held_out[kept], more_labels=more
        )
        return replace(
            self,
            paths=tuple(self.paths[row] for row in kept),
            labelling=labelling,
            boxes=self.boxes and tuple(self.boxes[row] for row in kept),
            skipped=tuple(self.paths[row] for row in dropped),
        )
