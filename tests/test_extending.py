"""A method, an embedding and a layout are each added through one entry."""

from dataclasses import replace

import numpy as np

from fvpipe.datasets.folders import read_folders
from fvpipe.datasets.load import LAYOUTS
from fvpipe.embeddings.attributes import Attributes
from fvpipe.embeddings.catalogue import SOURCES
from fvpipe.settings import shipped


def test_a_method(given, monkeypatch):
    monkeypatch.setitem(shipped("methods"), "mine", {"objective": "devise", "centre": True})
    expected = given.train("--objective", "devise", "--centre")
    assert given.train("--method", "mine") == expected | {"method": "mine"}


class Squares(Attributes):
    extends = False

    def embed(self, descriptions):
        return np.square(descriptions.attributes)


def test_an_embedding_whose_cache_follows_what_it_reads(given, monkeypatch):
    def first_row():
        given.run("embed", "--embedding", "squares", "--no-l2", "--out", given.folder / "e.csv")
        return np.array((given.folder / "e.csv").read_text().splitlines()[1].split(",")[1:], float)

    monkeypatch.setitem(SOURCES, "squares", Squares)
    assert "squares: 25 classes x 8" in given.run("embed").stdout
    assert given.train("--embedding", "squares")["chosen"].startswith("squares")
    lines = (sheet := given.folder / "attributes.csv").read_text().splitlines()
    assert first_row().max() < 1
    sheet.write_text("\n".join([lines[0], "c00000" + ",3" * 8, *lines[2:]]))
    assert (first_row() == 9).all()


def test_a_layout(pets, monkeypatch):
    def every_other_image(*arguments):
        found = read_folders(*arguments)
        return replace(found, paths=found.paths[::2], labels=found.labels[::2])

    monkeypatch.setitem(LAYOUTS, "halved", every_other_image)
    pets.declare('layout = "halved"')
    assert pets.train()["n_train"] == 60
