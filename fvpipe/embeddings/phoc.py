"""PHOC (Almazan et al. 2014): which symbols lie at least half inside each region of a name."""

import string

import numpy as np

from fvpipe.arrays import Matrix
from fvpipe.embeddings.base import Descriptions, Source

ALPHABET = string.ascii_lowercase + string.digits
LEVELS = (2, 3, 4, 5)


class CharacterPyramid(Source):
    extends = centred = True

    def embed(self, descriptions: Descriptions) -> Matrix:
        words = descriptions.names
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
