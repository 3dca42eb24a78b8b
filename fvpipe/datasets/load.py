"""A manifest and a split's name -> a Dataset."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from fvpipe.datasets import demo, digits, folders, official, scene_text, xlsa17
from fvpipe.datasets.boxes import with_boxes
from fvpipe.datasets.class_tables import BlankSheet, read_attributes, read_descriptions
from fvpipe.datasets.dataset import Dataset, Labelling, Listing
from fvpipe.datasets.manifest import Manifest, SplitSpec
from fvpipe.datasets.names import NameIndex
from fvpipe.datasets.splits import half_of_each_class
from fvpipe.errors import FvpipeError, MissingInput, listing, look_up

log = logging.getLogger(__name__)

# A reader takes the manifest, the data set's root, and a folder for anything that it generates.
LAYOUTS: dict[str, Callable[[Manifest, Path, Path], Listing]] = {
    "folders": folders.read_folders,
    "cub": official.read_cub,
    "cub-crops": partial(official.read_cub, crop=True),
    "awa2": official.read_awa2,
    "xlsa17": xlsa17.read_xlsa17,
    "demo": demo.read_demo,
    "digits": digits.read_digits,
    "words": scene_text.read_words,
}


def _with_class_tables(found: Listing, manifest: Manifest) -> Listing:
    """Attributes and descriptions may add classes that have no images."""
    classes, attributes = found.classes, found.attributes
    if manifest.attributes:
        class_list = Path(manifest.classes) if manifest.classes else None
        try:
            classes, attributes = read_attributes(Path(manifest.attributes), classes, class_list)
        except BlankSheet:
            log.info("%s is blank, so the classes have no attributes.", manifest.attributes)
    if manifest.descriptions and attributes is None:
        classes = tuple(read_descriptions(Path(manifest.descriptions), classes))
    if added := classes[len(found.classes) :]:
        log.info("No images of %s: described only.", listing(added, 5))
    return replace(found, classes=classes, attributes=attributes)


def _labelling(found: Listing, manifest: Manifest, split: str) -> Labelling:
    own = SplitSpec(found.unseen or manifest.unseen)
    only_declared = manifest.layout == "xlsa17"
    splits = ({} if only_declared else {"standard": own}) | manifest.splits
    if split not in splits:
        raise MissingInput(f'"{manifest.name}" has no split "{split}", only {listing(splits)}.')
    spec = splits[split]
    held_out = found.held_out
    if held_out is None:
        held_out = half_of_each_class(found.paths, found.labels)
    seen_test = None
    if spec.xlsa17:
        unseen, seen_test = xlsa17.read_split(Path(spec.xlsa17), found, only_declared)
        if seen_test is not None:
            held_out = np.where(unseen[found.labels], held_out, seen_test)
    else:
        index, place = NameIndex(found.classes), f'The manifest of "{manifest.name}", `unseen`'
        numbers = [index.require(name, place) for name in spec.unseen]
        unseen = np.isin(np.arange(len(found.classes)), numbers)

    labels, more_labels = found.labels.copy(), {}
    for row, others in found.more_labels.items():
        # An image that shows an unseen class is a test image, whatever else it shows.
        first, *rest = sorted((int(labels[row]), *others), key=lambda label: not unseen[label])
        labels[row], more_labels[row] = first, tuple(rest)
    shown = [*labels.tolist(), *(label for each in more_labels.values() for label in each)]
    unseen |= ~np.isin(np.arange(len(unseen)), shown)
    if np.count_nonzero(~unseen) < 2:
        which = " not in `unseen`" if spec.unseen else ""
        raise FvpipeError(f'"{manifest.name}" needs images of two or more classes{which}.')
    # A user who marks images as test images expects no protocol to train on them.
    reserve = seen_test is not None or (manifest.layout == "folders" and found.held_out is not None)
    return Labelling(labels, unseen, held_out, reserve, more_labels)


def load_dataset(manifest: Manifest, root: Path, scratch: Path, split: str | None) -> Dataset:
    manifest = manifest.anchored(root)
    found = look_up(LAYOUTS, manifest.layout, "layout")(manifest, root, scratch)
    found = _with_class_tables(found, manifest)
    if found.title:
        manifest = replace(manifest, title=found.title, note=found.note)
    if manifest.boxes and not manifest.vectors:
        found = with_boxes(found, Path(manifest.boxes))
    return split_dataset(manifest, found, split)


def split_dataset(manifest: Manifest, found: Listing, split: str | None) -> Dataset:
    split = split or (next(iter(manifest.splits)) if manifest.layout == "xlsa17" else "standard")
    labelling = _labelling(found, manifest, split)
    return Dataset(manifest, found, split, found.paths, labelling, boxes=found.boxes)
