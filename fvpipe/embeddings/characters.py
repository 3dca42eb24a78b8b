"""Embeddings of written classes: glyphs of digits, and character histograms of words."""

import string
from collections.abc import Sequence

import numpy as np

from fvpipe.arrays import Matrix, as_matrix
from fvpipe.errors import MissingInput, listing

ALPHABET = string.ascii_lowercase + string.digits
LEVELS = (2, 3, 4, 5)
DIGIT_GLYPHS = """
.###. ..#.. .###. .###. ...#. ##### ..##. ##### .###. .###.
#...# .##.. #...# #...# ..##. #.... .#... ....# #...# #...#
#...# ..#.. ....# ....# .#.#. ####. #.... ...#. #...# #...#
#...# ..#.. ...#. ..##. #..#. ....# ####. ..#.. .###. .####
#...# ..#.. ..#.. ....# ##### ....# #...# .#... #...# ....#
#...# ..#.. .#... #...# ...#. #...# #...# .#... #...# ...#.
.###. .###. ##### .###. ...#. .###. .###. .#... .###. .##..
"""


def glyphs(classes: Sequence[str], blur: float = 0) -> Matrix:
    """Each digit's 7 x 5 bitmap (Larochelle et al. 2008), blurred by `blur` pixels."""
    from scipy.ndimage import gaussian_filter

    if others := [name for name in classes if name not in tuple(string.digits)]:
        raise MissingInput(f"Only the digits have glyphs, not {listing(others, 3)}.")
    rows = [line.split() for line in DIGIT_GLYPHS.strip().splitlines()]
    ink = as_matrix([[[dot == "#" for dot in row[int(name)]] for row in rows] for name in classes])
    return gaussian_filter(ink, (0, blur, blur), mode="constant").reshape(len(classes), -1)


def character_pyramid(words: Sequence[str]) -> Matrix:
    """PHOC (Almazan et al. 2014): which symbols lie at least half inside each region of a word."""
    regions = np.array([(region, level) for level in LEVELS for region in range(level)])
    region, level = regions.T
    codes = np.zeros((len(words), len(regions), len(ALPHABET)), np.float32)
    for row, word in enumerate(words):
        symbols = [ALPHABET.index(char) for char in word.lower() if char in ALPHABET]
        n = len(symbols)
        for position, symbol in enumerate(symbols):
            # In units of 1 / (n * level) of the word, so that ties are exact.
            end = np.minimum((position + 1) * level, (region + 1) * n)
            overlap = end - np.maximum(position * level, region * n)
            codes[row, 2 * overlap >= level, symbol] = 1
    return codes.reshape(len(words), -1)
