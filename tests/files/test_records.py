import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from fvpipe import FvpipeError, load_model
from fvpipe.files import sheets
from fvpipe.files.records import Record, open_hdf5, read_record, write_record

VERSION_1 = Path(__file__).parents[1] / "formats" / "1"
ARRAYS = {
    "extract": "channels/sift", "fit": "mixture/means", "encode": "features", "gram": "gram",
    "gram-block": "gram", "embed": "values", "train": "scores/0", "features": "features",
    "model": "members/0/weights",
}  # fmt: skip


@pytest.mark.parametrize("kind", ARRAYS)
def test_version_1_files_open_whole(kind):
    values = read_record(VERSION_1 / f"{kind}.h5", kind).arrays[ARRAYS[kind]]
    assert values.ndim == 2 and np.isfinite(values).all() and values.any()


def test_a_version_1_model_predicts_as_it_did():
    stored = read_record(VERSION_1 / "train.h5", "train").arrays
    vectors = read_record(VERSION_1 / "features.h5", "features").arrays["features"]
    model = load_model(VERSION_1 / "model.h5")
    (found,) = model.predict([VERSION_1 / "first-image.jpg"], among="unseen")
    np.testing.assert_allclose(found.scores, np.sort(stored["scores/0"][0])[::-1], atol=2e-2)
    assert model.predict_vectors(vectors[:1], among="unseen")[0].classes == found.classes


@pytest.mark.parametrize("name", ["ridge", "cca", "late"])
def test_version_1_models_keep_their_scores_with_an_added_class_and_saved_again(name, tmp_path):
    released = json.loads((VERSION_1 / "scores.json").read_text())
    model = load_model(VERSION_1 / f"model-{name}.h5")
    if "new" in released[name]:
        (tmp_path / "new.csv").write_text("class,a0,a1,a2,a3,a4\nnew,0.1,0.9,0.5,0.3,0.7\n")
        model = model.with_classes(tmp_path / "new.csv")
    model.save(tmp_path / "m.h5")
    (found,) = load_model(tmp_path / "m.h5").predict_vectors([released["vector"]], top=9)
    assert dict(zip(found.classes, found.scores, strict=True)) == pytest.approx(
        released[name], abs=1e-4
    )
    with h5py.File(tmp_path / "m.h5") as new, h5py.File(VERSION_1 / f"model-{name}.h5") as old:
        assert list(new["members"]) == list(old["members"]) and {"classes", "seen"} <= set(new)
        assert (new["members/0/weights"][()] == old["members/0/weights"][()]).all()


def test_a_newer_version_is_refused_by_name_and_never_overwritten(pets):
    (path,) = pets.work.glob("cache/train/*.h5")
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 3
    before, message = pets.stored(), pets.error("train")
    assert f"{path} has train format version 3" in message and pets.stored() == before


@pytest.mark.parametrize("way", ["link", "external", "virtual"])
def test_an_hdf5_file_reads_no_other_file(tmp_path, way):
    other = shutil.copy(VERSION_1 / "features.h5", tmp_path)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        group = file.create_group("deep")
        if way == "link":
            group["x"] = h5py.ExternalLink(other, "features")
        elif way == "external":
            group.create_dataset("x", (4,), "u1", external=[(other, 0, 4)])
        else:
            layout = h5py.VirtualLayout((4,), int)
            layout[:] = h5py.VirtualSource(other, "labels", (4,))
            group.create_virtual_dataset("x", layout)
    with pytest.raises(FvpipeError, match="another file"), open_hdf5(tmp_path / "a.h5"):
        pass


def test_a_file_opens_while_the_caller_has_it_open_too():
    with h5py.File(VERSION_1 / "model.h5"):
        assert load_model(VERSION_1 / "model.h5").classes


def test_other_files_are_not_models(tmp_path):
    with pytest.raises(FvpipeError, match="not an fvpipe model"):
        load_model(VERSION_1 / "features.h5")
    with h5py.File(path := shutil.copy(VERSION_1 / "model.h5", tmp_path), "r+") as file:
        del file["members/0/scorer/embedding"]
    with pytest.raises(FvpipeError, match="damaged"):
        load_model(path)


def test_an_oversized_table_is_refused_unread(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(sheets.MAX_BYTES + 1)
    with pytest.raises(FvpipeError, match="limit for a table"):
        sheets.read_sheet(tmp_path / "a.csv")


def test_any_flipped_bit_is_called_damage(tmp_path):
    path = tmp_path / "a.h5"
    write_record(path, "model", Record({"a": 1}, {"w": np.ones(9), "names": ["x", "y"]}))
    whole = path.read_bytes()
    for place in [*range(0, len(whole), 61), *range(len(whole) - 25, len(whole))]:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        with pytest.raises(FvpipeError, match="damaged"):
            read_record(path, "model")


def test_a_flipped_bit_in_a_model_or_in_exported_features_is_refused(given, cli):
    model, vectors = given.folder / "m.h5", given.folder / "v.h5"
    given.run("train", "--out", model)
    given.run("encode", "--out", vectors)
    cli("predict", model, vectors)
    for path in (vectors, model):
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)
        assert f"{path} is damaged" in cli("predict", model, vectors, fails=True).stderr
