"""The vectors of some images, with the steps that make them and their Gram matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from fvpipe.cache.step import Later, Step, digest, file_of
from fvpipe.cache.workspace import Workspace
from fvpipe.encoders.base import Encoder
from fvpipe.stages.encode import VERSION, StoredEncoder, encoder_identity, locate_vectors
from fvpipe.stages.gram import gram_step
from fvpipe.stages.images import Images
from fvpipe.stages.vectors import Part, ShardedVectors, StoredVectors


def _as_files(parts: Later) -> Sequence[Part]:
    return [replace(part, shards=list(map(file_of, part.shards))) for part in parts.get()]


@dataclass(frozen=True)
class Features:
    cache: Path
    name: str
    label: str
    n_images: int
    size: int
    key: str  # of the vectors, however they are stored
    parts: Later  # a list of Parts: a cached run never looks for its vectors
    encoder: StoredEncoder | None = None  # None for given vectors

    @classmethod
    def of_images(
        cls, workspace: Workspace, owner: str, name: str, images: Images, encoder: StoredEncoder
    ) -> "Features":
        label, key = f"{owner} {name}", digest([VERSION, encoder, images])
        locate = partial(locate_vectors, workspace, label, images)
        parts = Later(lambda: [locate(*leaf) for leaf in encoder.leaves()])
        size = encoder.recipe.size
        return cls(workspace.cache, name, label, len(images), size, key, parts, encoder)

    @property
    def recipe(self) -> Encoder | None:
        return self.encoder.recipe if self.encoder else None

    @property
    def vocabulary(self) -> list[Step]:
        leaves = self.encoder.leaves() if self.encoder else []
        return [step for leaf, _ in leaves for step in leaf.vocabulary]

    @property
    def shards(self) -> list[Step]:
        """What must be built before `vectors` is read."""
        found = (shard for part in self.parts.get() for shard in part.shards)
        return [shard for shard in found if isinstance(shard, Step)]

    @property
    def encoder_key(self) -> str:
        """The fitted encoder's identity. Its vocabulary must be built."""
        return encoder_identity(self.encoder.load()) if self.encoder else ""

    @cached_property
    def _beside_gram(self) -> StoredVectors:
        return StoredVectors(self.key, Later(partial(_as_files, self.parts)), self.gram)

    def stored(self, gram: bool = False) -> StoredVectors:
        """An argument that needs the Gram matrix or the shards, with the same key either way."""
        return self._beside_gram if gram else StoredVectors(self.key, self.parts)

    @cached_property
    def vectors(self) -> ShardedVectors:
        return ShardedVectors(_as_files(self.parts))

    @cached_property
    def gram(self) -> Step:
        return gram_step(self.cache, self.label, self.stored(), self.n_images)
