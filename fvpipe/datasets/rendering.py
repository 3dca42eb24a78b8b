"""Text as images, in the fonts that come with matplotlib and Pillow."""

import string
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from fvpipe.arrays import Matrix, Picture, as_matrix
from fvpipe.errors import MissingInput, listing

FONTS = (
    "DejaVuSans", "DejaVuSans-Bold", "DejaVuSans-BoldOblique", "DejaVuSansMono",
    "DejaVuSansMono-Bold", "DejaVuSerif", "DejaVuSerif-Bold", "STIXGeneral", "STIXGeneralBol",
    "STIXGeneralBolIta", "cmss10", "cmb10",
)  # fmt: skip
FONT_SIZE = 40
DIGIT_GLYPHS = """
.###. ..#.. .###. .###. ...#. ##### ..##. ##### .###. .###.
#...# .##.. #...# #...# ..##. #.... .#... ....# #...# #...#
#...# ..#.. ....# ....# .#.#. ####. #.... ...#. #...# #...#
#...# ..#.. ...#. ..##. #..#. ....# ####. ..#.. .###. .####
#...# ..#.. ..#.. ....# ##### ....# #...# .#... #...# ....#
#...# ..#.. .#... #...# ...#. #...# #...# .#... #...# ...#.
.###. .###. ##### .###. ...#. .###. .###. .#... .###. .##..
"""


@cache
def _font(name: str) -> ImageFont.FreeTypeFont:
    import matplotlib

    return ImageFont.truetype(Path(matplotlib.get_data_path(), f"fonts/ttf/{name}.ttf"), FONT_SIZE)


def _ink(text: str, font: str, stroke: int = 0) -> Image.Image:
    """White on black, cropped to the ink."""
    left, top, right, bottom = _font(font).getbbox(text, stroke_width=stroke)
    image = Image.new("L", (max(int(right - left), 1), max(int(bottom - top), 1)))
    ImageDraw.Draw(image).text((-left, -top), text, 255, _font(font), stroke_width=stroke)
    return image.crop(image.getbbox())


def _with_margins(image: Image.Image, left: int, top: int, right: int, bottom: int) -> Image.Image:
    return image.crop((-left, -top, image.width + right, image.height + bottom))


def render_name(text: str) -> list[Picture]:
    """Clean renderings in every font. A single character is centred in a square."""
    images = []
    for font in FONTS:
        ink = _ink(text, font)
        margin = max(ink.height - ink.width, 0) // 2
        images.append(np.asarray(_with_margins(ink, margin, 0, margin, 0).convert("RGB")))
    return images


def digit_glyphs(classes: Sequence[str]) -> Matrix:
    """(n_classes, 7, 5): 1 where there is ink."""
    if others := [name for name in classes if name not in tuple(string.digits)]:
        raise MissingInput(f"Only the digits have glyphs, not {listing(others, 3)}.")
    rows = [line.split() for line in DIGIT_GLYPHS.strip().splitlines()]
    return as_matrix([[[dot == "#" for dot in row[int(name)]] for row in rows] for name in classes])


def render_glyph(text: str) -> list[Picture]:
    """A digit's 7 x 5 bitmap, enlarged and centred in a square."""
    square = np.pad(digit_glyphs([text])[0], ((0, 0), (1, 1)))
    return [np.kron(square[..., None], np.full((8, 8, 3), 255)).astype(np.uint8)]


def photograph_word(word: str, rng: np.random.Generator) -> Picture:
    """A word as a street sign might show it: any case, font, tilt, contrast, blur and noise."""
    text = (word.upper(), word.upper(), word.capitalize(), word)[rng.integers(4)]
    ink = _ink(text, str(rng.choice(FONTS)), int(rng.random() < 0.3))
    tilt = rng.normal(0, 10 / (len(word) + 1))
    ink = ink.rotate(tilt, Image.Resampling.BILINEAR, expand=True)
    ink = _with_margins(ink, *rng.integers(1, 13, 4).tolist())
    coverage = np.asarray(ink.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 2)))) / 255
    if rng.random() < 0.5:
        coverage = 1 - coverage
    blotches = Image.fromarray(rng.normal(0, 12, (3, 8)).astype(np.float32)).resize(ink.size)
    grey = rng.uniform(20, 90) + rng.uniform(50, 150) * coverage + np.asarray(blotches)
    return np.clip(grey + rng.normal(0, rng.uniform(1, 5), grey.shape), 0, 255).astype(np.uint8)
