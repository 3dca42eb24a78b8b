"""The steps that take one data set from images to vectors and their Gram matrix."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fvpipe.cache.contents import content_digest
from fvpipe.cache.step import Step, digest
from fvpipe.cache.workspace import Workspace
from fvpipe.datasets.dataset import Dataset
from fvpipe.datasets.load import split_dataset
from fvpipe.datasets.vectors import vector_size
from fvpipe.encoders.base import Encoder
from fvpipe.encoders.fisher.encoder import FisherEncoder, FisherRecipe
from fvpipe.encoders.network import Network
from fvpipe.encoders.recipes import find_encoder
from fvpipe.errors import FvpipeError, MissingInput, require_extra
from fvpipe.stages.encode import StoredEncoder, encode_steps, import_step
from fvpipe.stages.gram import gram_step
from fvpipe.stages.images import Shard, cut_shards, identify_images
from fvpipe.stages.vectors import ShardedVectors, StoredVectors
from fvpipe.stages.vocabulary import extract_steps, fit_steps

GIVEN = "given"  # the name of features from elsewhere


@dataclass(frozen=True)
class Features:
    """One recipe's steps on one data set."""

    name: str
    size: int
    shards: list[Step]
    encoder: StoredEncoder | None = None  # None for given vectors

    @property
    def recipe(self) -> Encoder | None:
        return self.encoder.recipe if self.encoder else None

    @property
    def vocabulary(self) -> list[Step]:
        return list(self.encoder.vocabulary) if self.encoder else []

    @cached_property
    def encoder_key(self) -> str:
        return digest(self.encoder) if self.encoder else ""

    @cached_property
    def key(self) -> str:
        return digest(self.shards)

    def stored(self, gram: bool = False) -> StoredVectors:
        """An argument that needs the Gram matrix or the shards, with the same key either way."""
        counts = [step.units for step in self.shards]
        if gram:
            return StoredVectors(self.key, [s.file for s in self.shards], counts, self.gram)
        return StoredVectors(self.key, self.shards, counts)

    @cached_property
    def vectors(self) -> ShardedVectors:
        return self.stored().vectors

    @cached_property
    def gram(self) -> Step:
        return gram_step(self.shards[0].cache, self.shards[0].label, self.stored())


class Stages:
    def __init__(
        self, workspace: Workspace, dataset: Dataset, skip_unreadable: bool = False
    ) -> None:
        self.workspace, self.dataset = workspace, dataset
        self._skip_unreadable = skip_unreadable
        self._features: dict[str, Features] = {}
        if given := dataset.manifest.vectors:
            self._identities = [workspace.file(given).digest]
        else:
            self.dataset, self._identities = identify_images(workspace, dataset, skip_unreadable)

    def on_split(self, split: str) -> "Stages":
        dataset = split_dataset(self.dataset.manifest, self.dataset.listing, split)
        return Stages(self.workspace, dataset, self._skip_unreadable)

    @cached_property
    def fingerprint(self) -> str:
        """Of the images' content, the labels and the split."""
        return digest([self._identities, self.dataset.labelling.fingerprint])[:16]

    @cached_property
    def _all_shards(self) -> list[Shard]:
        return cut_shards(self.dataset, self._identities, range(len(self._identities)))

    def extract(self, recipe: FisherRecipe, *, everything: bool = False) -> list[Step]:
        """A sample from the images that the vocabulary may see, or all of every image."""
        shards, keep = self._all_shards, 0
        if not everything:
            rows = self.dataset.labelling.always_training
            if not len(rows):
                raise FvpipeError(f'"{self.dataset.name}" has no training image of a seen class.')
            shards = cut_shards(self.dataset, self._identities, rows)
            keep = recipe.patches_per_image(len(rows))
        return extract_steps(self.workspace.cache, self.dataset.name, shards, recipe.patches, keep)

    def _from_file(self, name: str) -> Features:
        dataset = self.dataset
        if name != GIVEN:
            raise MissingInput(
                f'"{dataset.name}" has given vectors, so no "{name}" features. Leave out '
                "--features, or remove `vectors` from its manifest."
            )
        path, n_images = Path(dataset.manifest.vectors), len(dataset.paths)
        shape = (n_images, vector_size(path, n_images))
        label = f"{dataset.name} {name}"
        step = import_step(self.workspace.cache, label, self.workspace.file(path), shape)
        return Features(name, shape[1], [step])

    def _from_images(self, name: str) -> Features:
        cache, label = self.workspace.cache, f"{self.dataset.name} {name}"
        recipe = find_encoder(name, self.dataset.manifest.features)
        vocabulary = []
        if isinstance(recipe, FisherEncoder):
            vocabulary = fit_steps(cache, label, self.extract(recipe.recipe), recipe.recipe)
        key = ""
        if isinstance(recipe, Network):
            require_extra("transformers", "deep")
            recipe = recipe.pinned()
        encoder = StoredEncoder(recipe, vocabulary, key)
        shards = encode_steps(cache, label, self._all_shards, encoder)
        return Features(name, recipe.size, shards, encoder)

    def features(self, name: str | None = None) -> Features:
        name = name or self.dataset.manifest.default_features
        if name not in self._features:
            make = self._from_file if self.dataset.manifest.vectors else self._from_images
            self._features[name] = make(name)
        return self._features[name]


def model_key(workspace: Workspace, name: str) -> str:
    """A pretrained model in a folder counts by its content, and one on the hub by its name."""
    files = sorted(str(file) for file in Path(name).glob("*") if file.is_file())
    return digest(list(map(str, workspace.inspect(name, files, content_digest))) or name)
