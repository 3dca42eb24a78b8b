"""Zooming to a photograph's subject, and weighting patches by how surely they lie on it."""

import numpy as np

from fvpipe.arrays import Matrix, Picture, Vector
from fvpipe.encoders.fisher.saliency import PLACES, SIDE, blurred, to_peak

LEAST_REACH = 0.12  # of each side: a speck is not worth enlarging further


def zoom_to_subject(image: Picture, saliency: Matrix, zoom: float) -> tuple[Picture, Matrix]:
    """The part within `zoom` deviations of the subject's centre, and its corners from 0 to 1."""
    places, mass = PLACES.reshape(-1, 2), np.square(saliency.ravel(), dtype=float)
    centre = np.average(places, axis=0, weights=mass)
    deviations = np.sqrt(np.average(np.square(places - centre), axis=0, weights=mass))
    reach, size = np.maximum(zoom * deviations, LEAST_REACH), np.array(image.shape[1::-1])
    first = np.floor(np.maximum(centre - reach, 0) * size).astype(int)
    last = np.ceil(np.minimum(centre + reach, 1) * size).astype(int)
    return image[first[1] : last[1], first[0] : last[0]], np.array([first, last]) / size


def saliency_at(saliency: Matrix, places: Matrix) -> Vector:
    """Averaged over about a patch, so that the outline counts too. places: (n_patches, 2)."""
    column, row = (places * SIDE).astype(int).T
    return to_peak(blurred(saliency, 1.5))[row, column]
