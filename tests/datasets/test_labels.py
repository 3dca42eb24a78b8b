from itertools import pairwise

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from fvpipe.datasets.load import load_dataset
from fvpipe.datasets.manifest import Manifest, read_manifest
from fvpipe.datasets.splits import half_of_each_class
from fvpipe.datasets.starter import write_starter_files
from fvpipe.datasets.vectors import open_vectors, vector_size
from fvpipe.errors import FvpipeError

IMAGES = {"f0": "red fox", "f1": "red fox", "w0": "wolf", "w1": "wolf"}
FEATURES = np.arange(12).reshape(4, 3) + 0.5


@pytest.fixture
def load(tmp_path):
    """A data set of empty image files, from the text of each of its tables."""

    def load(files=tuple(f"{name}.jpg" for name in IMAGES), vectors="", **tables):
        for file in files:
            (tmp_path / "photos" / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "photos" / file).touch()
        for key, text in tables.items():
            (tmp_path / f"{key}.csv").write_text(text.replace("ROOT", str(tmp_path)))
        manifest = Manifest(images="photos", vectors=vectors, **{k: f"{k}.csv" for k in tables})
        return load_dataset(manifest, tmp_path, tmp_path, None)

    return load


def table(header, row):
    lines = []
    for n, (image, name) in enumerate(IMAGES.items()):
        cells = {"i": image, "c": name, "n": n, "k": n // 2, "not_k": 1 - n // 2, "odd": n % 2}
        lines.append(row.format(part=("Train", "test")[n % 2], **cells))
    return "\n".join([header, *lines, ""])


def names(dataset):
    return [dataset.classes[label] for label in dataset.labelling.labels]


@pytest.mark.parametrize(
    "text",
    [
        table("file_name,label", "{i}.jpg,{c}"),
        table("image_id,labels", "{i},{c}"),
        table("id,breed", "{i},{c}"),
        table("Datei;Art", "{i}.jpg;{c}"),
        table("path,label", "ROOT/photos/{i}.jpg,{c}"),
        table("path,label", "C:\\data\\photos\\{i}.jpg,{c}"),
        table(",Filename,Label,Species", "{n},{i}.jpg,{k},{c}"),
        table("id,image_id,file_name,category_id,category_name", "{n},{n},{i}.jpg,{k},{c}"),
        table("filename, red fox, wolf, Unlabeled", "{i}.jpg, {not_k}, {k}, 0"),
        table('"path" "label"', '"{n}" "{i}.jpg" "{c}"'),
        table("filename,labels", "{i}.jpg,['{c}']") + "Exported on Monday",
        table("", "{i}.jpg {c}"),
        table("", "{c},{i}.jpg"),
        table("", "{i},{c}"),
    ],
)
def test_the_usual_label_tables_give_the_same_images_and_classes(load, text):
    dataset = load(labels=text)
    assert dataset.paths == tuple(f"{name}.jpg" for name in IMAGES)
    assert names(dataset) == list(IMAGES.values()) and dataset.split_origin == "drawn"


def test_class_numbers_stay_where_the_sheet_uses_them_or_take_a_lists_names(load):
    both = table("path,label,species", "{i}.jpg,{k},{c}")
    assert load(labels=both, attributes="class,a\n0,5\n1,7").classes == ("0", "1")
    numbered = load(labels=table("path,label", "{i}.jpg,{not_k}"), classes="wolf\nred fox")
    assert names(numbered) == list(IMAGES.values())


def test_a_one_hot_class_may_be_named_like_a_header_or_a_split(load):
    dataset = load(labels="path,animal,train,bus\nf0.jpg,1,0,0\nf1.jpg,0,1,0\nw0.jpg,0,0,1")
    assert (names(dataset), dataset.split_origin) == (["animal", "train", "bus"], "drawn")


def test_a_gap_in_a_split_column_is_named(load):
    with pytest.raises(FvpipeError, match='line 2: "set" is ""'):
        load(labels="path,label,set\nf0.jpg,a,\nf1.jpg,a,test\nw0.jpg,b,train")


def test_one_cell_may_list_several_classes(load):
    dataset = load(labels="path,label\nf0.jpg,fox\nf1.jpg,fox;wolf\nw0.jpg,wolf")
    assert (dataset.classes, dataset.labelling.more_labels) == (("fox", "wolf"), {1: (1,)})


def test_spellings_are_one_class_only_if_a_sheet_or_the_folders_say_so(load):
    def labelled(*labels):
        return "path,label\n" + "\n".join(map("{}.jpg,{}".format, IMAGES, labels))

    assert len(load(labels=labelled("A+", "A-", "A", "B")).classes) == 4
    cased = labelled("A", "a", "b", "b")
    with pytest.raises(FvpipeError, match='"A", "a" may be one class or several'):
        load(labels=cased)
    assert load(labels=cased, attributes="class,x\na,1\nb,2").classes == ("A", "b")
    assert load(labels=cased, attributes="class,x\na,1\nA,3\nb,2").classes == ("A", "a", "b")
    assert load(labels=cased, classes="a\nA\nb").classes == ("A", "a", "b")
    files = ("a/1.jpg", "a/2.jpg", "b/1.jpg")
    assert load(files, labels="path,label\na/1.jpg,A\na/2.jpg,a\nb/1.jpg,b").classes == ("A", "b")


def test_a_bare_name_in_several_folders_is_settled_by_its_class_or_refused(load):
    files = ("a/1.jpg", "b/1.jpg")
    assert load(files, labels="file,label\n1.jpg,b\n1.jpg,a").paths == files
    with pytest.raises(FvpipeError, match=r'"1.jpg" could be "a/1.jpg", "b/1.jpg"'):
        load(files, labels="file,label\n1.jpg,x\n2.jpg,y")


@pytest.mark.parametrize(
    "text",
    [
        table("path,label,data set", "{i}.jpg,{c},{part}"),
        table("path,label,is_valid", "{i}.jpg,{c},{odd}"),
        table("path,label,split", "{i}.jpg,{c},{part}").replace("Train", "valid", 1),
        table("path,label,Usage", "{i}.jpg,{c},{part}").replace("test", "validation"),
    ],
)
def test_a_split_column_is_obeyed_under_any_name(load, text):
    dataset = load(labels=text)
    assert dataset.labelling.held_out.tolist() == [False, True, False, True]
    assert dataset.labelling.reserve_held_out and dataset.split_origin == "given"


@pytest.mark.parametrize("form", ["{p}/{c}/1.jpg", "seg_{p}/seg_{p}/{c}/1.jpg", "{c}/{p}/1.jpg"])
def test_train_val_and_test_folders_give_the_split_and_not_the_classes(load, form):
    dataset = load([form.format(p=p, c=c) for p in ("train", "val", "test") for c in "ab"])
    assert dataset.classes == ("a", "b")
    assert dataset.labelling.held_out.tolist() == ["test" in path for path in dataset.paths]


def test_unlabelled_test_images_are_left_out(load):
    dataset = load(["train/a/1.jpg", "train/b/1.jpg", "test/1.jpg", "test/unknown/2.jpg"])
    assert (dataset.classes, len(dataset.paths), dataset.split_origin) == (("a", "b"), 2, "drawn")


def test_a_train_among_vehicles_is_a_class(load):
    assert load(["train/1.jpg", "train/old/1.jpg", "bus/1.jpg"]).classes == ("bus", "train")


def test_adding_an_image_moves_at_most_one_other_across_the_split():
    paths = [f"a/{n}.jpg" for n in range(60)]
    splits = [half_of_each_class(paths[:n], np.zeros(n, int)) for n in range(1, 61)]
    for before, after in pairwise(splits):
        assert (before != after[:-1]).sum() <= 1 and after.sum() == len(after) // 2


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("x,y,width,height", "10,20,30,50"),
        ("width,height,xmin,ymin,xmax,ymax", "99,99,10,20,40,70"),
        ("Width,Height,Roi.X1,Roi.Y1,Roi.X2,Roi.Y2", "99,99,10,20,40,70"),
        ("x0,y0,x1,y1", "10,20,40,70"),
        ("bbox_x,bbox_y,bbox_width,bbox_height,width,height", "10,20,30,50,99,99"),
        ("x_center,y_center,w,h", "25,45,30,50"),
        ("bbox", '"[10.0, 20, 30, 50]"'),
    ],
)
def test_each_form_of_box_gives_the_same_crop(load, header, cells):
    text = table(f"filename,class,{header}", f"{{i}}.jpg,{{c}},{cells}")
    apart = load(labels=table("path,label", "{i}.jpg,{c}"), boxes=text)
    for dataset in load(labels=text), apart:
        assert [file.box for file in dataset.image_files(range(4))] == [(10, 20, 30, 50)] * 4


def test_boxes_in_fractions_are_refused(load):
    with pytest.raises(FvpipeError, match=r"in pixels, but .* fractions"):
        load(labels=table("path,label,x,y,width,height", "{i}.jpg,{c},0.2,0.2,0.7,0.7"))


def test_each_box_is_an_object_and_a_photograph_stays_on_one_side(load):
    rows = [f"{i}.jpg,{c},{x},0,9,9" for i in IMAGES for c, x in (("a", 0), ("b", 9), ("b", 20))]
    dataset = load(labels="\n".join(["path,label,x,y,w,h", *rows]))
    assert names(dataset) == list("abb") * 4
    assert sorted(dataset.labelling.held_out.reshape(4, 3).sum(axis=1)) == [0, 0, 3, 3]
    assert [file.box[0] for file in dataset.without([0]).image_files([0, 1, 2])] == [9, 20, 0]


def test_the_blank_sheet_of_init_counts_as_no_attributes(load, tmp_path):
    load(["a/1.jpg", "b/1.jpg"])
    manifest, _ = write_starter_files(tmp_path / "photos", tmp_path)
    assert load_dataset(read_manifest(manifest), tmp_path, tmp_path, None).attributes is None


def save_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


WRITERS = {
    "x.npz": lambda path: np.savez(path, FEATURES),
    "rows.mat": lambda path: savemat(path, {"features": FEATURES}),
    "columns.mat": lambda path: savemat(path, {"X": FEATURES.T}),
    "x.csv": lambda path: np.savetxt(path, FEATURES, delimiter=","),
    "x.txt": lambda path: np.savetxt(path, FEATURES),
    "pandas.csv": lambda path: np.savetxt(
        path, np.c_[range(4), FEATURES], "%g", ",", header=",0,1,2", comments=""
    ),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("header", ["label", ""])
def test_features_in_each_format_follow_one_column_of_labels(load, tmp_path, name, header):
    WRITERS[name](tmp_path / name)
    assert names(load(vectors=name, labels=table(header, "{c}"))) == list(IMAGES.values())
    with open_vectors(tmp_path / name, 4) as values:
        assert values.tolist() == FEATURES.tolist() and vector_size(tmp_path / name, 4) == 3


def test_a_bad_cell_among_csv_features_never_costs_its_column(tmp_path):
    (tmp_path / "x.csv").write_text("NaN,1.5,2\n3,4,5\n")
    with pytest.raises(FvpipeError, match=r'line 1: "column 1" is "NaN"'):
        vector_size(tmp_path / "x.csv", 2)


def test_vectors_are_joined_to_labels_by_their_paths(load, tmp_path):
    paths = ["p/w1.jpg", "p/f0.jpg", "p/w0.jpg", "p/f1.jpg"]
    save_hdf5(tmp_path / "x.h5", features=FEATURES, paths=paths)
    text = table("path,label", "{i}.jpg,{c}")
    assert names(load(vectors="x.h5", labels=text)) == ["wolf", "red fox"] * 2
    with pytest.raises(FvpipeError, match=r'no row for "p/w1.jpg"'):
        load(vectors="x.h5", labels=text.replace("w1", "w2"))


@pytest.mark.parametrize("labels", [[[1], [1], [0], [0]], np.eye(2)[[1, 1, 0, 0]], list("bbaa")])
def test_stored_labels_may_be_a_column_one_hot_or_names(load, tmp_path, labels):
    save_hdf5(tmp_path / "x.h5", features=FEATURES, labels=labels, classes=["a", "b"])
    assert names(load(vectors="x.h5")) == list("bbaa")
