"""CUB-200-2011 and Animals with Attributes 2, as their archives unpack."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fvpipe.arrays import Matrix
from fvpipe.datasets.dataset import Attributes, Listing
from fvpipe.datasets.folders import list_class_folders
from fvpipe.datasets.manifest import Manifest
from fvpipe.datasets.names import NameIndex
from fvpipe.errors import FvpipeError
from fvpipe.files.sheets import read_text

CUB_MEAN_BYTES = 97_000  # the official archive's size over its 11,788 images
CROPS_NOTE = (
    "These files are far smaller than CUB's own, so they are taken to be crops of the birds. "
    "The paper used whole images, which are harder: its figures are lower for that reason."
)


def _annotation(manifest: Manifest, root: Path, *names: str) -> Path:
    """The first of `names` that exists."""
    for name in names:
        if (root / name).exists():
            return root / name
    raise FvpipeError(
        f"{root / names[0]} is missing. Point --root at the unpacked {manifest.folder} folder, "
        f"or run: fvpipe fetch {manifest.name}"
    )


def _numbered(path: Path) -> dict[str, str]:
    """A file of `id value` lines."""
    values = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        fields = line.split(maxsplit=1)
        if len(fields) == 1:
            raise FvpipeError(f'{path}, line {number}: expected a number and a value: "{line}".')
        if fields:
            values[fields[0]] = fields[1].strip()
    return values


def _by_id(path: Path, ids: dict[str, str], meanings: dict[str, int]) -> list[int]:
    values = _numbered(path)
    for key in ids:
        if values.get(key) not in meanings:
            raise FvpipeError(f"{path} has no valid entry for image {key}. Unpack it again.")
    return [meanings[values[key]] for key in ids]


def _matrix(path: Path, shape: tuple[int, int]) -> Matrix:
    try:
        values = np.loadtxt(path, np.float32, ndmin=2)
    except ValueError as error:
        raise FvpipeError(f"{path}: {error} Unpack it again.") from error
    if values.shape != shape:
        raise FvpipeError(f"{path} is {values.shape}, not classes x attributes, {shape}.")
    return values


def _are_crops(folder: Path, paths: tuple[str, ...]) -> bool:
    sample = [folder / path for path in paths[:: len(paths) // 100 + 1]]
    sizes = [path.stat().st_size for path in sample if path.exists()]
    return sum(sizes) < len(sizes) * CUB_MEAN_BYTES / 2


def read_cub(manifest: Manifest, root: Path, scratch: Path) -> Listing:
    def find(*names: str) -> Path:
        return _annotation(manifest, root, *names)

    images, classes = _numbered(find("images.txt")), _numbered(find("classes.txt"))
    numbers = {key: number for number, key in enumerate(classes)}
    names = _numbered(find("../attributes.txt", "attributes/attributes.txt", "attributes.txt"))
    matrix = find("attributes/class_attribute_labels_continuous.txt")
    found = Listing(
        find("images"),
        tuple(classes.values()),
        tuple(images.values()),
        np.array(_by_id(find("image_class_labels.txt"), images, numbers)),
        np.array(_by_id(find("train_test_split.txt"), images, {"0": True, "1": False})),
        Attributes(tuple(names.values()), _matrix(matrix, (len(classes), len(names)))),
        unseen=tuple(name for name in classes.values() if name.split(".")[0] in manifest.unseen),
    )
    if _are_crops(found.folder, found.paths):
        return replace(found, title="CUB crops", note=CROPS_NOTE)
    return found


def read_awa2(manifest: Manifest, root: Path, scratch: Path) -> Listing:
    def find(name: str) -> Path:
        return _annotation(manifest, root, name)

    classes = tuple(_numbered(find("classes.txt")).values())
    names = tuple(_numbered(find("predicates.txt")).values())
    values = _matrix(find("predicate-matrix-continuous.txt"), (len(classes), len(names)))
    unseen = tuple(read_text(find("testclasses.txt")).split())
    found = list_class_folders(find("JPEGImages"))
    index = NameIndex(classes)
    numbers = np.array([index.require(name, str(found.folder)) for name in found.classes])
    # -1 means unknown; AWA's own binary matrix treats it as absent.
    attributes = Attributes(names, np.maximum(values, 0))
    return replace(
        found, classes=classes, labels=numbers[found.labels], attributes=attributes, unseen=unseen
    )
