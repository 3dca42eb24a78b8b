import json

import numpy as np
import pytest
from PIL import Image

from fvpipe.methods.conse import Conse
from fvpipe.methods.directions import favouring
from fvpipe.methods.eszsl import Eszsl
from fvpipe.methods.late_fusion import LateFusion
from fvpipe.methods.prototypes import Prototypes

ATTRIBUTES = "class,left,high\nfox,1,1\nwolf,0,1\nseal,1,0\nmole,0,0\n"
CORNERS = {"fox": (0, 0), "wolf": (16, 0), "seal": (0, 16), "mole": (16, 16)}


def bright_corner(name, seed=0):
    noise = np.random.default_rng(seed).integers(60, size=(32, 32, 3), dtype=np.uint8)
    image = Image.fromarray(noise)
    image.paste(Image.new("RGB", (16, 16), "white"), CORNERS[name])
    return image


@pytest.mark.parametrize(
    "method",
    [Eszsl(), Conse(), Prototypes(), LateFusion(methods=(Eszsl(), Conse()), widths=(2, 3))],
    ids=lambda method: type(method).__name__,
)
def test_the_direction_is_the_slope_of_the_scores(method):
    rng, y = np.random.default_rng(0), np.arange(120) % 6
    X = np.float32(rng.normal(size=(6, 40))[y] + rng.normal(size=(120, 40)))
    method.fit(X, y, np.float32(rng.normal(size=(6, 5))))
    contrast, vector = np.float32([1, -1, 0, 0, 0, 0]), (X[0] + X[1]) / 2
    above, below = (method.decision_function(vector + s * np.eye(40)) for s in (0.01, -0.01))
    assert np.corrcoef((above - below) @ contrast, favouring(method, vector, contrast))[0, 1] > 0.97


@pytest.fixture
def why(cli, tmp_path):
    """The cases for fox, on a fox and on a wolf."""
    for name in CORNERS:
        (tmp_path / "photos" / name).mkdir(parents=True)
        bright_corner(name, 99).save(tmp_path / f"{name}.png")
        for seed in range(8):
            bright_corner(name, seed).save(tmp_path / "photos" / name / f"{seed}.png")
    (tmp_path / "attributes.csv").write_text(ATTRIBUTES)

    def ask(method, sheet, *options, fails=False):
        manifest, model = tmp_path / "set.toml", tmp_path / "model.h5"
        manifest.write_text('images = "photos"\n' + 'attributes = "attributes.csv"' * sheet)
        where = ("--dataset", manifest, "--work", tmp_path / "work", "--out", model)
        cli("train", *where, "--features", "pixels", "--protocol", "full", "--method", method)
        images = (tmp_path / "fox.png", tmp_path / "wolf.png")
        return cli("predict", model, *images, *options, fails=fails)

    return ask


@pytest.mark.parametrize(("method", "sheet"), [("eszsl", 1), ("prototypes", 1), ("ovr", 0)])
def test_why_speaks_for_a_fox_and_against_a_wolf(why, method, sheet):
    lines = why(method, sheet, "--why", "Fox", "--json").stdout.splitlines()
    fox, wolf = (json.loads(line)["why"] for line in lines)
    assert (fox["class"], fox["rank"], fox["against"]) == ("fox", 1, [])
    assert fox["margin"] > 0 > wolf["margin"]
    assert "are fox, such as fox/" in fox["for"][1]
    assert (wolf["rival"], wolf["for"]) == ("wolf", [])
    assert "are wolf, such as wolf/" in wolf["against"][2]
    assert wolf["against"][-1].endswith(": not left") == bool(sheet)


def test_why_is_printed_and_a_misspelt_class_is_refused(why):
    assert "\n  against fox: it ranks" in why("ovr", 0, "--why", "fox").stdout
    assert 'Did you mean "fox"?' in why("ovr", 0, "--why", "foxx", fails=True).stderr
