import json
import logging
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest

from fvpipe import LabelEmbeddingClassifier, load_model
from fvpipe.datasets.dataset import Labelling
from fvpipe.embeddings.catalogue import SOURCES
from fvpipe.evaluation.metrics import class_accuracy_interval
from fvpipe.evaluation.protocols.cross_validated import CrossValidated

CLASSES = ["ant", "bee", "cat", "dog", "eel", "fox"]


def test_the_estimate_foretells_new_photographs_and_the_model_learns_from_all(home):
    home.photographs("photos", CLASSES, 20, noise=400)
    home.photographs("new", CLASSES, 50, noise=400, seed=1)
    record = home.train()
    low, high = record["interval"]
    assert low < 100 * home.accuracy("new") < high < 99
    assert record["chance"] == pytest.approx(100 / 6) and record["n_test"] == 120
    assert "fitted on 120 images" in repr(load_model("model.h5"))
    assert not Path("work/datasets.json").exists()


@pytest.mark.parametrize("options", ["", "--set shrinkage=0.01,0.1,1,10", "--method ovr"])
def test_classes_that_look_alike_are_estimated_at_chance_whatever_is_tuned(home, options):
    home.photographs("photos", CLASSES, 12, noise=1e5)
    record = home.train(*options.split())
    assert record["interval"][0] < record["chance"] and record["validation"] is None


def test_the_summary_names_the_weakest_class_first(home, cli):
    home.photographs("photos", CLASSES, 10)
    home.photographs("photos", ["eel"], 10, noise=1e5)
    result = cli("train", "photos", "--features", "pixels", "--out", "model.h5")
    assert "weakest: eel (" in result.stdout and "(chance 16.7%)" in result.stdout
    assert "fitted on 60 photographs" in result.stderr and "tie" not in result.stderr


def test_the_interval_is_wilsons_and_a_small_class_widens_it():
    credit = (np.arange(100) % 5 > 0).astype(float)
    expected = binomtest(80, 100).proportion_ci(method="wilson")
    even = class_accuracy_interval(credit, np.arange(100) // 50)
    assert even == pytest.approx([100 * expected.low, 100 * expected.high], abs=0.01)
    assert class_accuracy_interval(credit, np.arange(100) // 95)[0] < even[0] - 5


def test_no_image_that_a_vocabulary_saw_is_tested():
    labelling = Labelling(np.arange(40) % 4, np.zeros(4, bool), np.arange(40) >= 20)
    folds = CrossValidated(has_vocabulary=True).splits(labelling)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(20, 40))
    assert not any(np.isin(fold.test, fold.train).any() for fold in folds)


def test_a_class_of_one_photograph_is_learned_but_not_tested(home):
    home.photographs("photos", ["ant"], 12)
    home.photographs("photos", ["bee"], 1)
    home.photographs("new", ["ant", "bee"], 10, seed=1)
    assert home.train()["untested"] == ["bee"]
    assert home.accuracy("new") > 0.8


def test_two_photographs_make_a_model_that_claims_nothing(home):
    home.photographs("photos", ["ant", "bee"], 1)
    assert home.train()["accuracy"] is None
    (found,) = home.predict("photos/bee")
    assert found["answer"] == "bee" and found["probabilities"] is None


def test_a_test_folder_gives_the_figure_and_is_never_learned_from(home):
    home.photographs("photos/train", CLASSES, 8, noise=350)
    home.photographs("photos/test", CLASSES, 5, noise=350, seed=1)
    record = home.train()
    assert record["accuracy"] == pytest.approx(100 * home.accuracy("photos/test"))
    assert all("train" in path for path in load_model("model.h5").examples.paths)


def test_copies_count_once_and_a_damaged_file_is_named(home, cli):
    home.photographs("photos", CLASSES, 4)
    home.copy("photos/ant/0.png", "photos/ant/copy.png")
    Path("photos/bee/cut.png").write_bytes(b"\x89PNG")
    assert "cut.png" in cli("train", "photos", "--features", "pixels", fails=True).stderr
    record = home.train("--skip-unreadable")
    assert (record["n_train"], record["n_test"], record["skipped"]) == (24, 24, ["bee/cut.png"])


def test_without_the_deep_extra_it_takes_fv_plus_and_says_what_is_missed(home, cli, monkeypatch):
    home.photographs("photos", ["ant", "bee"], 2)
    monkeypatch.setitem(sys.modules, "transformers", None)
    result = cli("status", "train", "photos")
    assert "fv-plus" in result.stdout and 'pip install ".[deep]"' in result.stderr


def test_inits_blank_sheet_gives_the_folders_own_model(home, cli):
    home.photographs("photos", CLASSES, 6, noise=350)
    expected = home.train()
    cli("init", "photos", "--out", ".")
    words = ("--dataset", "photos.toml", "--features", "pixels", "--out", "other.h5", "--json")
    assert json.loads(cli("train", *words).stdout)["interval"] == expected["interval"]
    assert home.predict("photos/ant", model="other.h5") == home.predict("photos/ant")


def test_a_run_never_prints_the_score_that_won_its_search(pets):
    record, printed = pets.train(), pets.run("train").stdout
    assert "% mean per class" in printed and f"{record['validation']:.1f}% on" not in printed


def test_a_model_of_the_full_protocol_says_that_it_used_half(pets):
    words = ("--protocol", "full", "--method", "ridge", "--out", pets.folder / "m.h5")
    assert "on 75 photographs. The other 75 were" in pets.run("train", *words).stderr


def test_what_a_folder_lacks_is_asked_for_in_its_own_terms(home, cli):
    home.photographs("photos", ["ant", "bee"], 2)
    error = cli("train", "photos", "--features", "pixels", "--method", "hle", fails=True).stderr
    assert "fvpipe init" in error and "fvpipe embed" not in error


@pytest.fixture
def described(home):
    home.photographs("photos", CLASSES, 6)
    rows = "".join(f"{name},{n},{n % 2},{n % 3}\n" for n, name in enumerate(CLASSES))
    Path("sheet.csv").write_text(f"class,big,striped,loud\n{rows}")
    texts = "".join(f"{name},size{n // 2} kind{n % 2} animal\n" for n, name in enumerate(CLASSES))
    Path("texts.csv").write_text(f"class,description\n{texts}")
    Path("more.csv").write_text(f"class,description\n{texts}gnu,size9 animal\n")
    return home


@pytest.mark.parametrize("options", ["--method ale", "--protocol full", "--protocol generalized"])
def test_every_description_that_is_given_is_used(described, monkeypatch, options):
    monkeypatch.setitem(SOURCES, "text", SOURCES["lsa"])  # which needs no network
    record = described.train(
        "--attributes", "sheet.csv", "--descriptions", "texts.csv", *options.split()
    )
    assert "attributes (" in record["chosen"] and "+ text (" in record["chosen"]


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("train photos --attributes sheet.csv --embedding none", "not use --attributes"),
        ("train photos --attributes sheet.csv --method ovr", "not use --attributes"),
        ("train photos --descriptions texts.csv --method gle", "not use --descriptions"),
        ("train photos --pretrained photos", "--encoder"),
        ("train photos --protocol few-shot", "`unseen`"),
        ("train photos --set shrinkage=None", "takes numbers"),
        ("train photos --attributes sheet.csv --descriptions more.csv", 'no row for "gnu"'),
        ("review photos --split proposed", "--split"),
        ("status train --names ant,bee --out model.h5", "nothing to plan"),
    ],
)
def test_an_option_that_cannot_be_obeyed_is_refused(described, cli, words, named):
    assert named in cli(*words.split(), "--features", "pixels", fails=True).stderr


@pytest.mark.parametrize("method", ["auto", "ale"])
def test_any_method_runs_on_photographs_alone_and_on_inits_blank_sheet(home, cli, method):
    home.photographs("photos", CLASSES, 5)
    expected = home.train("--method", method)
    cli("init", "photos", "--out", ".")
    words = ("--dataset", "photos.toml", "--features", "pixels", "--method", method, "--json")
    result = cli("train", *words)
    assert json.loads(result.stdout)["accuracy"] == expected["accuracy"] > 80
    assert "Give each class" not in result.stderr


def test_the_estimator_gives_a_folders_scores_and_probabilities(home):
    home.photographs("photos", CLASSES, 8, noise=350)
    home.train()
    model, paths = load_model("model.h5"), sorted(Path("photos").glob("*/*"))
    X, y = model.encoder.transform(paths), [path.parent.name for path in paths]
    fitted = LabelEmbeddingClassifier(method="prototypes", shrinkage=0.3, gamma=0.3).fit(X, y)
    assert fitted.decision_function(X) == pytest.approx(model.decision_function(X), abs=1e-4)
    assert fitted.predict_proba(X) == pytest.approx(model.probabilities(X), abs=1e-3)


def test_copies_under_two_labels_are_pointed_out(home, cli):
    home.photographs("photos", ["ant", "bee"], 3)
    home.copy("photos/ant/0.png", "photos/bee/copy.png")
    assert "labelled otherwise" in cli("train", "photos", "--features", "pixels").stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_init_takes_names_that_are_not_utf_8_unless_the_manifest_must_hold_one(home, cli, request):
    logging.disable()  # pytest-xdist cannot send a captured log that holds such a name
    request.addfinalizer(lambda: logging.disable(logging.NOTSET))
    home.photographs("caf\udce9", ["ant", "bee"], 2)
    Path("caf\udce9/ant").rename("caf\udce9/\udce9")
    assert "UTF-8" in cli("init", "caf\udce9", "--out", "out", fails=True).stderr
    cli("init", "caf\udce9")
    words = ("--dataset", "caf\udce9/caf\udce9.toml", "--features", "pixels")
    assert "2 classes" in cli("train", *words).stdout


def test_too_few_classes_to_weigh_a_described_one_promise_no_rate_of_declining(described, cli):
    for name in CLASSES[3:]:
        shutil.rmtree(f"photos/{name}")
    record = described.train("--attributes", "sheet.csv")
    assert record["declines"] is None and "far more than its rate" in record["notices"][-1]
    Path("new.csv").write_text("class,big,striped,loud\ngnu,9,0,1\n")
    result = cli("predict", "model.h5", "photos/ant", "--classes", "new.csv")
    assert "far more than its rate" in result.stderr


def test_the_estimate_foretells_what_described_classes_take_from_the_others(home):
    home.photographs("photos", CLASSES, 20, noise=300)
    home.photographs("new", CLASSES, 40, noise=300, seed=1)
    names = [*CLASSES, *(f"like {name}" for name in CLASSES)]
    values = np.vstack([np.eye(6), np.eye(6) + 0.05 * np.roll(np.eye(6), 1, axis=1)])
    rows = "".join(f"{n},{','.join(map(str, v))}\n" for n, v in zip(names, values, strict=True))
    Path("sheet.csv").write_text(f"class,a,b,c,d,e,f\n{rows}")
    record = home.train("--attributes", "sheet.csv")
    among_all, found = record["class_accuracy_among_all"], 100 * home.accuracy("new")
    assert among_all == pytest.approx(found, abs=10) and among_all < record["class_accuracy"] - 15
