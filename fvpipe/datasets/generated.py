"""Data sets that fvpipe draws itself are written once, as ordinary files."""

import logging
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from PIL import Image

from fvpipe.arrays import Picture

log = logging.getLogger(__name__)


def generate_once(folder: Path, write: Callable[[Path], None]) -> None:
    """Fill `folder` unless it exists. It appears whole or not at all."""
    if folder.exists():
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if not folder.exists():
            log.info("Drawing the images of %s.", folder)
            unfinished = folder.with_name(f".{folder.name}.part")
            shutil.rmtree(unfinished, ignore_errors=True)
            write(unfinished)
            unfinished.rename(folder)


def save_png(path: Path, pixels: Picture) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, compress_level=1)
