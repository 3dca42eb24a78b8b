import json
import os
import subprocess
import sys

import h5py
import numpy as np
import pytest

from fvpipe.errors import FvpipeError
from fvpipe.model.file import load_model

RIDGE = """
import numpy as np

class Mine:
    grid = {"alpha": [0.01, 1.0]}

    def __init__(self, alpha=1.0, kernel="linear", steps=1):
        self.alpha = alpha
        assert type(steps) is int and type(alpha) is float and kernel in ("linear", "rbf")

    def fit(self, X, y, class_embeddings):
        print("fitting")
        self.phi = class_embeddings - class_embeddings.mean(axis=0)
        self.W = X.T @ np.linalg.solve(X @ X.T + self.alpha * np.eye(len(X)), self.phi[y])

    def decision_function(self, X):
        return X @ self.W @ self.phi.T
"""
MINE = ("--method", "mine:Mine")


@pytest.fixture
def source(given, monkeypatch):
    monkeypatch.chdir(given.folder)
    (path := given.folder / "mine.py").write_text(RIDGE)
    return path


def test_its_grid_is_searched_and_set_reaches_its_constructor(given, source):
    found = given.train(*MINE)
    each = [given.train(*MINE, "--set", f"alpha={alpha}") for alpha in (0.01, 1)]
    assert found["class_accuracy"] > 1.5 * found["chance"]
    assert each[0]["validation"] != each[1]["validation"]
    assert found["chosen"] == max(each, key=lambda record: record["validation"])["chosen"]
    chosen = given.train(*MINE, "--set", "kernel=rbf", "--set", "steps=3")["chosen"]
    assert chosen.endswith("kernel rbf, steps 3")
    assert 'Did you mean "alpha"' in given.error("train", *MINE, "--set", "alfa=1")
    assert "takes numbers" in given.error("train", "--set", "rate=fast")


def test_it_is_keyed_by_its_source_and_by_the_local_modules_that_it_imports(given, source):
    (source.parent / "parts").mkdir()
    (source.parent / "parts" / "sign.py").write_text("from .value import SIGN")
    (value := source.parent / "parts" / "value.py").write_text("SIGN = +1")
    source.write_text(RIDGE.replace("return X", "from parts.sign import SIGN; return SIGN * X"))
    before = given.train(*MINE)
    (source.parent / "unrelated.py").write_text("x = 1")
    assert not given.stages_redone_by("train", *MINE)
    value.write_text("SIGN = -1")
    assert given.train(*MINE)["class_accuracy"] < before["class_accuracy"]
    source.write_text(RIDGE)
    assert given.train(*MINE)["class_accuracy"] == before["class_accuracy"]


def test_it_gets_no_test_image_in_fit_and_no_hint_of_a_test_label(given, source):
    source.write_text("""
import numpy as np
class Mine:
    def fit(self, X, y, class_embeddings):
        assert type(X) is np.ndarray and X.base is None and y.ndim == 1
        self.n = len(class_embeddings)
        np.savez(f"fit{len(X)}", X=X, y=y)
        X[:], y[:], class_embeddings[:] = 0, 0, 0
    def decision_function(self, X):
        np.save(f"scored{len(X)}", X)
        return np.random.rand(len(X), self.n)
""")
    record = given.train(*MINE)
    with h5py.File(next(given.folder.glob("*.h5"))) as file:
        vectors, labels = file["features"][:], file["labels"][:]
    tested = vectors[labels % 5 == 0]
    fits = [np.load(path) for path in given.folder.glob("fit*.npz")]
    assert len(fits) == 2  # validation, then all the seen classes
    for fit in fits:
        assert fit["X"].any() and (fit["y"] % 5).all()
        assert not np.isin(fit["X"][:, -1], tested[:, -1]).any()
    scored = np.load(f"scored{record['n_test']}.npy")
    assert sorted(scored[:, 0]) == sorted(tested[:, 0]) and (scored != tested).mean() > 0.8


@pytest.mark.parametrize(
    ("old", "new", "messages"),
    [
        ('print("fitting")', "1 / 0", ["in fit, with alpha=0.01", 'py", line 12', "ZeroDivision"]),
        ("self.phi.T", "self.phi[:3].T", ["shape (", "x 25 numbers"]),
        ("return X", "return np.nan * X", ["NaN or infinite"]),
        ("return X", "X", ["returned None"]),
        ("import numpy", "import nowhere", ["line 2", "No module named 'nowhere'"]),
        ("class Mine:", "class Mine", ["line 4", "SyntaxError"]),
        ("class Mine:", "raise SystemExit(0)\nclass Mine:", ["SystemExit"]),
        ("class Mine", "class Mines", ['Did you mean "Mines"']),
        ("def decision_", "def de_", ["needs a method decision_function(X)"]),
        ("0.01, 1.0", "object()", ["a grid holds numbers"]),
        ("grid =", "zero_shot = False; grid =", ["class without images"]),
    ],
)
def test_its_mistakes_are_explained(given, source, old, new, messages):
    source.write_text(RIDGE.replace(old, new))
    error = given.error("train", *MINE)
    assert all(message in error for message in ["mine:Mine", *messages]), error
    assert "outside.py" not in error


def test_a_name_that_cannot_work_is_explained(given, source):
    (source.parent / "json.py").write_text(RIDGE)
    assert "Rename json.py" in given.error("train", "--method", "json:Mine")
    assert "as module:Class" in given.error("train", "--method", "mine.py:Mine")
    assert 'Did you mean "mine"' in given.error("train", "--method", "mien:Mine")


def test_only_the_command_line_can_name_it(pets, monkeypatch):
    monkeypatch.chdir(pets.folder)
    (pets.folder / "mine.py").write_text("open('ran', 'w')" + RIDGE)
    pets.run("train", "--out", "m.h5")
    original = pets.manifest.read_text()
    for line in ('default_method = "mine:Mine"', 'grids."mine:Mine".alpha = [1]'):
        pets.manifest.write_text(f"{line}\n{original}")
        assert "Unknown method" in pets.error("train")
    from fvpipe.files.records import read_record, write_record

    record = read_record(path := pets.folder / "m.h5", "model")
    record.facts["model"]["fields"]["method"] = {
        "kind": "Outside", "fields": {"user_code": "mine:Mine"}
    }  # fmt: skip
    write_record(path, "model", record)
    with pytest.raises(FvpipeError):
        load_model(path)
    assert not (pets.folder / "ran").exists()


def test_no_output_holds_it_or_replaces_it(given, source):
    assert "never holds or names code" in given.error("train", *MINE, "--out", "m.h5")
    assert "this run reads" in given.error("train", *MINE, "--confusion", source, "--force")
    assert source.read_text() == RIDGE


def test_workers_import_it_from_the_current_folder(given, source):
    words = ["train", *given.where, *MINE, "--embedding", "attributes+hierarchy", "--fusion=late"]
    ended = subprocess.run(
        [sys.executable, "-P", "-m", "fvpipe", *map(str, words), "--json"],
        capture_output=True, text=True, env=os.environ | {"FVPIPE_JOBS": "2"}, check=True,
    )  # fmt: skip
    assert json.loads(ended.stdout)["class_accuracy"] > 30 and "fitting" in ended.stderr
