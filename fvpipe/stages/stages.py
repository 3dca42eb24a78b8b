"""The steps that take one data set from images to vectors and their Gram matrix."""

from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from fvpipe.arrays import Indices
from fvpipe.cache.step import Later, Step, digest
from fvpipe.cache.workspace import Workspace
from fvpipe.datasets.dataset import Dataset
from fvpipe.datasets.load import split_dataset
from fvpipe.datasets.vectors import vector_size
from fvpipe.encoders.base import Encoder
from fvpipe.encoders.fisher.encoder import FisherEncoder, FisherRecipe
from fvpipe.encoders.joined import Joined
from fvpipe.encoders.recipes import find_encoder
from fvpipe.errors import FvpipeError, MissingInput
from fvpipe.stages.encode import StoredEncoder
from fvpipe.stages.features import Features
from fvpipe.stages.given import SUFFIXES, equal_vectors, import_step, rows_in_file
from fvpipe.stages.images import Images, identify_images
from fvpipe.stages.twins import equal_rows, without_twins
from fvpipe.stages.vectors import Part
from fvpipe.stages.vocabulary import extract_steps, fit_steps

GIVEN = "given"  # the name of features from elsewhere
REUSED = "reused"  # and of those from a model's encoder


class Stages:
    """`dataset` is what is trained on and tested. `with_copies` also has every image's copies."""

    def __init__(
        self, workspace: Workspace, dataset: Dataset, skip_unreadable: bool = False
    ) -> None:
        self.workspace, self._skip_unreadable = workspace, skip_unreadable
        self._features: dict[Any, Features] = {}
        if given := dataset.manifest.vectors:
            self._file, groups = workspace.file(given), []
            if dataset.split_origin != "published":
                find = partial(equal_vectors, n_images=len(dataset.paths))
                (groups,) = workspace.inspect(given, [given], find)
                if isinstance(groups, FvpipeError):
                    raise groups
        else:
            files = dataset.image_files(range(len(dataset.paths)))
            group = f"{dataset.name} {dataset.folder}"
            self._images, skipped = identify_images(workspace, group, files, skip_unreadable)
            dataset = dataset.without(skipped) if skipped else dataset
            groups = equal_rows(self._images.identities)
        self.with_copies = dataset
        self.dataset, self._rows, self.twins = without_twins(dataset, groups)

    @property
    def images(self) -> Images:
        """Those of `dataset`."""
        return self._images.take(self._rows)

    def on_split(self, split: str) -> "Stages":
        dataset = split_dataset(self.dataset.manifest, self.dataset.listing, split)
        return Stages(self.workspace, dataset, self._skip_unreadable)

    @cached_property
    def fingerprint(self) -> str:
        """Of the images' content, the labels and the split."""
        if self.dataset.manifest.vectors:
            identities = [self._file.digest]
        else:
            identities = self.images.identities
        return digest([identities, self.dataset.labelling.fingerprint])[:16]

    def extract(
        self, recipe: FisherRecipe, *, everything: bool = False, training: Indices | None = None
    ) -> list[Step]:
        """A sample from the images that the vocabulary may see, or all of every image."""
        images, keep = self._images, 0
        if not everything:
            rows = self.dataset.labelling.always_training if training is None else training
            if not len(rows):
                raise FvpipeError(f'"{self.dataset.name}" has no training image of a seen class.')
            images = images.take(self._rows[row] for row in rows)
            keep = recipe.patches_per_image(len(rows))
        cache, name = self.workspace.cache, self.dataset.name
        return extract_steps(cache, name, images.shards(), recipe.patches, keep)

    def _from_file(self, name: str, rows: list[int]) -> Features:
        dataset, cache = self.with_copies, self.workspace.cache
        if name == GIVEN:
            file, n_images = self._file, len(dataset.paths)
        elif name.lower().endswith(SUFFIXES):
            path = Path(name).expanduser()
            file = self.workspace.file(path)
            n_images, places = rows_in_file(path, dataset)
            rows = [places[row] for row in rows]
        else:
            raise MissingInput(
                f'"{dataset.name}" has given vectors, so no "{name}" features. Leave out '
                "--features and --encoder, or remove `vectors` from its manifest."
            )
        label, size = f"{dataset.name} {name}", vector_size(file.path, n_images)
        step = import_step(cache, label, file, (n_images, size))
        part = Part([step], np.column_stack([np.zeros_like(rows), rows]))
        key = digest([step, part.places])
        return Features(cache, name, label, len(rows), size, key, Later(lambda: [part]))

    def _to_fit(self, recipe: Encoder, label: str, training: Indices | None) -> StoredEncoder:
        if isinstance(recipe, Joined):
            parts = [self._to_fit(part, label, training) for part in recipe.parts]
            return StoredEncoder(recipe, parts=parts)
        if isinstance(recipe, FisherEncoder):
            samples = self.extract(recipe.recipe, training=training)
            steps = fit_steps(self.workspace.cache, label, samples, recipe.recipe)
            return StoredEncoder(recipe, steps)
        return StoredEncoder(recipe)

    def features(
        self,
        name: str | None = None,
        *,
        training: Indices | None = None,
        encoder: Encoder | None = None,
        copies: bool = False,
    ) -> Features:
        """A row for each image of `dataset`, or with `copies`, of `with_copies`.

        The vocabulary sees only the `training` rows: by default, those that no protocol tests on.
        A fitted `encoder` is used as it is, and `name` then only labels it.
        """
        manifest, owner = self.dataset.manifest, self.dataset.name
        name = name or (REUSED if encoder else manifest.default_features)
        stored = StoredEncoder.of_fitted(encoder) if encoder else None
        key = (name, digest([training, stored]), copies)
        if key not in self._features:
            rows = list(range(len(self.with_copies.paths))) if copies else self._rows
            if manifest.vectors or (not encoder and name.lower().endswith(SUFFIXES)):
                self._features[key] = self._from_file(REUSED if encoder else name, rows)
            else:
                if not stored:
                    recipe = find_encoder(name, manifest.features).pinned()
                    stored = self._to_fit(recipe, f"{owner} {name}", training)
                images = self._images.take(rows)
                self._features[key] = Features.of_images(
                    self.workspace, owner, name, images, stored
                )
        return self._features[key]
