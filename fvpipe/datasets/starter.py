"""The commented manifest and the empty attribute sheet that `fvpipe init` writes."""

import json
import os
from importlib.util import find_spec
from pathlib import Path

from fvpipe.datasets.folders import list_class_folders
from fvpipe.errors import FvpipeError, printable
from fvpipe.files.atomic import write_text
from fvpipe.files.images import find_images
from fvpipe.files.sheets import to_csv

DEFAULT_METHOD = "prototypes"
NAMES_FEATURES = "deep:google/siglip2-base-patch16-224"  # it reads both images and text
WITHOUT_DEEP = (
    'Using fv-plus, as the "deep" extra is not installed. Its pretrained network is far more '
    "accurate: on 25 kinds of animal it named 99% of new photographs rightly, and fv-plus 68%. "
    'To install it, run this in the fvpipe source folder: pip install ".[deep]"'
)
TEMPLATE = """\
# Paths are relative to this file.
name = {name}
images = {images}  # one folder per class
default_method = {method}
default_features = {features}

# The sheet may stay blank. Filling it in lets the model recognise classes without photographs.
# A header, then one row per class: its name, and a number for each attribute (0 for absent).
# A row without a folder is a class that is known by its description alone.
attributes = "attributes.csv"

# Classes to keep out of training, to measure zero-shot accuracy. For example: {example}
unseen = []

# labels = "labels.csv"              # path, label: in place of class folders
# boxes = "boxes.csv"                # path, x, y, width, height
# hierarchy = "tree.csv"             # child, parent
# descriptions = "descriptions.csv"  # class, description
# word_vectors = "vectors.txt"       # word2vec, GloVe or fastText

# [features.small]                   # a recipe for --features small
# gaussians = 32

# [grids.prototypes]                 # the settings that validation chooses from
# shrinkage = [0.1, 0.3, 1.0]
"""


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)  # JSON's strings and lists are TOML's too


def default_features() -> str:
    """The most accurate that is installed."""
    return "deep" if all(map(find_spec, ("torch", "transformers"))) else "fv-plus"


def class_root(folder: Path) -> Path:
    """`folder`, or the only one inside it, as in pets/photos/<class>."""
    tops = {path.split("/")[0] for path in find_images(folder)}
    if len(tops) == 1 and (inner := folder / tops.pop()).is_dir():
        return inner if any("/" in path for path in find_images(inner)) else folder
    return folder


def write_starter_files(folder: Path, out: Path) -> tuple[Path, Path]:
    """Returns the manifest and the sheet. Neither replaces a file that exists."""
    name, folder = folder.resolve().name, class_root(folder)
    classes = list_class_folders(folder).classes
    manifest, sheet = out / f"{name}.toml", out / "attributes.csv"
    if manifest.exists():
        raise FvpipeError(f"{manifest} exists. Edit it, or choose another --out.")
    images = Path(os.path.relpath(folder.resolve(), out.resolve())).as_posix()
    if printable(images) != images:
        raise FvpipeError(
            f"A manifest is UTF-8 text, and cannot name {images}. Rename that folder, or leave "
            "out --out."
        )
    example = list(map(printable, classes[:2]))
    fields = {"name": printable(name), "images": images, "example": example}
    fields |= {"method": DEFAULT_METHOD, "features": default_features()}
    if not sheet.exists():
        header = ["class", "first attribute", "second attribute", "third attribute"]
        write_text(sheet, to_csv([header, *([each, "", "", ""] for each in classes)]))
    write_text(manifest, TEMPLATE.format(**{key: _toml(value) for key, value in fields.items()}))
    return manifest, sheet
