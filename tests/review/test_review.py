import json
import shutil
from itertools import combinations

import numpy as np
import pytest
from PIL import Image, ImageOps

from fvpipe.files.images import ImageFile
from fvpipe.review.held_out import hold_out
from fvpipe.review.overlap import are_copies
from fvpipe.solvers.primal import Rows

CENTRES = np.random.default_rng(0).normal(size=(8, 64))


def clusters(labels, centres=CENTRES, noise=0.7):
    return centres[labels] + noise * np.random.default_rng(1).normal(size=(len(labels), 64))


def scene(seed, size=(240, 180)):
    blobs = np.random.default_rng(seed).integers(256, size=(12, 16, 3), dtype=np.uint8)
    return Image.fromarray(blobs).resize(size, Image.Resampling.BICUBIC)


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture
def review(cli, tmp_path):
    def of_vectors(vectors, labels, *options):
        np.save(tmp_path / "vectors.npy", vectors.astype(np.float32))
        rows = "".join(f"{row}.jpg,c{label}\n" for row, label in enumerate(labels))
        (tmp_path / "labels.csv").write_text(f"path,label\n{rows}")
        (tmp_path / "set.toml").write_text('vectors = "vectors.npy"\nlabels = "labels.csv"')
        return cli("review", "--dataset", tmp_path / "set.toml", "--work", tmp_path / "w", *options)

    return of_vectors


def test_wrong_labels_come_first_with_their_true_classes(review):
    truth = np.arange(240) % 8
    labels, planted = truth.copy(), [3, 50, 101, 200]
    labels[planted] = (truth[planted] + 3) % 8
    found = records(review(clusters(truth), labels, "--json"))
    assert {(f["kind"], f["image"], f["suggestion"]) for f in found} == {
        ("label", f"{row}.jpg", f"c{truth[row]}") for row in planted
    }
    assert all(each["probability"] > 0.9 for each in found)


def test_a_clean_data_set_has_no_findings(review):
    labels = np.arange(80) % 8
    assert review(clusters(labels), labels, "--json").stdout == ""
    assert "100.0% of the labels (chance 12.5%)" in review(clusters(labels), labels).stdout


def test_a_foreign_image_is_an_outlier_and_not_a_wrong_label(review):
    labels = np.arange(240) % 8
    vectors = clusters(labels)
    vectors[17] = 8 * np.linalg.svd(CENTRES).Vh[-1] + CENTRES.mean(axis=0)
    found = records(review(vectors, labels, "--json"))
    assert [(each["kind"], each["image"]) for each in found] == [("outlier", "17.jpg")]


def test_a_confused_pair_rides_on_one_record_with_the_usual_keys(review):
    labels, centres = np.arange(240) % 8, CENTRES.copy()
    centres[5] = centres[2]
    vectors = clusters(labels, centres)
    vectors[8] = vectors[0]
    found = records(review(vectors, labels, "--json"))
    assert {each["kind"] for each in found} == {"label", "duplicate"}
    assert len({tuple(each) for each in found}) == 1
    (pair,) = (each["confused"] for each in found if each["confused"])
    assert (pair["classes"], pair["of"]) == (["c2", "c5"], 60)
    assert 15 < len(pair["images"]) < 45
    assert "confused   c2 and c5" in review(vectors, labels).stdout


def test_copies_do_not_vouch_for_each_other():
    labels = np.arange(40) % 8
    vectors = np.float32(clusters(labels)[[*range(40), *[0] * 9]])
    wrong, groups = np.array([1, *labels[1:], *[1] * 9]), np.array([*range(40), *[0] * 9])
    held = hold_out(Rows(vectors), wrong, groups)
    assert (held.rival[groups == 0] == 0).all()
    assert (held.wrong[groups == 0] > 0.9).all()


@pytest.mark.parametrize(("labels", "unchecked"), [([0, 1], 2), ([0, 0, 0, 1, 1, 1, 2], 1)])
def test_a_class_of_one_photograph_is_not_accused(review, labels, unchecked):
    text = review(clusters(labels), labels).stdout
    assert "0 doubtful label(s), 0 duplicate(s), 0 outlier(s)" in text
    assert f"{unchecked} label(s) were not checked" in text


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image.resize((80, 60)),
        lambda image: image.resize((128, 128)),
        lambda image: image.crop((30, 5, 235, 160)),
        ImageOps.mirror,
    ],
)
def test_a_changed_copy_is_known_and_another_scene_is_not(tmp_path, change):
    original, copy, other = (ImageFile(str(tmp_path / f"{name}.jpg")) for name in "abc")
    scene(0).save(original.path)
    change(scene(0)).save(copy.path, quality=20)
    change(scene(1)).save(other.path, quality=20)
    assert are_copies(original, copy)
    assert are_copies(copy, original)
    assert not are_copies(original, other)


def test_the_same_outline_on_another_background_is_no_copy(tmp_path):
    for name, colours in (("a", ("red", "teal")), ("b", ("teal", "red"))):
        drawing = ImageOps.colorize(Image.linear_gradient("L").resize((240, 180)), *colours)
        drawing.paste(scene(0, (170, 130)).convert("L"), (35, 25))
        drawing.save(tmp_path / f"{name}.png")
    assert not are_copies(*(ImageFile(str(path)) for path in tmp_path.iterdir()))


def test_a_blank_part_of_a_photograph_matches_nothing(tmp_path):
    for seed in range(4):
        framed = Image.new("RGB", (240, 240), ("black", "white")[seed % 2])
        framed.paste(scene(seed, (240, 90)), (0, 150))
        framed.save(tmp_path / f"{seed}.png")
    Image.new("RGB", (90, 90)).save(tmp_path / "blank.png")
    files = [ImageFile(str(path)) for path in tmp_path.iterdir()]
    assert not any(are_copies(*pair) for pair in combinations(files, 2))


def test_a_folder_is_reviewed_without_a_manifest_and_stays_as_it_was(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(12):
        (folder := tmp_path / "photos" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        scene(number).save(folder / f"{number}.jpg")
    shutil.copy("photos/a/0.jpg", "photos/b/exact.jpg")
    scene(3).crop((8, 8, 240, 180)).resize((116, 86)).save("photos/b/near.jpg")
    Image.new("RGB", (90, 60)).save("photos/a/black.png")
    before = sorted(tmp_path.glob("photos/**/*"))
    found = records(cli("review", "photos", "--features", "pixels", "--json"))
    exact, near = (each for each in found if each["kind"] == "duplicate")
    assert {exact["image"], exact["copy_of"]} == {"photos/a/0.jpg", "photos/b/exact.jpg"}
    assert "an exact copy" in exact["reason"]
    assert "which is labelled" in exact["reason"]
    assert (near["image"], near["copy_of"]) == ("photos/b/near.jpg", "photos/b/3.jpg")
    assert [each["image"] for each in found if each["reason"] == "is blank"] == [
        "photos/a/black.png"
    ]
    assert sorted(tmp_path.glob("photos/**/*")) == before
    assert "reads" in cli("review", "photos", "--page", "photos/a/0.jpg", fails=True).stderr
