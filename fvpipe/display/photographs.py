"""Small photographs and heat maps, as the `src` of an `img`."""

import io
from contextlib import suppress

import numpy as np
from PIL import Image

from fvpipe.arrays import Matrix
from fvpipe.display.pages import data_url
from fvpipe.files.images import ImageFile, UnreadableImage, read_thumbnail

LARGE, SMALL = 224, 112  # pixels on the longer side
FOR, AGAINST = (255, 90, 0), (0, 110, 255)


def _url(image: Image.Image) -> str:
    """Only the pixels: a page that is passed on must not carry a camera's tags or comments."""
    Image.fromarray(np.asarray(image)).save(content := io.BytesIO(), "JPEG", quality=70)
    return data_url(content.getvalue(), "jpeg")


def thumbnail(file: ImageFile, side: int = LARGE) -> str:
    """Empty if the file cannot be read."""
    with suppress(UnreadableImage):
        return _url(read_thumbnail(file, side))
    return ""


def heated(file: ImageFile, heat: Matrix) -> str:
    """The photograph in grey, orange where `heat` is 1 and blue where it is -1."""
    grey = read_thumbnail(file, LARGE).convert("L")
    smooth = np.asarray(Image.fromarray(heat).resize(grey.size, Image.Resampling.BICUBIC))[
        ..., None
    ]
    opacity = 0.75 * np.minimum(np.abs(smooth), 1) ** 1.5
    pale, colours = 50 + 0.7 * np.asarray(grey)[..., None], np.where(smooth > 0, FOR, AGAINST)
    return _url(Image.fromarray(np.uint8(pale + opacity * (colours - pale))))
