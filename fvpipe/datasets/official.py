"""CUB-200-2011 and Animals with Attributes 2, as their archives unpack."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from fvpipe.arrays import Matrix
from fvpipe.datasets.dataset import Attributes, Listing
from fvpipe.datasets.folders import list_class_folders
from fvpipe.datasets.manifest import Manifest
from fvpipe.datasets.names import NameIndex
from fvpipe.errors import FvpipeError
from fvpipe.files.images import Box
from fvpipe.files.sheets import read_text

# The first lines of CUB's bounding_boxes.txt, to judge a copy that has come without that file.
FIRST_BOXES = {
    "Black_Footed_Albatross_0046_18.jpg": (60.0, 27.0, 325.0, 304.0),
    "Black_Footed_Albatross_0009_34.jpg": (139.0, 30.0, 153.0, 264.0),
    "Black_Footed_Albatross_0002_55.jpg": (14.0, 112.0, 388.0, 186.0),
    "Black_Footed_Albatross_0074_59.jpg": (112.0, 90.0, 255.0, 242.0),
    "Black_Footed_Albatross_0014_89.jpg": (70.0, 50.0, 134.0, 303.0),
}
CROPS_NOTE = (
    "The images are cut to the birds' official bounding boxes. "
    "Published figures are for whole images, which are harder, and are lower for that reason."
)
RESIZED_NOTE = "These images have neither the official sizes nor the shapes of the official boxes."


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


def _official_boxes(path: Path, ids: dict[str, str]) -> tuple[Box, ...]:
    lines, boxes = _numbered(path), []
    for key in ids:
        try:
            x, y, width, height = map(float, lines[key].split())
        except (KeyError, ValueError) as error:
            raise FvpipeError(
                f"{path} has no valid box for image {key}. Unpack it again."
            ) from error
        boxes.append((x, y, width, height))
    return tuple(boxes)


def _form(folder: Path, boxes: dict[str, Box]) -> str:
    """Whether most images have their boxes' shapes ("crops"), hold them ("whole"), or neither."""
    votes: Counter[str] = Counter()
    for path, (x, y, width, height) in list(boxes.items())[:: len(boxes) // 40 + 1]:
        with (
            suppress(OSError, ValueError),
            Image.open(folder / path, formats=["JPEG", "PNG"]) as image,
        ):
            if abs(image.width * height - image.height * width) <= 2 * (width + height):
                votes["crops"] += 1
            elif x + width <= image.width + 2 and y + height <= image.height + 2:
                votes["whole"] += 1
            else:
                votes["resized"] += 1
    if votes["crops"] > votes.total() / 2:
        return "crops"
    return "resized" if votes["resized"] > votes.total() / 10 else "whole"


def read_cub(manifest: Manifest, root: Path, scratch: Path, crop: bool = False) -> Listing:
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
    boxes, box_file = tuple[Box, ...](), root / "bounding_boxes.txt"
    if box_file.exists():
        boxes = _official_boxes(box_file, images)
    known = dict(zip(found.paths, boxes, strict=False)) or {
        path: box for path in found.paths if (box := FIRST_BOXES.get(path.rpartition("/")[2]))
    }
    form = _form(found.folder, known)
    if form == "crops":
        return replace(found, title="CUB crops", note=CROPS_NOTE)
    if not crop:
        return (
            replace(found, title="CUB resized", note=RESIZED_NOTE) if form == "resized" else found
        )
    if form == "resized":
        raise FvpipeError(
            f"The images in {found.folder} were resized, so the official boxes do not fit them. "
            "Use --dataset cub, or get the originals: fvpipe fetch cub-crops"
        )
    boxes = boxes or _official_boxes(find("bounding_boxes.txt"), images)
    return replace(found, boxes=boxes, title="CUB crops", note=CROPS_NOTE)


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
