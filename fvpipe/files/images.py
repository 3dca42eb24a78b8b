"""Finding image files, and decoding them to the picture that a person sees."""

import hashlib
import heapq
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from PIL import Image

from fvpipe.arrays import Picture
from fvpipe.errors import FvpipeError
from fvpipe.files.pictures import as_seen, to_pixels

log = logging.getLogger(__name__)
MAX_PIXELS = 150_000_000
# Formats that Pillow decodes by itself: EPS, for one, would start Ghostscript.
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "JPEG2000", "AVIF")
# These count as images unopened, so that a damaged one is reported and not lost quietly.
SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif", ".ppm",
    ".pgm", ".jp2", ".heic", ".heif", ".avif",
)  # fmt: skip
# Cameras' raw files pass for TIFF, but Pillow would read only a thumbnail.
RAW_SUFFIXES = (".3fr", ".arw", ".cr2", ".dng", ".erf", ".nef", ".nrw", ".pef", ".sr2", ".srw")
Box = tuple[float, float, float, float]  # x, y, width, height, in the upright image


class UnreadableImage(FvpipeError):
    pass


class ImageFile(NamedTuple):
    path: str
    box: Box | None = None


ImageLike: TypeAlias = str | os.PathLike[str] | ImageFile | Image.Image | Picture


def is_path(image: Any) -> bool:
    return isinstance(image, str | os.PathLike)


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def _is_image(entry: os.DirEntry[str]) -> bool:
    name = entry.name.lower()
    if name.endswith(SUFFIXES):
        return True
    if name.endswith(RAW_SUFFIXES) or not os.path.isfile(entry):  # noqa: PTH113
        return False
    try:
        with _opened(entry.path):
            return True
    except UnreadableImage as error:
        return isinstance(error.__cause__, Image.DecompressionBombError)


def find_images(folder: Path) -> list[str]:
    """Images at any depth below `folder`, as sorted relative paths.

    A folder that links make reachable twice counts once: by the path with the fewest links, and
    then by the shortest.
    """
    found, root = [], folder.resolve()
    visited, waiting = set(root.parents), [(0, 0, "", root)]
    while waiting:
        n_links, depth, prefix, real = heapq.heappop(waiting)
        if real in visited:
            continue
        visited.add(real)
        try:
            entries = [entry for entry in os.scandir(real) if not is_hidden(entry.name)]
        except OSError as error:
            if prefix:  # callers say what it means that the whole folder has no images
                log.warning("Leaving out %s: %s.", folder / prefix, error.strerror)
            continue
        for entry in entries:
            is_link = entry.is_symlink()
            if os.path.isdir(entry) if is_link else entry.is_dir():  # noqa: PTH112
                target = Path(entry).resolve() if is_link else Path(entry)
                place = (n_links + is_link, depth + 1, f"{prefix}{entry.name}/", target)
                heapq.heappush(waiting, place)
            elif _is_image(entry):
                found.append(prefix + entry.name)
    return sorted(found)


@cache
def _register_heif() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()


def _open(file: Any) -> Image.Image:
    with suppress(Image.UnidentifiedImageError):
        return Image.open(file, formats=FORMATS)
    _register_heif()  # only now, as its import takes time
    return Image.open(file, formats=["HEIF"])


def _name(source: Any) -> object:
    return source if is_path(source) else getattr(source, "name", source)


@contextmanager
def _decoding(name: object) -> Iterator[None]:
    """Pillow's plug-ins raise errors of every kind on a damaged file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (FvpipeError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise UnreadableImage(
            f"{name}: over the limit of {MAX_PIXELS // 10**6} megapixels"
        ) from error
    except Image.UnidentifiedImageError as error:
        raise UnreadableImage(f"{name}: empty, or not {', '.join(FORMATS)}, HEIC") from error
    except Exception as error:
        raise UnreadableImage(f"{name}: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def _opened(source: Any) -> Iterator[Image.Image]:
    """`source` is a path or a binary file."""
    with _decoding(_name(source)), ExitStack() as stack:
        # Given a path, Pillow maps an uncompressed TIFF, and scrambles one with an orientation.
        file = stack.enter_context(Path(source).open("rb")) if is_path(source) else source
        image = stack.enter_context(_open(file))
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield image


def check_image(path: str) -> tuple[int, int]:
    """Its stored size, after the cheapest decoding that finds a damaged file."""
    with _opened(path) as image:
        size = image.size
        image.draft("L", (1, 1))
        image.load()
    return size


def count_pixels(path: str) -> int:
    """From the header alone; 0 for a file that cannot be read."""
    with suppress(UnreadableImage), _opened(path) as image:
        return image.width * image.height
    return 0


def _read(file: ImageFile, least_side: int = 0) -> Image.Image:
    with _opened(file.path) as opened:
        if least_side and file.box is None:
            opened.draft("RGB", (least_side, least_side))
        image = as_seen(opened)
    if file.box is None:
        return image
    x, y, width, height = file.box
    left, top, right, bottom = (max(round(edge), 0) for edge in (x, y, x + width, y + height))
    right, bottom = min(right, image.width), min(bottom, image.height)
    if left >= right or top >= bottom:
        raise UnreadableImage(f"{_name(file.path)}: its box {file.box} holds none of the image")
    with _decoding(_name(file.path)):
        return image.crop((left, top, right, bottom))


def read_image(file: ImageFile) -> Picture:
    return to_pixels(_read(file))


def read_thumbnail(file: ImageFile, side: int) -> Image.Image:
    """At most `side` pixels each way. A large JPEG is never decoded at its full size."""
    image = _read(file, side)
    image.thumbnail((side, side))
    return image


def _from_array(values: Any) -> Image.Image:
    pixels = np.asarray(values)
    if pixels.dtype.kind == "f" and pixels.size and 0 <= pixels.min() <= pixels.max() <= 1:
        pixels = (pixels * 255).round().astype(np.uint8)  # scikit-image's convention
    shaped = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))
    if pixels.dtype != np.uint8 or not shaped or not pixels.size:
        raise FvpipeError(
            "An image array is (height, width) or (height, width, 3 or 4), of uint8 or of "
            f"floats from 0 to 1. This one is {pixels.shape}, of {pixels.dtype}."
        )
    return Image.fromarray(pixels)


def to_image(image: Any) -> Image.Image:
    """Any ImageLike as an upright RGB image of Pillow's."""
    if isinstance(image, ImageFile):
        return _read(image)
    if is_path(image):
        return _read(ImageFile(os.fspath(image)))
    if not isinstance(image, Image.Image):
        return as_seen(_from_array(image))
    name = getattr(image, "filename", "")
    if name and image.format == "TIFF" and getattr(image, "tile", None):  # see _opened
        with _opened(name) as twin:
            twin.seek(image.tell())
            return as_seen(twin)
    with _decoding(name or "A Pillow image"):
        return as_seen(image)


def to_picture(image: Any) -> Picture:
    return to_pixels(to_image(image))


def image_seed(image: Any, picture: Picture) -> int:
    """From the content of the image's file, or of its pixels if it has none."""
    content = Path(image).read_bytes() if is_path(image) else picture.tobytes()
    return int(hashlib.sha256(content).hexdigest()[:32], 16)
