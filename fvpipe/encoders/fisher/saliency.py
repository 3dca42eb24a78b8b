"""Where a photograph's subject is, from the photograph alone.

A subject tends to be enclosed by edges, unlike the border, in focus and near the centre. These
cues give a first guess, which then spreads to everything of the same colour and sharpness.
"""

import cv2
import numpy as np

from fvpipe.arrays import Matrix, Picture, as_matrix
from fvpipe.encoders.fisher.grid import fit_area

PIXELS = 100_000  # the size at which sharpness is judged
SIDE = 48  # of the square map, whatever the image's shape
BORDER = SIDE // 10
PLACES = as_matrix(np.dstack(np.meshgrid(*[(np.arange(SIDE) + 0.5) / SIDE] * 2)))  # x and y
CENTRALITY = np.exp(-np.square(PLACES - 0.5).sum(axis=2) / (2 * 0.3**2))
# For each of lightness, a, b and sharpness, on 8-bit Lab's scale:
BIN_WIDTHS = np.array([16, 6, 6, 16], np.float32)
ALIKE_WITHIN = np.array([14, 5, 5, 14], np.float32)


def blurred(values: Matrix, deviation: float) -> Matrix:
    return cv2.GaussianBlur(values, (0, 0), deviation, borderType=cv2.BORDER_REFLECT)


def to_peak(values: Matrix) -> Matrix:
    """Scale to a maximum of 1. A cue that finds nothing favours no place."""
    return (values + 1e-6) / (values.max() + 1e-6)


def _enclosure(lab: Matrix) -> Matrix:
    """The barrier between each pixel and the border (Strand et al. 2013, their approximation)."""
    highest, lowest = lab.copy(), lab.copy()
    highest[1:-1, 1:-1], lowest[1:-1, 1:-1] = 255, 0
    neighbours = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    for _ in range(2 * SIDE // 3):
        highest = np.maximum(cv2.erode(highest, neighbours), lab)
        lowest = np.minimum(cv2.dilate(lowest, neighbours), lab)
    return to_peak((highest - lowest).sum(axis=2))


def _unlikeness_to_border(looks: Matrix) -> Matrix:
    """Mahalanobis distances to the four borders, but for the largest (Zhang et al. 2015)."""
    distances = []
    for strip in (looks[:BORDER], looks[-BORDER:], looks[:, :BORDER], looks[:, -BORDER:]):
        pixels = strip.reshape(-1, 4)
        whitening = np.linalg.cholesky(np.linalg.inv(np.cov(pixels.T) + 9 * np.eye(4)))
        whitened = (looks - pixels.mean(axis=0)) @ as_matrix(whitening)
        distances.append(to_peak(np.sqrt(np.vecdot(whitened, whitened))))
    return to_peak(np.sum(distances, axis=0) - np.max(distances, axis=0))


def _spread_to_likes(looks: Matrix, guess: Matrix) -> Matrix:
    """Weigh each pixel by the share of the pixels like it that `guess` gives to the subject."""
    pixels = looks.reshape(-1, 4)
    codes = (pixels // BIN_WIDTHS).astype(int) @ 64 ** np.arange(4)
    _, bins, counts = np.unique(codes, return_inverse=True, return_counts=True)
    means = as_matrix([np.bincount(bins, each) / counts for each in (pixels / ALIKE_WITHIN).T]).T
    halves = np.vecdot(means, means) / 2
    likeness = np.exp(np.maximum(means @ means.T - halves - halves[:, None], -30))
    for _ in range(2):
        subject, background = (
            likeness @ as_matrix(np.bincount(bins, votes.ravel()))
            for votes in (guess, (1 - guess) ** 2 * (1 - CENTRALITY))
        )
        share = (subject / (subject + background))[bins].reshape(SIDE, SIDE)
        guess = to_peak(blurred(share * np.sqrt(guess), 1))
    return guess


def saliency_map(image: Picture) -> Matrix:
    """(SIDE, SIDE), positive, and 1 where the subject most surely is."""
    image = fit_area(image, PIXELS, PIXELS)
    edges = np.abs(cv2.Laplacian(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.CV_32F))
    small, sharpness = (
        cv2.resize(each, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for each in (image, edges)
    )
    lab = as_matrix(cv2.cvtColor(small, cv2.COLOR_RGB2Lab))
    looks = np.dstack([lab, 25 * np.log(blurred(sharpness, 0.7) + 2)])
    distinct = _enclosure(lab) + _unlikeness_to_border(looks)
    guess = distinct * to_peak(np.sqrt(blurred(sharpness, 1.5))) * CENTRALITY
    return _spread_to_likes(looks, to_peak(blurred(guess, 1)))
