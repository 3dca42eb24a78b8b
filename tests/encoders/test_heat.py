import numpy as np
import pytest
from PIL import Image

from fvpipe.encoders.heat import heat_map
from fvpipe.encoders.joined import Joined
from fvpipe.encoders.network import Network
from fvpipe.encoders.pixels import Pixels
from fvpipe.pretrained import Pretrained


def test_each_part_of_joined_features_draws_its_own_direction():
    small, large = np.zeros((2, 2), np.float32), np.zeros((4, 4), np.float32)
    small[0, 1], large[3, 0] = 1, -1
    white, encoder = Image.new("RGB", (40, 20), "white"), Joined((Pixels(2), Pixels(4)), (4, 1))
    heat = heat_map(encoder, white, np.append(small, large))
    assert (heat[0, -1], heat[-1, 0], heat[0, 0]) == pytest.approx((1, -0.25, 0))


@pytest.mark.parametrize("family", ["dinov2", "clip"])
def test_a_network_is_hot_where_the_direction_lies(tiny, family):
    encoder = Network(Pretrained(str(tiny(family))), precision="float32").pinned()
    scene = Image.new("RGB", (140, 70), "blue")
    scene.paste("red", (80, 0, 140, 30))
    plain = [Image.new("RGB", (9, 9), name) for name in ("red", "blue")]
    red, blue = encoder.transform(plain)
    if family == "dinov2":  # with random weights, its patch tokens are unlike its class token
        from fvpipe.encoders.tokens import patch_tokens

        red, blue = (patch_tokens(encoder.model, 0, each).mean(axis=(0, 1)) for each in plain)
    heat = heat_map(encoder, scene, red - blue)
    assert heat[:20, 44:].mean() > heat[40:].mean() + 0.3
