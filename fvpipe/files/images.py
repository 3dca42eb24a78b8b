"""Finding image files, and decoding them to the picture that a person sees."""

import hashlib
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from PIL import Image, ImageOps

from fvpipe.arrays import Picture, slices
from fvpipe.errors import FvpipeError

MAX_PIXELS = 150_000_000
STRIP_PIXELS = 500_000
# Formats that Pillow decodes by itself: EPS, for one, would start Ghostscript.
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "JPEG2000")
SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif")
SUFFIXES_SEEN = (*SUFFIXES, ".ppm", ".pgm", ".jp2", ".heic", ".heif", ".avif")  # never lost quietly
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


def find_images(folder: Path) -> list[str]:
    """Images at any depth below `folder`, as sorted relative paths."""
    found, visited = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:  # a link that loops
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        prefix = "" if parent == str(folder) else f"{Path(parent).relative_to(folder).as_posix()}/"
        images = (name for name in names if name.lower().endswith(SUFFIXES_SEEN))
        found += [prefix + name for name in images if not is_hidden(name)]
    return sorted(found)


@contextmanager
def _opened(path: str) -> Iterator[Image.Image]:
    too_large = f"{path}: over the limit of {MAX_PIXELS // 10**6} megapixels"
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise UnreadableImage(too_large)
            yield image
    except UnreadableImage:
        raise
    except Image.DecompressionBombError as error:
        raise UnreadableImage(too_large) from error
    except Image.UnidentifiedImageError as error:
        raise UnreadableImage(f"{path}: empty, or not {', '.join(FORMATS)}") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise UnreadableImage(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def check_image(path: str) -> None:
    """Decode as cheaply as the format allows, to find a damaged file before work starts."""
    with _opened(path) as image:
        image.draft("L", (1, 1))
        image.load()


def count_pixels(path: str) -> int:
    """From the header alone; 0 for a file that cannot be read."""
    with suppress(UnreadableImage), _opened(path) as image:
        return image.width * image.height
    return 0


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    elif image.mode == "F":
        values = np.nan_to_num(np.asarray(image))
        image = Image.fromarray(values * 255 if values.max() <= 1 else values)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def to_pixels(image: Image.Image) -> Picture:
    rgb = _to_rgb(image)
    strips = slices(rgb.height, STRIP_PIXELS // rgb.width + 1)
    if len(strips) == 1:
        return np.asarray(rgb)
    # Pillow copies twice on the way to numpy, which is four times as fast within the cache.
    pixels = np.empty((rgb.height, rgb.width, 3), np.uint8)
    for rows in strips:
        pixels[rows] = np.asarray(rgb.crop((0, rows.start, rgb.width, rows.stop)))
    return pixels


def read_image(file: ImageFile) -> Picture:
    with _opened(file.path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        pixels = to_pixels(image)
    if file.box is None:
        return pixels
    x, y, width, height = file.box
    left, top, right, bottom = (max(round(edge), 0) for edge in (x, y, x + width, y + height))
    crop = pixels[top:bottom, left:right]
    if not crop.size:
        raise UnreadableImage(f"{file.path}: its box {file.box} holds none of the image")
    return np.ascontiguousarray(crop)


def to_picture(image: Any) -> Picture:
    if isinstance(image, ImageFile):
        return read_image(image)
    if is_path(image):
        return read_image(ImageFile(os.fspath(image)))
    if not isinstance(image, Image.Image):
        pixels = np.asarray(image)
        if pixels.dtype.kind == "f" and pixels.size and 0 <= pixels.min() <= pixels.max() <= 1:
            pixels = (pixels * 255).round().astype(np.uint8)  # scikit-image's convention
        shaped = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))
        if pixels.dtype != np.uint8 or not shaped or not pixels.size:
            raise FvpipeError(
                "An image array is (height, width) or (height, width, 3 or 4), of uint8 or of "
                f"floats from 0 to 1. This one is {pixels.shape}, of {pixels.dtype}."
            )
        image = Image.fromarray(pixels)
    return to_pixels(image)


def image_seed(image: Any, picture: Picture) -> int:
    """From the content of the image's file, or of its pixels if it has none."""
    content = Path(image).read_bytes() if is_path(image) else picture.tobytes()
    return int(hashlib.sha256(content).hexdigest()[:32], 16)
