import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from fvpipe import FvpipeError, load_model
from fvpipe.encoders.network import Network
from fvpipe.parts import with_state
from fvpipe.pretrained import Pretrained


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture
def model(pets):
    pets.train("--out", pets.folder / "model.h5")
    return pets.folder / "model.h5"


@pytest.mark.parametrize(
    "options",
    [
        "--method ale", "--method ridge", "--method dap", "--method cca", "--method devise",
        "--method ahle-late", "--method auto", "--protocol generalized",
        "--method wsabie --protocol full", "--method ale-w-phi --protocol few-shot",
    ],
)  # fmt: skip
def test_predictions_equal_those_scored_in_training(given, cli, options):
    from fvpipe.files.records import read_record

    given.train(*options.split(), "--out", given.folder / "m.h5")
    newest = max(given.work.glob("cache/train/*"), key=lambda path: path.stat().st_mtime_ns)
    scored = read_record(newest, "train").arrays
    vectors, names = given.folder / "vectors.h5", [f"c{c:05}" for c in scored["candidates"]]
    found = lines(cli("predict", given.folder / "m.h5", vectors, "--json", "--top", 25))
    best = [next(c for c in found[row]["classes"] if c in names) for row in scored["test/images"]]
    assert [int(name[1:]) for name in best] == scored["test/predicted"].tolist()


def test_a_slow_run_is_refitted_on_workers_to_the_same_model(given, monkeypatch):
    from fvpipe.stages import refit

    given.train("--method", "ahle-late", "--out", here := given.folder / "here.h5")
    shutil.rmtree(given.work / "cache" / "refit")
    monkeypatch.setattr(refit, "WORTH_WORKERS", 0)
    given.train("--method", "ahle-late", "--jobs", 2, "--out", there := given.folder / "there.h5")
    assert here.read_bytes() == there.read_bytes()


def test_scoring_a_few_images_at_a_time_gives_the_same_answers(given, cli, monkeypatch):
    given.train("--out", model := given.folder / "m.h5")

    def answers():
        arguments = (model, given.folder / "vectors.h5", "--json")
        found = lines(cli("search", *arguments, "--class", "c00005"))
        ranked = lines(cli("predict", *arguments))
        return [f["image"] for f in found], [(r["classes"], r["attributes"]) for r in ranked]

    expected = answers()
    monkeypatch.setattr("fvpipe.model.model.SCORES_AT_ONCE", 70)
    assert answers() == expected


def test_a_model_file_needs_no_work_folder(pets, model, cli):
    expected = pets.train()["accuracy"]
    shutil.rmtree(pets.work)
    found = lines(
        cli(
            "predict",
            model,
            *(pets.folder / "images").glob("c000?[05]"),
            "--json",
            "--among",
            "unseen",
        )
    )
    assert 100 * np.mean([f["classes"][0] in f["image"] for f in found]) == pytest.approx(expected)
    assert all(f["attributes"] for f in found)


def test_python_takes_paths_pillow_images_and_arrays(pets, model):
    image = Image.open(pets.images[0])
    results = load_model(model).predict([pets.images[0], image, np.asarray(image)], among="all")
    assert results[0] == results[1] == results[2] and len(results[0].classes) == 5


@pytest.mark.parametrize("options", ["", "--sqrt --centre --whiten", "--encoding signed"])
def test_a_class_added_afterwards_scores_as_if_it_had_been_there(pets, cli, options):
    pets.train(*options.split(), "--out", model := pets.folder / "model.h5")
    header, first, *_ = (pets.folder / "attributes.csv").read_text().splitlines()
    rows = [row.split(",") for row in (header.upper(), first.replace("c00000", "twin"))]
    (new := pets.folder / "new.csv").write_text(
        "\n".join(";".join([r[0], *r[:0:-1]]) for r in rows)
    )
    (found,) = lines(cli("predict", model, pets.images[0], "--classes", new, "--json", "--top", 16))
    scores = dict(zip(found["classes"], found["scores"], strict=True))
    assert scores["twin"] == pytest.approx(scores["c00000"], abs=1e-5)


def test_a_zero_shot_model_lets_unseen_classes_win_among_all(pets, model):
    loaded, images = load_model(model), [p for p in pets.images if int(p.parent.name[1:]) % 5 == 0]

    def right(model):
        found = model.predict(images, among="all")
        return sum(f.classes[0] == path.parent.name for f, path in zip(found, images, strict=True))

    assert right(loaded) > right(with_state(loaded, method=with_state(loaded.method, offset=0)))


def test_new_classes_must_match_the_models_attributes(pets, model, cli):
    (new := pets.folder / "new.csv").write_text("class,a0\nyeti,1\n")
    assert (
        'no column for "a1"'
        in cli("predict", model, pets.images[0], "--classes", new, fails=True).stderr
    )


def test_one_bad_image_loses_no_other_prediction(pets, model, cli):
    result = cli("predict", model, pets.images[0], pets.folder / "absent.jpg", "--json", fails=True)
    assert len(lines(result)) == 1 and "absent.jpg" in result.stderr


def test_search_by_class_attribute_and_example(pets, model, cli):
    def found(*query):
        return [
            each["image"]
            for each in lines(cli("search", model, pets.folder / "images", "--json", *query))
        ]

    assert sum("c00001" in name for name in found("--class", "c00001")) >= 7
    assert found("--like", pets.images[42], "--sheet", pets.folder / "s.jpg")[0] == str(
        pets.images[42]
    )
    assert Image.open(pets.folder / "s.jpg").size == (1000, 436)
    loaded = load_model(model)
    column = np.abs(loaded.descriptions.attributes.mean(axis=0) - 0.4).argmin()
    for option, value in (("--attribute", 1), ("--without", 0)):
        classes = [int(name.split("/")[-2][1:]) for name in found(option, f"a{column}")]
        assert np.mean(loaded.descriptions.attributes[classes, column] == value) >= 0.8


def test_vectors_of_another_vocabulary_are_refused(pets, model, cli):
    pets.run("encode", "--features", "4k", "--out", pets.folder / "v.h5")
    assert "another vocabulary" in cli("predict", model, pets.folder / "v.h5", fails=True).stderr


def test_a_model_file_cannot_name_a_folder_to_load(model, tmp_path):
    loaded = load_model(model)
    with pytest.raises(FvpipeError, match="--pretrained"):
        with_state(loaded, encoder=Network(Pretrained(str(tmp_path)))).predict(
            [np.zeros((9, 9), np.uint8)]
        )


def test_a_missing_extra_is_named_with_its_command(pets, monkeypatch):
    for name in ("transformers", "onnxruntime"):  # a converted network needs only the second
        monkeypatch.setitem(sys.modules, name, None)
    assert 'pip install ".[deep]"' in pets.error("encode", "--features", "deep")


def test_a_backbone_from_a_folder_trains_and_predicts(pets, cli, tmp_path):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 28}
    transformers.set_seed(0)
    transformers.Dinov2Model(transformers.Dinov2Config(**sizes)).save_pretrained(
        net := tmp_path / "net"
    )
    transformers.BitImageProcessor(size={"shortest_edge": 28}, crop_size=28).save_pretrained(net)
    record = pets.train("--features", f"deep:{net}", "--out", tmp_path / "m.h5")
    folders = (pets.folder / "images").glob("c000?[05]")
    found = lines(
        cli(
            "predict",
            tmp_path / "m.h5",
            *folders,
            "--pretrained",
            net,
            "--json",
            "--among",
            "unseen",
        )
    )
    assert 100 * np.mean([f["classes"][0] in f["image"] for f in found]) == pytest.approx(
        record["accuracy"]
    )
    (net / "model.safetensors").rename(net / "pytorch_model.bin")
    shutil.copytree(net, tmp_path / "pickled")
    assert "Cannot load" in pets.error("encode", "--features", f"deep:{tmp_path / 'pickled'}")


def test_a_fisher_model_loads_in_a_new_process_without_heavy_libraries(pets):
    pets.train("--method", "prototypes", "--out", path := pets.folder / "m.h5")
    script = "import fvpipe, sys; print(len(fvpipe.load_model(sys.argv[1]).classes), *sys.modules)"
    n_classes, *modules = subprocess.check_output([sys.executable, "-c", script, path]).split()
    assert n_classes == b"15" and not {b"torch", b"sklearn", b"matplotlib"} & set(modules)
