import csv
import json

import numpy as np
import pytest
from PIL import Image

from fvpipe import load_model
from fvpipe.selection import capacity
from fvpipe.settings import shipped

ZERO_SHOT = "ale ridge ssvm dap eszsl sje low-rank reverse-ridge cca rbf devise sum-hinge query distance-margin ahle-early ahle-late cca-fusion auto"  # noqa: E501
WITH_IMAGES = "ale ale-phi ale-w-phi gle hadamard wsabie ovr"


@pytest.mark.parametrize("method", ZERO_SHOT.split())
def test_each_zero_shot_method_beats_chance(given, method):
    record = given.train("--method", method)
    assert record["chance"] == 20 and record["class_accuracy"] > 27


@pytest.mark.parametrize("method", WITH_IMAGES.split())
@pytest.mark.parametrize("protocol", ["few-shot", "full"])
def test_each_method_learns_from_images(pets, method, protocol):
    record = pets.train("--method", method, "--protocol", protocol)
    assert record["class_accuracy"] > 1.5 * record["chance"]


@pytest.mark.parametrize(
    "method", ["ale", "ridge", "ssvm", "dap", "ovr", "gle", "wsabie", "ahle-late"]
)
def test_both_stores_give_the_same_result(given, method, monkeypatch, cli):
    options = ("--method", method, "--protocol", "full", "--details")
    by_gram = given.train(*options)
    cli("clean", "--work", given.work)
    monkeypatch.setattr(capacity, "GRAM_STEP", 10**9)
    by_weights = given.train(*options)
    assert not list(given.work.glob("cache/gram/*")) and by_gram.get("store", "gram") == "gram"
    assert by_weights["class_accuracy"] == pytest.approx(by_gram["class_accuracy"], abs=1.6)


def test_json_has_the_contracts_keys(pets):
    record = pets.train()
    expected = {
        "dataset": "pets",
        "method": "ale",
        "protocol": "zero-shot",
        "features": "64k",
        "seed": 0,
    }
    assert expected.items() <= record.items()
    assert record["accuracy"] == pytest.approx(record["class_accuracy"]) and record["accuracy"] > 50


@pytest.mark.parametrize("protocol", ["zero-shot", "generalized"])
def test_unseen_images_do_not_change_the_model(pets, protocol):
    def model():
        record = pets.train("--protocol", protocol, "--out", pets.folder / "m.h5")
        return record, load_model(pets.folder / "m.h5")

    record, before = model()
    rng = np.random.default_rng(0)
    for path in pets.images:
        if int(path.parent.name[1:]) % 5 == 0:
            Image.fromarray(rng.integers(256, size=(48, 48, 3), dtype=np.uint8)).save(path)
    noisy, after = model()
    assert noisy["fingerprint"] != record["fingerprint"] and noisy["accuracy"] != record["accuracy"]
    assert (noisy["chosen"], noisy.get("seen_offset")) == (
        record["chosen"],
        record.get("seen_offset"),
    )
    learned = [each.to_record().arrays for each in (before, after)]
    assert any("mixture" in name for name in learned[0]) and any(
        "weights_" in name for name in learned[0]
    )
    np.testing.assert_equal(*learned)


def test_generalized_reports_both_sides_and_their_harmonic_mean(given):
    record = given.train("--protocol", "generalized")
    seen, unseen = record["seen"], record["unseen"]
    assert min(seen, unseen) > record["chance"]
    assert record["harmonic"] == pytest.approx(2 * seen * unseen / (seen + unseen))


def test_details_and_the_confusion_matrix_agree_with_the_accuracy(given):
    record = given.train("--details", "--confusion", given.folder / "confusion.csv")
    assert np.mean(list(record["per_class"].values())) == pytest.approx(record["class_accuracy"])
    _, *rows = csv.reader((given.folder / "confusion.csv").read_text().splitlines())
    counts = np.array([row[1:] for row in rows], int)
    assert 100 * counts.trace() / counts.sum() == pytest.approx(record["accuracy"])
    assert record["hierarchical_loss"] == pytest.approx(
        record["error_distance"] * (1 - record["accuracy"] / 100)
    )


def test_a_diverging_step_size_loses_and_is_never_stored(given):
    options = ("--method", "wsabie", "--protocol", "full", "--dims", 16)
    assert "rate 1e+25" not in given.train(*options, "--set", "rate=0.01,1e25")["chosen"]
    before = given.stored()
    assert "diverged" in given.error("train", *options, "--set", "rate=1e25")
    assert given.stored() == before


def test_twin_classes_get_a_notice(given):
    lines = (given.folder / "attributes.csv").read_text().splitlines()
    lines[6] = "c00005" + lines[1][6:]
    (given.folder / "attributes.csv").write_text("\n".join(lines))
    assert "another's embedding" in given.run("train").stderr


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--method ovr", "say nothing about a class without images"),
        ("--method ale-phi", "cannot be learned"),
        ("--compatibility hidden --objective query", "not linear"),
        ("--method ridge --margin distance", "no margin"),
        ("--fusion late", "two embeddings"),
        ("--shots 3", "few-shot"),
        ("--method alee", 'Did you mean "ale"'),
        ("--set rat=1", 'Did you mean "rate"'),
        ("--set rate=-1", "rate cannot be"),
        ("--svd 500", "at most 8 dimensions"),
        ("--protocol few-shot --shots 50", "at most 8 shots"),
        ("--method wle", "fvpipe embed --dataset given --word-vectors"),
    ],
)
def test_what_makes_no_sense_is_refused_with_the_reason(given, options, reason):
    assert reason in given.error("train", *options.split())


def test_the_manifest_sets_grids(given):
    given.manifest.write_text(
        given.manifest.read_text() + "[grids.ale]\nrate = 0.07\nepochs = [4]\n"
    )
    assert given.train()["chosen"].endswith("rate 0.07, epochs 4")


def test_a_corpus_trains_word_vectors_and_validation_picks_their_size(given):
    pytest.importorskip("gensim")
    corpus = given.folder / "corpus.txt"
    corpus.write_text("".join(f"The C{n:05} is of kind{n % 6}.\n" for n in range(25)) * 5)
    given.run("embed", "--corpus", corpus, "--embedding", "words", "--dims", 4, "--dims", 8)
    assert " dims, " in given.train("--method", "wle", "--dims", 4, "--dims", 8)["chosen"]
    corpus.write_text("nothing on c00001")
    assert "never mentions" in given.error("train", "--method", "wle", "--dims", 4)


def test_synthesis_embeds_a_class_as_its_rendered_name(tmp_path, cli):
    record = json.loads(
        cli(
            "train", "--dataset", "digits", "--work", tmp_path, "--method", "synthesis", "--json"
        ).stdout
    )
    assert record["chance"] == 50 and record["class_accuracy"] > 75


def test_scene_text_reads_words_that_training_never_saw(tmp_path, cli):
    from fvpipe.datasets.rendering import photograph_word

    rng = np.random.default_rng(1)
    for part, count in (("train", 25), ("test", 8)):
        words = ["".join(rng.choice(list("aeiostn"), 4)) for _ in range(count)]
        (folder := tmp_path / "words" / f"street_{part}").mkdir(parents=True)
        for number, word in enumerate(words):
            Image.fromarray(photograph_word(word, rng)).save(folder / f"{number}.png")
        (folder / "labels.tsv").write_text(
            "".join(f"{n}.png\t{w.upper()}\n" for n, w in enumerate(words))
        )
    where = ("--dataset", "svt", "--root", tmp_path / "words", "--work", tmp_path / "work")
    record = json.loads(cli("train", *where, "--json").stdout)
    assert record["protocol"] == "lexicon" and record["accuracy"] >= 50


def test_several_labels_per_image_come_from_a_table(pets):
    rows = [f"{p.parent.name}/{p.name},{p.parent.name}" for p in pets.images]
    rows += [f"{row.split(',')[0]},c00005" for row in rows if row.startswith(("c00000", "c00001"))]
    (pets.folder / "labels.csv").write_text("\n".join(["path,label", *rows]))
    pets.declare('labels = "labels.csv"')
    record = pets.train()
    assert (record["n_train"], record["n_test"]) == (110, 40)  # c00001 now shows an unseen class


def test_every_declared_method_is_documented(request):
    manual = (request.config.rootpath / "docs" / "methods.md").read_text()
    assert [name for name in shipped("methods") if f"`{name}`" not in manual] == []
