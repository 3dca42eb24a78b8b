import numpy as np
import pytest
from scipy.ndimage import convolve1d
from sklearn.datasets import load_sample_image

from bench import vlfeat
from bench.peers import our_sift
from bench.timing import cosines
from fvpipe.encoders.fisher import grid
from fvpipe.encoders.fisher.descriptors import Descriptors, Patches, describe
from fvpipe.encoders.fisher.sift import to_grey

PHOTO = np.ascontiguousarray(load_sample_image("china.jpg")[120:181, 150:226])


def test_sift_equals_the_direct_formula():
    grey = to_grey(PHOTO).astype(float)
    down, across = np.gradient(grey)
    position = np.arctan2(down, across)[..., None] * 4 / np.pi
    away = np.abs((position - np.arange(8) + 4) % 8 - 4)
    planes = np.hypot(down, across)[..., None] * np.maximum(1 - away, 0)
    for axis in (0, 1):
        planes = convolve1d(planes, 6.0 - np.abs(np.arange(-5, 6)), axis, mode="nearest")
    weights = [np.exp(-(((np.arange(-5, 6) - c) / 12) ** 2) / 2).mean() for c in (-9, -3, 3, 9)]
    expected = []
    for y in range(0, 61 - 18, 4):
        for x in range(0, 76 - 18, 4):
            cells = planes[y : y + 19 : 6, x : x + 19 : 6] * np.outer(weights, weights)[..., None]
            clipped = np.minimum(cells.ravel() / np.linalg.norm(cells), 0.2)
            expected.append(clipped / np.linalg.norm(clipped))
    np.testing.assert_allclose(our_sift(to_grey(PHOTO)), expected, atol=1e-3)


@pytest.mark.skipif(not vlfeat.available(), reason="needs libvlfeat-dev")
def test_sift_agrees_with_vlfeat():
    grey = to_grey(PHOTO)
    assert cosines(our_sift(grey), vlfeat.dense_sift(grey)).min() > 0.999


def test_colour_is_the_mean_and_deviation_of_each_cell():
    found = describe(PHOTO, Patches(scales=1)).channels["colour"].reshape(11, 15, 4, 4, 6)
    for row, column in [(1, 2), (9, 5)]:
        y, x = 4 * row - 2, 4 * column - 2
        cells = PHOTO[y : y + 24, x : x + 24].reshape(4, 6, 4, 6, 3) / 255
        expected = np.concatenate([cells.mean(axis=(1, 3)), cells.std(axis=(1, 3))], axis=2)
        np.testing.assert_allclose(found[row, column], expected, atol=1e-4)


def test_each_scale_is_described_as_if_it_were_alone():
    alone = [describe(level, Patches(scales=1)) for level in grid.pyramid(PHOTO, 3)]
    expected, found = Descriptors.join(alone), describe(PHOTO, Patches(scales=3))
    assert len(alone) == 3
    np.testing.assert_array_equal(found.centres, expected.centres)
    np.testing.assert_equal(found.channels, expected.channels)


def test_a_flat_image_has_no_deviation_and_no_nan():
    channels = describe(np.full((40, 50, 3), 254, np.uint8), Patches(root_sift=True)).channels
    assert not channels["colour"].reshape(-1, 6)[:, 3:].any()
    assert not channels["sift"].any()


@pytest.mark.parametrize("shape", [(1, 1), (10, 10), (8, 500), (3, 90_000)])
def test_tiny_images_and_slivers_hold_a_patch_within_the_pixel_limit(shape):
    image = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    assert grid.fit_area(image, 0, 100_000)[..., 0].size <= 100_000
    assert len(describe(image, Patches()).centres) >= 1


def test_flat_patches_are_dropped_and_mirroring_adds_the_mirror_images():
    half_flat = np.hstack([PHOTO, np.zeros_like(PHOTO)])
    assert 0.5 < describe(half_flat, Patches(scales=1, flat=0.01)).centres[:, 0].max() < 0.6
    both = describe(PHOTO, Patches(scales=1, mirror=True)).channels["sift"]
    assert (both[len(both) // 2 :] == our_sift(to_grey(PHOTO[:, ::-1]))).all()


def test_root_sift_is_the_root_of_l1_normalised_sift():
    plain, root = (describe(PHOTO, Patches(root_sift=r)).channels["sift"] for r in (False, True))
    np.testing.assert_allclose(root**2, plain / plain.sum(axis=1, keepdims=True), atol=1e-6)


def test_a_sample_is_a_seeded_subset_of_all_descriptors():
    whole = {row.tobytes() for row in describe(PHOTO, Patches()).channels["colour"]}
    first, again, other = (describe(PHOTO, Patches(), 20, s).channels["colour"] for s in (1, 1, 2))
    assert len(first) == 20 and {row.tobytes() for row in first} <= whole
    assert (first == again).all() and (first != other).any()
