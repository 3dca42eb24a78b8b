"""The `encode` stage. A vector belongs to an encoder and an image's content, so it is made once."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fvpipe.arrays import Matrix, slices
from fvpipe.cache.step import Step, Stored, bind, digest, file_of
from fvpipe.cache.workspace import Workspace
from fvpipe.encoders.base import Encoder
from fvpipe.encoders.fisher.encoder import FisherEncoder, encode_together
from fvpipe.encoders.joined import Joined
from fvpipe.encoders.network import Network
from fvpipe.files.images import read_image
from fvpipe.files.objects import flatten
from fvpipe.files.records import Record
from fvpipe.pretrained import DIGEST
from fvpipe.stages.images import Images
from fvpipe.stages.vectors import Part
from fvpipe.stages.vocabulary import IMAGE_MEMORY, load_fisher_encoder
from fvpipe.threads import map_on_cores

VERSION = 1
BACKBONE_MEMORY = 1500 * 10**6


def encoder_identity(encoder: Encoder) -> str:
    """A digest of an encoder's settings and of all that it has learned, the same on any machine."""

    def content_only(table: dict[str, Any]) -> list[Any]:
        is_folder = str(table.get("revision")).startswith(DIGEST)  # whose name does not count
        return sorted((table | {"name": ""} if is_folder else table).items())

    arrays: dict[str, Any] = {}
    text = json.dumps(flatten(encoder.pinned(), arrays))
    tree = json.loads(text, object_hook=content_only, parse_int=float)  # 0 and 0.0 are one setting
    return digest([tree, sorted(arrays.items())])


@dataclass(frozen=True)
class StoredEncoder:
    """A fitted encoder as a step's argument. `load` works in the step, or once it is built."""

    recipe: Encoder  # fitted already, unless it has a `vocabulary` or `parts`
    vocabulary: Sequence[Any] = ()  # steps, which a worker receives as their files
    parts: Sequence["StoredEncoder"] = ()  # of joined features

    @classmethod
    def of_fitted(cls, encoder: Encoder) -> "StoredEncoder":
        encoder = encoder.pinned()
        parts = encoder.parts if isinstance(encoder, Joined) else ()
        return cls(encoder, parts=list(map(cls.of_fitted, parts)))

    @cached_property
    def fingerprint(self) -> str:
        return digest([encoder_identity(self.recipe), self.vocabulary, self.parts])

    def leaves(self, scale: float = 1.0) -> list[tuple["StoredEncoder", float]]:
        """Each encoder whose vectors are stored, and what joining multiplies them by."""
        if not isinstance(self.recipe, Joined):
            return [(self, scale)]
        scaled = zip(self.parts, self.recipe.scales, strict=True)
        return [leaf for part, factor in scaled for leaf in part.leaves(scale * factor)]

    def load(self) -> Encoder:
        if isinstance(self.recipe, Joined):
            return replace(self.recipe, parts=tuple(part.load() for part in self.parts))
        if isinstance(self.recipe, FisherEncoder) and self.vocabulary:
            return load_fisher_encoder(self.recipe.recipe, list(map(file_of, self.vocabulary)))
        return self.recipe


def _encode(images: list[Images], encoder: list[StoredEncoder]) -> list[Record]:
    """A batch: the same images, for Fisher encoders that share their descriptors."""
    shard, encoders = images[0], list[Any](each.load() for each in encoder)

    def vectors_of(rows: slice) -> list[Matrix]:
        with shard.take(range(rows.start, rows.stop)).unchanged() as files:
            if len(encoders) == 1:
                return [encoders[0].transform(files)]
            return [row[None] for row in encode_together(encoders, read_image(files[0]))]

    size = encoders[0].batch_size if len(encoders) == 1 else 1
    blocks = zip(*map_on_cores(vectors_of, slices(len(shard), size)), strict=True)
    return [
        Record(
            {"encoder": encoder_identity(each), "version": VERSION},
            {"features": np.concatenate(vectors), "images": shard.identities},
        )
        for each, vectors in zip(encoders, blocks, strict=True)
    ]


def _encode_step(cache: Path, label: str, shard: Images, encoder: StoredEncoder) -> Step:
    recipe = encoder.recipe
    shared: object = encoder
    if isinstance(recipe, FisherEncoder) and encoder.vocabulary:  # equal PCAs are applied once
        shared = [encoder.vocabulary[0].needs, recipe.recipe.dims, recipe.recipe.coordinates]
    fixed = IMAGE_MEMORY + BACKBONE_MEMORY * isinstance(recipe, Network)
    return Step(
        cache,
        "encode",
        label,
        bind(_encode, images=shard, encoder=encoder),
        disk=4 * recipe.size * len(shard),
        memory=fixed + 8 * recipe.size * len(shard),
        units=len(shard),
        one_process=recipe.one_process,
        batch=digest([shared, shard]),
    )


def _maker_and_images(path: str) -> list[Any]:
    record = Stored(Path(path), "encode").read("images")
    return [record.facts, record.arrays.get("images", ())]


def _known(workspace: Workspace, images: Images, encoder: StoredEncoder) -> list[tuple[Any, Any]]:
    """Each whole shard that holds some of these images' vectors, with all of its images."""
    is_whole = workspace.checks.is_whole
    if not all(is_whole(step.file) for step in encoder.vocabulary):
        return []
    wanted, maker = set(images.identities), encoder_identity(encoder.load())
    files = [Stored(path, "encode") for path in sorted(workspace.cache.glob("encode/*.h5"))]
    files = [file for file in files if is_whole(file, needed=False)]
    paths = [str(file.path) for file in files]
    contents = replace(workspace, jobs=1).inspect("shards", paths, _maker_and_images)
    return [
        (file, held[1])
        for file, held in zip(files, contents, strict=True)
        if isinstance(held, list) and held[0] == {"encoder": maker, "version": VERSION}
        if not wanted.isdisjoint(held[1]) and is_whole(file)
    ]


def locate_vectors(
    workspace: Workspace, label: str, images: Images, encoder: StoredEncoder, scale: float
) -> Part:
    """The stored shards that hold these images' vectors, and steps for the other images."""
    shards = _known(workspace, images, encoder)
    known = {identity for _, identities in shards for identity in identities}
    new = {each: row for row, each in enumerate(images.identities) if each not in known}
    for shard in images.take(new.values()).shards():
        shards.append((_encode_step(workspace.cache, label, shard, encoder), shard.identities))
    places = {
        each: (at, row) for at, (_, held) in enumerate(shards) for row, each in enumerate(held)
    }
    rows = np.array([places[identity] for identity in images.identities])
    return Part([shard for shard, _ in shards], rows, scale)
