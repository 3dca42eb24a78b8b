"""A method, an embedding and a layout are each added through one entry."""

from dataclasses import replace

import numpy as np

from fvpipe.datasets.folders import read_folders
from fvpipe.datasets.load import LAYOUTS
from fvpipe.settings import shipped
from fvpipe.stages.embed import Source, Variant
from fvpipe.stages.sources import SOURCES


def test_a_method(given, monkeypatch):
    monkeypatch.setitem(shipped("methods"), "mine", {"objective": "devise", "centre": True})
    expected = given.train("--objective", "devise", "--centre")
    assert given.train("--method", "mine") == expected | {"method": "mine"}


def test_an_embedding(given, monkeypatch):
    def squares(request):
        return {"": Variant(None, lambda: np.square(request.attributes.values))}

    monkeypatch.setitem(SOURCES, "squares", Source(squares, side_information=True))
    assert "squares: 25 classes x 8" in given.run("embed").stdout
    record = given.train("--embedding", "squares")
    assert record["chosen"].startswith("squares") and record["accuracy"] > record["chance"]


def test_a_layout(pets, monkeypatch):
    def every_other_image(*arguments):
        found = read_folders(*arguments)
        return replace(found, paths=found.paths[::2], labels=found.labels[::2])

    monkeypatch.setitem(LAYOUTS, "halved", every_other_image)
    pets.declare('layout = "halved"')
    assert pets.train()["n_train"] == 60
