import csv
import json
import re
import shutil
import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from PIL import Image

from bench.generated import vector_set
from fvpipe import load_model
from fvpipe.cache.contents import content_digest
from fvpipe.cache.workspace import Workspace
from fvpipe.embeddings.attributes import Attributes
from fvpipe.embeddings.base import Descriptions
from fvpipe.embeddings.transform import Transformed, TransformSpec
from fvpipe.methods.ridge import Ridge
from fvpipe.selection import capacity
from fvpipe.settings import shipped
from fvpipe.solvers import convex
from fvpipe.stages.registry import open_datasets
from fvpipe.stages.runs import TrainStage
from fvpipe.stages.stages import Stages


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
        "members/0/weights" in name for name in learned[0]
    )
    np.testing.assert_equal(*learned)


def test_generalized_reports_both_sides_and_their_harmonic_mean(pets):
    record = pets.train("--protocol", "generalized")
    seen, unseen = record["seen"], record["unseen"]
    assert min(seen, unseen) > 2.5 * record["chance"]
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
        ("--set epochs=2.5", "a whole number"),
        ("--set rate=0.1 --set rate=0.3", "given twice"),
        ("--method dap --set priors=2", "0 or 1"),
        ("--dims 4", "--dims sizes"),
        ("--fraction 0.5", "belongs to --protocol full"),
        ("--method auto --objective ssvm", "its own compatibility"),
        ("--method auto --margin distance", "no margin"),
        ("--method sae --compatibility hidden", "its own compatibility"),
        ("--method wsabie --protocol few-shot --dims 5", "as many dimensions"),
        ("--svd 500", "at most 8 dimensions"),
        ("--protocol few-shot --shots 50", "at most 8 shots"),
        ("--method wle", "fvpipe embed --dataset given --word-vectors"),
    ],
)
def test_what_makes_no_sense_is_refused_with_the_reason(given, options, reason):
    assert reason in given.error("train", *options.split())


@pytest.mark.parametrize(
    ("options", "chosen"),
    [
        ("--method auto --embedding attributes", r"^attributes \([^+]*$"),
        ("--method auto --embedding attributes --svd 3 --encoding binary", r"\(binary, .*svd 3"),
        ("--method wsabie --protocol full --dims 8 --objective ranking", "mu 0,"),
        ("--method wsabie --protocol full --dims 8 --compatibility learn-both", "mu 0,"),
        ("--set rate=0.1,0.1", "rate 0.1,"),
    ],
)
def test_an_option_that_is_given_is_obeyed(given, options, chosen):
    assert re.search(chosen, given.train(*options.split())["chosen"])


def test_a_changed_default_grid_is_not_answered_from_the_cache(given, monkeypatch):
    given.train("--method", "ridge")
    monkeypatch.setattr(Ridge, "grid", {"penalty": (7.0,)})
    assert given.train("--method", "ridge")["chosen"].endswith("penalty 7")


def test_a_fit_that_falls_short_says_so_each_time(given, monkeypatch):
    monkeypatch.setattr(convex, "MAX_ITERATIONS", 1)
    for _ in ("computed", "cached"):
        assert "did not converge" in given.run("train", "--method", "dap").stderr


def test_too_few_images_to_tune_or_calibrate_on_get_notices(tmp_path, cli):
    manifest = vector_set(tmp_path / "few", 4, 20, 4, 3)
    printed = cli("train", "--dataset", manifest, "--work", tmp_path, "--out", tmp_path / "m.h5")
    assert "not tuned" in printed.stderr and "offset" in printed.stderr


def test_a_choice_among_one_class_has_no_accuracy(given):
    given.manifest.write_text(
        re.sub("unseen = .*", 'unseen = ["c00003"]', given.manifest.read_text())
    )
    record = given.train()
    assert record["accuracy"] is None and "one class" in record["notices"][0]


def test_no_pairs_vocabulary_sees_its_pairs_images(pets):
    for folder in sorted(pets.folder.glob("images/*"))[4:]:
        shutil.rmtree(folder)
    pets.manifest.write_text(re.sub("unseen = .*", "", pets.manifest.read_text()))
    workspace = Workspace(pets.work, jobs=1)
    stage = TrainStage(Stages(workspace, open_datasets(workspace, [str(pets.manifest)])[0][0]))
    result = stage.plan(stage.declare(method="eszsl", protocol="pairs"))
    samples = [needed(step, "extract") for step in result.trainings]
    workspace.build([result.step])
    assert result.record()["chance"] == 50 and len(result.trainings) == 6
    for steps, pair in zip(samples, combinations(range(4), 2), strict=True):
        sampled = {i for s in steps for i in s.file.read("images").arrays["images"]}
        assert sampled == {
            content_digest(str(path))
            for path in pets.images
            if int(path.parent.name[1:]) not in pair
        }


def needed(step, stage):
    return (
        [step] if step.stage == stage else [s for need in step.needs for s in needed(need, stage)]
    )


def test_whitening_many_attributes_needs_no_square_matrix():
    values = np.random.default_rng(0).random((8, 20_000), np.float32)
    tracemalloc.start()
    Transformed(Attributes(), TransformSpec(whiten=True)).fit(
        Descriptions(tuple("abcdefgh"), values)
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * values.nbytes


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
