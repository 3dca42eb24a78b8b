import cv2
import numpy as np
import pytest
from sklearn.datasets import load_sample_image

from fvpipe.encoders.fisher.descriptors import Patches
from fvpipe.encoders.fisher.encoder import FisherEncoder, FisherRecipe

BACKGROUND = cv2.resize(load_sample_image("china.jpg")[300:420, 400:640], (256, 160))
FLOWER = cv2.resize(load_sample_image("flower.jpg")[120:330, 210:420], (48, 48))
SMALL = {"gaussians": 16, "dims": 16, "sample": 4000, "iterations": 3}
ON_SUBJECT = Patches(colour="lab", mirror=True, flat=0.01, zoom=3, saliency=1.5, min_pixels=20_000)
RECIPES = {
    "plain": FisherRecipe(**SMALL),
    "grid": FisherRecipe(Patches(colour="none", width=192, height=160), rows=2, columns=3, **SMALL),
    "subject": FisherRecipe(ON_SUBJECT, per_gaussian=True, coordinates=True, **SMALL),
}


def planted(left: int, top: int) -> np.ndarray:
    picture = BACKGROUND.copy()
    picture[top : top + 48, left : left + 48] = FLOWER
    return picture


@pytest.fixture(scope="module", params=RECIPES)
def encoder(request) -> FisherEncoder:
    return FisherEncoder(RECIPES[request.param]).fit([planted(100, 50), BACKGROUND])


@pytest.mark.parametrize(
    "image",
    [planted(40, 80), np.zeros((1, 1, 3), np.uint8), BACKGROUND[:1]],
    ids=["scene", "dot", "sliver"],
)
def test_the_map_sums_to_the_score(encoder, image):
    direction = np.random.default_rng(0).normal(size=encoder.size)
    score = encoder.transform([image])[0] @ direction
    assert encoder.support(image, direction).sum() == pytest.approx(score, abs=1e-4)


@pytest.mark.parametrize(("left", "top", "sign"), [(30, 90, 1), (180, 24, -1)])
def test_the_map_finds_a_planted_object_for_or_against(encoder, left, top, sign):
    with_it, without = encoder.transform([planted(left + 6, top - 6), BACKGROUND])
    heat = encoder.support(planted(left, top), sign * (with_it - without))
    assert heat.shape == (40, 64)
    hottest = np.argwhere(sign * heat > (sign * heat).max() / 2) * 4
    np.testing.assert_allclose(hottest.mean(axis=0), (top + 24, left + 24), atol=16)
    assert len(hottest) < heat.size / 5
