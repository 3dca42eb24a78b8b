"""scikit-learn's bundled handwritten digits, as class folders of 8 x 8 images."""

from pathlib import Path

import numpy as np

from fvpipe.datasets.dataset import Listing
from fvpipe.datasets.folders import list_class_folders
from fvpipe.datasets.generated import generate_once, save_png
from fvpipe.datasets.manifest import Manifest


def _write(folder: Path) -> None:
    from sklearn.datasets import load_digits

    digits = load_digits()
    for number, (image, label) in enumerate(zip(digits.images, digits.target, strict=True)):
        save_png(folder / str(label) / f"{number:04}.png", (image * 15).astype(np.uint8))


def read_digits(manifest: Manifest, root: Path, scratch: Path) -> Listing:
    generate_once(root, _write)
    return list_class_folders(root)
