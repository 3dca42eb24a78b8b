from dataclasses import replace

import cv2
import numpy as np
import pytest
from sklearn.datasets import load_sample_image

from fvpipe.encoders.fisher.descriptors import Patches, describe
from fvpipe.encoders.fisher.encoder import FisherEncoder
from fvpipe.encoders.fisher.patches import Layout
from fvpipe.encoders.fisher.saliency import saliency_map
from fvpipe.encoders.recipes import find_encoder
from fvpipe.errors import FvpipeError

FLOWER = cv2.resize(load_sample_image("flower.jpg")[120:330, 210:420], (60, 60))
LEAVES = load_sample_image("china.jpg")[300:420, 400:640]


def scene(left: int, top: int, background: np.ndarray = LEAVES) -> np.ndarray:
    """300 x 200, with a flower of 60 x 60."""
    picture = cv2.resize(background, (300, 200))
    picture[top : top + 60, left : left + 60] = FLOWER
    return picture


@pytest.fixture(scope="module")
def plus() -> FisherEncoder:
    recipe = replace(find_encoder("fv-plus").recipe, gaussians=8, sample=2000, iterations=3)
    return FisherEncoder(recipe).fit([scene(50, 90), LEAVES])


@pytest.mark.parametrize(("left", "top"), [(50, 100), (190, 30)])
def test_saliency_peaks_on_a_subject_off_the_centre(left, top):
    found = cv2.resize(saliency_map(scene(left, top)), (300, 200))
    inside = np.zeros(found.shape, bool)
    inside[top : top + 60, left : left + 60] = True
    assert inside.flat[found.argmax()]
    assert found[inside].mean() > 5 * found[~inside].mean()


def test_zoom_keeps_the_subject_and_drops_most_of_the_rest():
    first, last = Layout(scene(50, 100), Patches(zoom=3)).corners * (300, 200)
    assert (first <= (55, 105)).all() and (last >= (105, 155)).all()
    assert np.prod(last - first) < 300 * 200 / 2


def test_mirrored_patches_take_the_weight_of_the_place_they_show():
    found = describe(scene(50, 100), Patches(saliency=2, mirror=True, scales=1))
    heavy = found.centres[found.weights > 0.5, 0] * 300
    plain, mirrored = heavy[heavy < 150], heavy[heavy >= 150]
    assert plain.mean() == pytest.approx(80, abs=10)
    assert mirrored.mean() == pytest.approx(220, abs=10)


def test_fv_plus_follows_the_subject_across_places_and_backgrounds(plus):
    blind = replace(plus.recipe, patches=replace(plus.recipe.patches, zoom=0, saliency=0))
    pair = [scene(50, 100), scene(190, 30, load_sample_image("china.jpg")[:100, 340:])]
    focused, plain = (
        np.dot(*each.transform(pair))
        for each in (plus, FisherEncoder(blind).with_vocabularies(plus.vocabularies_))
    )
    assert focused > plain + 0.2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (3, 2), (1, 700), (5000, 2), (80, 90)])
@pytest.mark.parametrize("n_values", [1, 256])
def test_constant_tiny_and_sliver_images_give_steady_unit_vectors(plus, shape, n_values):
    image = np.random.default_rng(0).integers(n_values, size=(*shape, 3), dtype=np.uint8)
    first, again = plus.transform([image, image])
    assert np.linalg.norm(first) == pytest.approx(1, abs=1e-4)
    assert (first == again).all()


def test_chroma_scales_only_a_and_b():
    plain, scaled = (
        describe(FLOWER, Patches(colour="lab", chroma=c)).channels["colour"].reshape(-1, 3)
        for c in (1, 3)
    )
    np.testing.assert_allclose(scaled, plain * [1, 3, 3], rtol=1e-6)


@pytest.mark.parametrize("setting", [{"zoom": -1}, {"saliency": np.nan}, {"chroma": 2}])
def test_a_senseless_setting_is_refused_by_name(setting):
    with pytest.raises(FvpipeError, match=next(iter(setting))):
        Patches(**setting)
