import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from fvpipe.datasets.load import load_dataset
from fvpipe.datasets.manifest import Manifest, SplitSpec, built_in_manifests
from fvpipe.errors import FvpipeError

SHARED = Path(__file__).parents[3] / "shared" / "data"


def load(name, root, split=None):
    return load_dataset(built_in_manifests()[name], root, root, split)


def write(root, files):
    for name, lines in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("\n".join(lines) + "\n")


@pytest.fixture
def cub(tmp_path):
    write(tmp_path / "CUB", {
        "classes.txt": ["1 001.A", "2 002.B", "3 003.C"],
        "images.txt": ["1 003.C/x.jpg", "2 001.A/y.jpg", "3 002.B/z.jpg"],
        "image_class_labels.txt": ["3 2", "1 3", "2 1"],
        "train_test_split.txt": ["1 1", "2 0", "3 0"],
        "images/stray.jpg": [],
        "../attributes.txt": ["1 red", "2 big"],
        "attributes/class_attribute_labels_continuous.txt": ["1 2", "3 4", "5 6"],
    })  # fmt: skip
    return tmp_path / "CUB"


def test_cub_is_listed_from_its_files_and_joined_by_id(cub):
    dataset = load("cub", cub)
    assert dataset.labelling.labels.tolist() == [2, 0, 1]
    assert dataset.labelling.held_out.tolist() == [False, True, True]
    assert dataset.labelling.unseen.tolist() == [True, False, False]
    (cub.parent / "attributes.txt").rename(cub / "attributes" / "attributes.txt")
    assert load("cub", cub).attributes.names == ("red", "big")


def test_a_wrong_root_or_a_missing_file_is_named_with_a_remedy(cub, cli, tmp_path):
    message = cli(
        "train", "--dataset", "cub", "--root", tmp_path, "--work", tmp_path / "w", fails=True
    ).stderr
    assert f"{tmp_path}/images.txt" in message and "fvpipe fetch cub" in message
    (cub / "train_test_split.txt").unlink()
    with pytest.raises(FvpipeError, match=r"train_test_split.txt is missing"):
        load("cub", cub)


def test_awa2_keeps_its_own_class_order_and_zeroes_unknown_values(tmp_path):
    write(tmp_path, {
        "classes.txt": ["     1\tzebra", "     2\tkiller+whale", "     3\tbat"],
        "predicates.txt": ["     1\tblack"],
        "predicate-matrix-continuous.txt": ["  -1.00", "  83.40", "  91.5"],
        "testclasses.txt": ["bat"],
        **{f"JPEGImages/{name}/1.jpg": [] for name in ("zebra", "killer+whale", "bat")},
    })  # fmt: skip
    dataset = load("awa2", tmp_path)
    assert dataset.labelling.labels.tolist() == [2, 1, 0] and dataset.attributes.values[0] == 0
    assert dataset.labelling.unseen.tolist() == [False, False, True]


@pytest.mark.skipif(not SHARED.exists(), reason="needs the real annotation files")
@pytest.mark.parametrize(
    "release", ["att_splits", "att_splits.2019", "att_splits.2020", "standard_split/att_splits"]
)
def test_each_real_release_of_xlsa17_joins_cub_by_name(release, tmp_path):
    from dataclasses import replace

    root, split = SHARED / "CUB_200_2011", SplitSpec(xlsa17=f"../xlsa17/CUB/{release}.mat")
    manifest = replace(built_in_manifests()["cub"], splits={"x": split})
    found = load_dataset(manifest, root, tmp_path, "x").labelling
    if "standard" in release:
        assert found.fingerprint == load("cub", root).labelling.fingerprint
    else:
        assert (len(found.always_training), found.unseen[found.labels].sum()) == (7057, 2967)


@pytest.fixture
def xlsa17(given):
    """`given` in Xian's layout, without train_loc."""
    with h5py.File(given.folder / "vectors.h5") as file:
        features, labels, classes = (
            file["features"][()],
            file["labels"][()],
            file["classes"].asstr()[()],
        )
    attributes = np.loadtxt(
        given.folder / "attributes.csv", delimiter=",", skiprows=1, usecols=range(1, 9)
    )
    savemat(
        given.folder / "res101.mat",
        {"features": features.T.astype(float), "labels": labels[:, None] + 1},
    )
    rows, unseen = np.arange(1, 401, dtype=np.uint16), labels % 5 == 0
    splits = {
        "allclasses_names": classes[:, None], "original_att": attributes.T,
        "trainval_loc": rows[~unseen], "test_unseen_loc": rows[unseen],
    }  # fmt: skip
    expected = given.train()
    savemat(given.folder / "att_splits.mat", splits)
    given.manifest.write_text(
        'layout = "xlsa17"\nvectors = "res101.mat"\nsplits.standard.xlsa17 = "att_splits.mat"'
    )
    return given, splits, expected


def test_the_xlsa17_layout_gives_the_result_of_the_same_vectors(xlsa17):
    project, _, expected = xlsa17
    assert project.train()["class_accuracy"] == expected["class_accuracy"]


def test_xlsa17_test_seen_images_never_train(xlsa17):
    project, splits, _ = xlsa17
    seen = splits["trainval_loc"]
    savemat(
        project.folder / "att_splits.mat",
        splits | {"trainval_loc": seen[:-60], "test_seen_loc": seen[-60:], "train_loc": seen},
    )
    assert (
        project.train()["n_train"] == project.train("--protocol", "generalized")["n_train"] == 260
    )


def test_an_xlsa17_index_of_zero_is_refused(xlsa17):
    project, splits, _ = xlsa17
    savemat(
        project.folder / "att_splits.mat",
        splits | {"test_unseen_loc": splits["test_unseen_loc"] - 1},
    )
    assert "test_unseen_loc holds 0" in project.error("train")


def test_exported_vectors_train_as_hdf5_and_as_npy(pets):
    expected = pets.train()["class_accuracy"]
    pets.run("encode", "--out", pets.folder / "v.h5")
    original = pets.manifest.read_text()
    pets.declare('vectors = "v.h5"')
    assert pets.train()["class_accuracy"] == expected
    with h5py.File(pets.folder / "v.h5") as file:
        np.save(pets.folder / "v.npy", file["features"][()][::-1])
        rows = [f"{path},{path.split('/')[0]}" for path in file["paths"].asstr()[()][::-1]]
    (pets.folder / "labels.csv").write_text("\n".join(["path,label", *rows]))
    pets.manifest.write_text(f'vectors = "v.npy"\nlabels = "labels.csv"\n{original}')
    assert pets.train("--method", "ridge")["class_accuracy"] > 50
    np.save(pets.folder / "v.npy", np.array([{}] * 150), allow_pickle=True)
    assert "as an array of numbers" in pets.error("train")


def test_splits_that_differ_by_one_image_have_their_own_results(pets):
    def train(first_test):
        parts = ["test" if i % 10 >= 6 or i == first_test else "train" for i in range(150)]
        pairs = zip(pets.images, parts, strict=True)
        rows = [f"{p.parent.name}/{p.name},{p.parent.name},{part}" for p, part in pairs]
        (pets.folder / "labels.csv").write_text("\n".join(["path,label,split", *rows]))
        return json.loads(pets.run("train", "--json", "--protocol", "full").stdout)

    pets.declare('labels = "labels.csv"')
    first, second = train(None), train(0)
    assert first["fingerprint"] != second["fingerprint"] and second["n_test"] == first["n_test"] + 1


def photograph_cub(root, sizes, names=("003.C/x.jpg", "001.A/y.jpg", "002.B/z.jpg")):
    for name, size in zip(names, sizes, strict=True):
        (root / "images" / name).parent.mkdir(exist_ok=True)
        Image.new("L", size).save(root / "images" / name)


def test_cub_crops_cuts_whole_images_and_never_crops_twice(cub):
    def seen_as(name):
        dataset = load(name, cub)
        return dataset.title, dataset.image_files([1])[0].box

    photograph_cub(cub, [(100, 80)] * 3)
    with pytest.raises(FvpipeError, match=r"bounding_boxes.txt is missing"):
        load("cub-crops", cub)
    write(cub, {"bounding_boxes.txt": ["2 5.0 6.0 30.0 60.0", "1 0 0 90 40", "3 40 9 50 70"]})
    assert seen_as("cub") == ("CUB", None)
    assert seen_as("cub-crops") == ("CUB crops", (5, 6, 30, 60))
    assert load("cub-crops", cub).labelling.fingerprint == load("cub", cub).labelling.fingerprint
    photograph_cub(cub, [(45, 20), (30, 60), (50, 70)])
    assert seen_as("cub") == seen_as("cub-crops") == ("CUB crops", None)
    photograph_cub(cub, [(32, 32)] * 3)
    with pytest.raises(FvpipeError, match="were resized"):
        load("cub-crops", cub)


@pytest.mark.parametrize(("size", "title"), [((325, 304), "CUB crops"), ((500, 335), "CUB")])
def test_crops_are_known_without_the_file_of_boxes(cub, size, title):
    first = "003.C/Black_Footed_Albatross_0046_18.jpg"
    write(cub, {"images.txt": [f"1 {first}", "2 001.A/y.jpg", "3 002.B/z.jpg"]})
    photograph_cub(cub, [size], [first])
    assert load("cub", cub).title == title


def test_a_missing_xlsa17_is_fetched_beside_the_root(cub):
    with pytest.raises(FvpipeError, match=f"Run: fvpipe fetch xlsa17 --to {cub.parent}$"):
        load("cub", cub, "proposed")


def load_release(folder, images, **described):
    savemat(folder / "res101.mat", {"features": np.eye(3), "labels": [1, 2, 3]} | images)
    savemat(folder / "att_splits.mat", {"trainval_loc": [1, 2], "test_unseen_loc": 3} | described)
    splits = {"proposed": SplitSpec(xlsa17="att_splits.mat")}
    manifest = Manifest(layout="xlsa17", vectors="res101.mat", splits=splits)
    return load_dataset(manifest, folder, folder, None)


def test_a_release_without_names_numbers_its_classes_and_keeps_negative_values(tmp_path):
    att = np.array([[-1, 2, 0.5], [3, -0.25, 1]])
    dataset = load_release(tmp_path, {}, att=att)
    assert (dataset.classes, dataset.attributes.values.tolist()) == (
        ("1", "2", "3"),
        att.T.tolist(),
    )


@pytest.mark.parametrize("top", ["/BS/SUN/images/", "/BS/SUN/"])
def test_suns_nested_folders_agree_with_its_classes_and_swapped_labels_do_not(tmp_path, top):
    folders = ("b/bakery/kitchen", "k/kitchen", "a/abbey")
    images = {"image_files": np.array([f"{top}{each}/sun_1.jpg" for each in folders], object)}
    names, att = np.array(["bakery_kitchen", "kitchen", "abbey"], object), np.eye(3)
    assert load_release(tmp_path, images, allclasses_names=names, att=att).classes == tuple(names)
    with pytest.raises(FvpipeError, match="order of allclasses_names"):
        load_release(tmp_path, images, allclasses_names=names[::-1], att=att)
