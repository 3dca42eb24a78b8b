import shutil
from pathlib import Path

import numpy as np
import pytest

from fvpipe import LabelEmbeddingClassifier, load_model
from fvpipe.arrays import as_matrix, unit_rows

CLASSES = ["ant", "bee", "cat", "dog", "eel", "fox"]


@pytest.fixture
def home(home):
    home.photographs("photos", CLASSES, 12)
    home.train()
    home.photographs("old", CLASSES, 5, seed=1)
    home.photographs("more", ["seal"], 3)
    home.photographs("new", ["seal"], 20, seed=1)
    return home


def test_three_examples_add_a_class_without_the_old_photographs(home, cli):
    shutil.rmtree("photos")
    shutil.rmtree("work")
    assert "75 photo" in cli("predict", "model.h5", "--examples", "more", "--save", "2.h5").stderr
    assert home.accuracy("new", model="2.h5") > 0.9 < home.accuracy("old", model="2.h5")
    assert home.predict("new", model="2.h5") == home.predict("new", "--examples", "more/seal")
    examples = load_model("2.h5").examples
    assert examples.file(74) == Path("more/seal/2.png").resolve() and examples.labels[74] == 6


def test_photographs_join_a_class_of_the_same_name_and_count_once(home):
    home.photographs("extra", ["ant"], 4, seed=2)
    Path("extra/ant").rename("extra/Ant")
    model = load_model("model.h5")
    before, once = model.predict_proba("old"), model.with_examples("extra")
    assert once.classes == model.classes and len(once.examples) == 76
    assert (model.predict_proba("old") == before).all()
    assert (once.predict_proba("old") != before).any()
    twice = once.with_examples("extra").with_examples("photos")
    assert (twice.predict_proba("old") == once.predict_proba("old")).all()


def test_a_damaged_example_stops_the_save_unless_skipped(home, cli):
    Path("more/seal/cut.png").write_bytes(b"\x89PNG")
    words = ("predict", "model.h5", "--examples", "more", "--save", "2.h5")
    assert "cut.png" in cli(*words, fails=True).stderr and not Path("2.h5").exists()
    assert "Added 3" in cli(*words, "--skip-unreadable").stderr


def test_what_a_model_cannot_take_is_refused_with_a_remedy(home, cli):
    def error(*options):
        return cli("predict", "model.h5", "new", *options, fails=True).stderr

    Path("new.csv").write_text("class,size\nseal,3\n")
    assert "--attributes" in error("--classes", "new.csv")
    assert "--examples" in error("--names", "seal")
    assert "which this run reads" in error("--examples", "more", "--save", "model.h5")
    home.train("--method", "ovr")
    assert "Only --method prototypes" in error("--examples", "more")


def test_a_new_class_may_bring_a_description_examples_or_both(home):
    rng = np.random.default_rng(0)
    rows = [",".join([name, *map(str, rng.integers(9, size=3))]) for name in [*CLASSES, "seal"]]
    Path("old.csv").write_text("\n".join(["class,a,b,c", *rows[:-1]]))
    Path("new.csv").write_text(f"class,a,b,c\n{rows[-1]}")
    home.train("--attributes", "old.csv")
    assert home.predict("new", "--classes", "new.csv", "--among", "unseen")[0]["classes"] == [
        "seal"
    ]
    assert home.accuracy("new", "--examples", "more") > 0.9
    assert home.accuracy("new", "--examples", "more", "--classes", "new.csv") > 0.9


def long_vectors(labels, seed):
    """Far more dimensions than images, as Fisher vectors have."""
    centres = np.random.default_rng(0).normal(size=(9, 3000))
    noise = np.random.default_rng(seed).normal(size=(len(labels), 3000))
    return unit_rows(as_matrix(centres[labels] + 7 * noise))


@pytest.mark.parametrize("count", [1, 3])
def test_a_class_added_to_long_vectors_does_not_swallow_the_old_ones(count):
    old, new = np.arange(96) % 8, np.full(60, 8)
    fitted = LabelEmbeddingClassifier(method="prototypes").fit(long_vectors(old, 1), old)
    method = fitted.model_.method.with_classes(np.zeros((1, 0), np.float32))
    method.method.partial_fit(long_vectors(new[:count], 2), new[:count])

    def accuracy(method, labels):
        return np.mean(method.decision_function(long_vectors(labels, 3)).argmax(axis=1) == labels)

    before = accuracy(fitted.model_.method, old)
    assert accuracy(method, old) > before - 0.1 and accuracy(method, new) > 0.3


def test_a_lopsided_folder_is_tested_as_its_model_will_score(home):
    for part, seed in (("train", 0), ("test", 1)):
        home.photographs(f"both/{part}", CLASSES, 20, noise=250, seed=seed)
        home.photographs(f"both/{part}", ["seal"], 20 if seed else 1, noise=250, seed=seed)
    shutil.rmtree("photos")
    Path("both").rename("photos")
    assert home.train()["accuracy"] == pytest.approx(100 * home.accuracy("photos/test"))


def test_a_class_that_came_without_attributes_is_never_explained_by_them(home, cli):
    rows = "".join(f"{name},{n},{n % 2},{n % 3}\n" for n, name in enumerate(CLASSES))
    Path("sheet.csv").write_text(f"class,big,striped,loud\n{rows}")
    home.train("--attributes", "sheet.csv")
    cli("predict", "model.h5", "--examples", "more", "--save", "2.h5")
    found = home.predict("new", "old", "--why", "seal", model="2.h5")
    assert {bool(p["attributes"]) for p in found if p["classes"][0] == "seal"} == {False}
    assert any(p["attributes"] for p in found)
    assert "compared with" not in str([p["why"] for p in found])


def test_one_file_as_an_example_is_refused_with_a_remedy(home, cli):
    words = ("predict", "model.h5", "new", "--examples", "more/seal/0.png")
    assert "a folder named after their class" in cli(*words, fails=True).stderr


def test_a_known_photograph_under_another_class_is_pointed_out(home, cli):
    home.copy("photos/ant/0.png", "moved/bee/0.png")
    home.copy("photos/ant/1.png", "moved/Ant/1.png")
    notices = cli("predict", "model.h5", "--examples", "moved", "--save", "2.h5").stderr
    assert "0.png as ant" in notices and "1.png as" not in notices
