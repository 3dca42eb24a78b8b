import csv
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fvpipe import FvpipeError, load_model
from fvpipe.model.prediction import Prediction
from fvpipe.model.sorting import copy_by_answer
from fvpipe.parts import with_state


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def answered(path, answer):
    return Prediction([], [], [], None, answer, image=str(path))


def test_a_spreadsheet_has_the_answers_and_no_formula(home):
    home.photographs("photos", ["=ant", "bee", "cat"], 10)
    home.train()
    Image.new("RGB", (9, 9)).save("black.png")
    found = home.predict("photos/=ant/0.png", "black.png", "--csv", "out.csv")
    ant, black = csv.DictReader(Path("out.csv").read_text().splitlines())
    assert (ant["answer"], ant["class 1"], ant["declined"]) == ("'=ant", "'=ant", "")
    assert float(ant["probability 2"]) == round(found[0]["probabilities"][1], 4)
    assert (black["image"], black["answer"], black["declined"]) == (
        "black.png",
        "",
        "none of these",
    )


def test_python_takes_folders_and_gives_the_commands_answers_with_paths(home):
    home.photographs("photos", ["ant", "bee"], 5)
    home.train()
    model = load_model("model.h5")
    assert [vars(each) for each in model.predict("photos")] == home.predict("photos")
    mixed = model.predict([Path("photos/bee"), Image.open("photos/ant/0.png")])
    assert [each.image for each in mixed[-2:]] == ["photos/bee/4.png", None]
    assert model.predict_proba("photos/bee")[0, 1] == mixed[0].probabilities[0]


def test_sorting_inside_the_folder_twice_gives_the_same(home):
    home.photographs("photos", ["ant", "bee", "cat"], 10)
    home.train()
    Image.new("RGB", (9, 9)).save("photos/black.png")
    before = contents("photos")
    found = home.predict("photos", "--sort-into", "photos/sorted")
    once = contents("photos")
    assert before.items() <= once.items() and len(once) == 2 * len(before)
    assert once[Path("photos/sorted/declined/black.png")] == before[Path("photos/black.png")]
    assert len(contents("photos/sorted/bee")) == sum(each["answer"] == "bee" for each in found) > 7
    assert home.predict("photos", "--sort-into", "photos/sorted") == found
    assert contents("photos") == once


def test_no_class_name_leaves_the_folder_or_shares_one(tmp_path):
    names = ["../up", "/root", "..", ".", "a/b", "a_b", "Fox", "fox", "declined", "nul", "é" * 300]
    (source := tmp_path / "1.jpg").write_bytes(b"picture")
    (root := tmp_path / "out").mkdir()
    (root / "Fox").write_bytes(b"a file in the way")
    for name in (*names, None):
        copy_by_answer(root, [answered(source, name)], names)
    copies = list(root.glob("[!.]*/1.jpg"))
    assert len({copy.parent.name.casefold() for copy in copies}) == len(names) + 1
    assert len(contents(tmp_path)) == len(copies) + 2


def test_files_of_one_name_are_all_kept_beside_what_was_there(tmp_path):
    files = {"a/1.jpg": b"a", "b/1.jpg": b"b", "c/1.jpg": b"a", "d/1 (2).jpg": b"d"}
    files |= {f"{folder}/{'x' * 251}.jpg": folder.encode() for folder in "ef"}
    for name, content in (files | {"out/fox/1.jpg": b"mine"}).items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / "out/fox/1 (3).jpg").symlink_to(tmp_path / "nowhere")
    predictions = [answered(tmp_path / name, "fox") for name in files]
    for order in (predictions, predictions[::-1]):
        copy_by_answer(tmp_path / "out", order, ["fox"])
        assert Counter(contents(tmp_path / "out").values()) == Counter([*files.values(), b"mine"])
    assert (tmp_path / "out/fox/1.jpg").read_bytes() == b"mine"
    assert not (tmp_path / "nowhere").exists()


def test_sorting_a_folder_into_itself_twice_makes_no_second_copies(home, cli):
    home.photographs("photos", ["ant", "bee"], 4)
    home.train()
    home.copy("photos/ant/0.png", "new/0.png")
    for _ in range(2):
        cli("predict", "model.h5", "new", "--sort-into", "new")
    assert sorted(Path("new").rglob("*.png")) == [Path("new/0.png"), Path("new/ant/0.png")]


def test_one_picture_is_one_image_and_no_answer_is_shown_as_certain(home, cli):
    home.photographs("photos", ["ant", "bee"], 8, noise=5)
    home.train()
    model, path = load_model("model.h5"), "photos/ant/0.png"
    with Image.open(path) as picture:
        assert model.predict(picture) == model.predict(np.asarray(picture)) == model.predict(path)
    with pytest.raises(FvpipeError, match="at least 1"):
        model.predict(path, top=-1)
    sure = with_state(model.confidence.seen, temperature=1e-3)
    with_state(model, confidence=with_state(model.confidence, seen=sure)).save("sure.h5")
    printed = cli("predict", "sure.h5", path, "--why", "ant", "--page", "page.html").stdout
    assert "at >99%" in printed and "ant 100%" not in Path("page.html").read_text()


def test_options_for_vectors_are_refused_beside_images(home, cli):
    home.photographs("photos", ["ant", "bee"], 2)
    home.train()
    words = ("search", "model.h5", "photos", "--class", "ant", "--root", "photos")
    assert "--root" in cli(*words, fails=True).stderr
