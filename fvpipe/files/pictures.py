"""From an image of any depth, mode and orientation to the 8-bit RGB that a person sees."""

from contextlib import suppress
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from fvpipe.arrays import Picture, slices

STRIP_PIXELS = 500_000
BIT_DEPTHS = (8, 10, 12, 14, 16)
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT, 3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM, 5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270, 7: Image.Transpose.TRANSVERSE, 8: Image.Transpose.ROTATE_90,
}  # fmt: skip


def _to_8_bits(values: Any) -> Image.Image:
    """A file does not say how much of its range is in use, so the brightest pixel decides."""
    is_float = values.dtype.kind == "f"
    known = values[np.isfinite(values)] if is_float else values
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
    whites = [1] * is_float + [2**bits - 1 for bits in BIT_DEPTHS]
    white = next((white for white in whites if high <= white), 0)
    fits = low >= 0 and white and high >= white / 16 and high - low >= white / 64
    if not fits and low < high:  # it would be clipped, black or flat
        values = (values.astype(np.float64) - low) * (255 / (high - low)) + 0.5
    elif white == 1:
        values = values * 255
    else:
        values = values // ((white + 1) // 256 or 1)
    return Image.fromarray(np.nan_to_num(values).clip(0, 255).astype(np.uint8))


def _upright(image: Image.Image) -> Image.Image:
    """ImageOps.exif_transpose writes the tags anew, which fails on any that is mistyped."""
    turn = None
    with suppress(Exception):  # tags that cannot be read are no reason to lose the picture
        turn = TURNS.get(image.getexif()[ExifTags.Base.Orientation])
    if turn is None:
        return image
    turned = image.transpose(turn)
    tags = ("exif", "Raw profile type exif", "xmp", "XML:com.adobe.xmp")  # or it would turn again
    turned.info = {name: value for name, value in image.info.items() if name not in tags}
    return turned


def _deep_colour_file(image: Any) -> bytes:
    """The bytes of a PNG or TIFF with 16-bit colour, of which Pillow keeps only the high byte."""
    tiles = getattr(image, "tile", None)
    if image.format in ("PNG", "TIFF") and image.mode in ("RGB", "RGBA") and ";16" in str(tiles):
        image.fp.seek(0)
        return image.fp.read()
    return b""


def as_seen(image: Image.Image) -> Image.Image:
    """Upright, over white, in 8-bit RGB. The image that is given stays as it is."""
    deep = _deep_colour_file(image)
    image.load()  # first, as Pillow turns a TIFF while it loads it
    image = _upright(image)
    if image.mode.startswith(("I", "F")):
        image = _to_8_bits(np.asarray(image))
    elif deep and np.asarray(image)[..., :3].max() < 64:  # at most 14 bits are in use
        import cv2

        colours = cv2.imdecode(
            np.frombuffer(deep, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR
        )
        alpha, image = image.split()[3:], _to_8_bits(colours[..., ::-1])
        image = Image.merge("RGBA", image.split() + alpha) if alpha else image
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def to_pixels(rgb: Image.Image) -> Picture:
    strips = slices(rgb.height, STRIP_PIXELS // rgb.width + 1)
    if len(strips) == 1:
        return np.asarray(rgb)
    # Pillow copies twice on the way to numpy, which is four times as fast within the cache.
    pixels = np.empty((rgb.height, rgb.width, 3), np.uint8)
    for rows in strips:
        pixels[rows] = np.asarray(rgb.crop((0, rows.start, rgb.width, rows.stop)))
    return pixels
