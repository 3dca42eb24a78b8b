"""A user's own images: one folder per class, perhaps inside train, val and test folders."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fvpipe.datasets.dataset import Listing
from fvpipe.datasets.label_tables import read_label_table
from fvpipe.datasets.manifest import Manifest
from fvpipe.datasets.names import NameIndex
from fvpipe.datasets.splits import held_out_parts, part_named
from fvpipe.datasets.vectors import read_vector_labels
from fvpipe.errors import FvpipeError, listing
from fvpipe.files.images import find_images

log = logging.getLogger(__name__)
UNLABELLED = re.compile(r"(.*_)?test\d*(_.*)?|val|valid|unknown|unlabell?ed", re.I)


def _class_below_part(path: str) -> str | None:
    """`fox` for train/fox/1.jpg, and for train/train/fox/1.jpg as archives unpack."""
    top, *folders = path.split("/")[:-1]
    while len(folders) > 1 and folders[0] in (top, "images"):
        folders.pop(0)
    return folders[0] if folders and folders[0] != "images" else None


def _split_folders(folder: Path, paths: Sequence[str]) -> dict[str, tuple[str, str]] | None:
    """Each image's part and class, if the top folders are such as train/ and test/."""
    tops = {path.split("/")[0] for path in paths if "/" in path}
    parts = {top: part for top in tops if (part := part_named(top))}
    # A lone "train" among other classes is the vehicle.
    if not parts or (len(parts) < len(tops) and not {"train"} < set(parts.values())):
        return None
    inside = [(path, path.split("/")[0]) for path in paths if "/" in path]
    below = {path: (parts[top], _class_below_part(path)) for path, top in inside if top in parts}
    # test/test/1.jpg and test/unknown/1.jpg are unlabelled, as competitions give them.
    trained = {name for part, name in below.values() if part == "train"}
    unlabelled = {
        name for _, name in below.values() if name and UNLABELLED.fullmatch(name)
    } - trained
    found = {
        p: (part, name) for p, (part, name) in below.items() if name and name not in unlabelled
    }
    if len({name for _, name in found.values()}) < 2:
        if len(parts) < len(tops):
            return None
        raise FvpipeError(
            f"{folder} has {listing(sorted(tops))}, but no class folders inside. Move the images "
            "into one folder per class, or list them in a `labels` table."
        )
    if left := [path for path in paths if path not in found]:
        log.warning("Leaving out %d image(s) in no class folder: %s.", len(left), listing(left, 3))
    # test/Fox is train/fox, unless one part has both.
    spelt = defaultdict(set)
    for part, name in found.values():
        spelt[part].add(name)
    index = NameIndex(sorted(spelt["train"]))
    class_of = {}
    for part, names in spelt.items():
        for name in names:
            number = index.find(name, str(folder))
            trained_as = name if number is None else index.names[number]
            class_of[part, name] = name if trained_as in names else trained_as
    return {path: (part, class_of[part, name]) for path, (part, name) in found.items()}


def _parts_below_classes(paths: Sequence[str]) -> dict[str, tuple[str, str]] | None:
    """The same for fox/train/1.jpg."""
    found = {}
    for path in paths:
        name, *folders = path.split("/")[:-1] or [""]
        if not folders or not (part := part_named(folders[0])):
            return None
        found[path] = (part, name)
    return found


def list_class_folders(folder: Path) -> Listing:
    if not folder.is_dir():
        raise FvpipeError(f"The image folder {folder} does not exist. Check the path and --root.")
    paths = tuple(find_images(folder))
    if not paths:
        raise FvpipeError(f"{folder} holds no images. It needs one folder of images per class.")
    held_out = None
    if found := _split_folders(folder, paths) or _parts_below_classes(paths):
        paths, (parts, names) = tuple(found), zip(*found.values(), strict=True)
        held_out = held_out_parts(parts) if {"train"} < set(parts) else None
    elif loose := [path for path in paths if "/" not in path]:
        raise FvpipeError(
            f"{folder} has images in no class folder: {listing(loose, 5)}. "
            "Move them into one folder per class, or list them in a `labels` table."
        )
    else:
        names = tuple(path.split("/")[0] for path in paths)
    classes, labels = np.unique(names, return_inverse=True)
    return Listing(folder, tuple(classes.tolist()), paths, labels, held_out)


def read_folders(manifest: Manifest, root: Path, scratch: Path) -> Listing:
    folder = Path(manifest.images or root)
    if manifest.labels:
        return read_label_table(manifest, folder)
    if manifest.vectors:
        return read_vector_labels(Path(manifest.vectors), folder)
    if not manifest.images:
        raise FvpipeError(f'The manifest of "{manifest.name}" needs `images` or `vectors`.')
    return list_class_folders(folder)
