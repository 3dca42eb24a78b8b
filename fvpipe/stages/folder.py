"""A user's folder of class folders as a data set, with no manifest."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fvpipe.datasets.class_tables import read_descriptions
from fvpipe.datasets.dataset import Dataset
from fvpipe.datasets.load import load_dataset, split_dataset
from fvpipe.datasets.manifest import Manifest
from fvpipe.datasets.names import NameIndex
from fvpipe.datasets.starter import DEFAULT_METHOD, NAMES_FEATURES, class_root, default_features
from fvpipe.errors import FvpipeError, listing


def _with_names(dataset: Dataset, names: Sequence[str]) -> Dataset:
    index, manifest = NameIndex(dataset.classes), dataset.manifest
    new = tuple(name for name in names if index.find(name, "--names") is None)
    if new and (dataset.attributes or manifest.descriptions):
        raise FvpipeError(f"--names adds {listing(new, 5)}: describe these in your table too.")
    return split_dataset(manifest, replace(dataset.listing, classes=dataset.classes + new), None)


def folder_dataset(
    folder: Path,
    attributes: Path | None = None,
    descriptions: Path | None = None,
    names: Sequence[str] = (),
) -> Dataset:
    """Class folders, with the defaults that `fvpipe init` writes. `names` may add classes."""
    manifest = Manifest(
        name=folder.resolve().name or "photos",
        images=str(class_root(folder).resolve()),
        attributes=str(attributes.resolve()) if attributes else "",
        descriptions=str(descriptions.resolve()) if descriptions else "",
        default_method=DEFAULT_METHOD,
        default_features=NAMES_FEATURES if names else default_features(),
        default_embedding="names" if names else "text" if descriptions else "attributes",
    )
    dataset = load_dataset(manifest, folder, folder, None)
    if descriptions and dataset.attributes:  # the sheet alone has listed the classes
        described = read_descriptions(descriptions, dataset.classes)
        if rest := list(described)[len(dataset.classes) :]:
            raise FvpipeError(
                f"{attributes} has no row for {listing(rest, 5)}, which {descriptions} describes."
            )
    return _with_names(dataset, names) if names else dataset
