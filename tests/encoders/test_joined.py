import numpy as np
import pytest

from fvpipe.encoders.joined import Joined
from fvpipe.encoders.pixels import Pixels
from fvpipe.encoders.recipes import encoder_from_table, encoder_to_table, find_encoder
from fvpipe.errors import FvpipeError


def test_a_joined_cosine_is_the_weighted_mean_of_its_parts(pictures):
    parts = (Pixels(2), Pixels(5))
    joined = Joined(parts, (3, 1)).fit(pictures).transform(pictures)
    coarse, fine = (part.transform(pictures) for part in parts)
    expected = 0.75 * coarse @ coarse.T + 0.25 * fine @ fine.T
    assert joined.dtype == np.float32
    np.testing.assert_allclose(joined @ joined.T, expected, atol=1e-6)


def test_a_plus_joins_features():
    joined = find_encoder("deep:lab/net+4k+mine", {"mine": {"kind": "pixels", "side": 3}})
    assert joined.parts[0].model.name == "lab/net"
    assert [part.size for part in joined.parts[1:]] == [4096, 9]
    assert encoder_from_table(encoder_to_table(joined), "") == joined


def test_a_plus_in_a_folders_name_joins_nothing(tmp_path):
    (tmp_path / "a+b").mkdir()
    assert find_encoder(f"deep:{tmp_path / 'a+b'}").model.name.endswith("a+b")


def test_each_part_needs_a_weight():
    with pytest.raises(FvpipeError, match="for each part"):
        Joined((Pixels(), Pixels()), (1.0,))
