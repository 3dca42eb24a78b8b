import json
import os
import shutil

import h5py
import numpy as np
import pytest
from PIL import Image, ImageOps

from fvpipe import FvpipeError, load_model
from fvpipe.cache.workspace import Workspace
from fvpipe.files.records import read_record
from fvpipe.stages.encode import encoder_identity
from fvpipe.stages.registry import open_datasets
from fvpipe.stages.stages import Stages


def stages_of(project):
    workspace = Workspace(project.work, jobs=1)
    (dataset,), _ = open_datasets(workspace, [str(project.manifest)])
    return Stages(workspace, dataset)


def vectors_of(stages, *arguments, **options):
    features = stages.features(*arguments, **options)
    stages.workspace.build(features.shards)
    return features.vectors[:]


def n_encoded(project):
    files = project.work.glob("cache/encode/*.h5")
    return sum(len(read_record(path, "encode").arrays["features"]) for path in files)


def test_only_an_image_that_the_encoder_has_never_seen_is_encoded(pets):
    vectors_of(stages_of(pets), "pixels")
    before, images = n_encoded(pets), pets.images
    for number in range(5):
        images[number].rename(images[40 + 20 * number].with_name(f"moved{number}.jpg"))
    ImageOps.flip(Image.open(images[9])).save(images[9].with_name("new.jpg"))
    stages = stages_of(pets)
    vectors = vectors_of(stages, "pixels")
    assert n_encoded(pets) == before + 1
    expected = stages.features("pixels").recipe.transform(stages.dataset.image_files(range(151)))
    np.testing.assert_allclose(vectors, expected, atol=1e-6)


def test_a_models_encoder_finds_its_vectors_and_encodes_a_plain_folder(pets, cli):
    model, loose, out = pets.folder / "m.h5", pets.folder / "loose", pets.folder / "v.h5"
    pets.run("train", "--out", model)
    loose.mkdir()
    for number, path in enumerate(pets.images[::40]):
        shutil.copy(path, loose / f"{number}.jpg")
    ImageOps.flip(Image.open(pets.images[9])).save(loose / "new.jpg")
    cli("encode", loose, "--encoder", model, "--out", out, "--work", pets.work)
    assert n_encoded(pets) == 151
    assert pets.stages_redone_by("encode", "--encoder", model) == set()
    assert cli("predict", model, out).stdout == cli("predict", model, loose).stdout
    query = ("--class", load_model(model).classes[0])
    assert cli("search", model, out, *query).stdout == cli("search", model, loose, *query).stdout
    assert "give --encoder" in cli("encode", loose, "--work", pets.work, fails=True).stderr


def test_an_encoder_is_known_by_what_it_learned(pets):
    stages = stages_of(pets)
    encoder = stages.features().encoder.load()
    identity = encoder_identity(encoder)
    assert stages.features(encoder=encoder).shards == []
    encoder.vocabularies_["sift"].mixture.means[0, 0] += 1
    assert encoder_identity(encoder) != identity
    assert sum(step.units for step in stages.features(encoder=encoder).shards) == 150


def test_joined_features_reuse_their_parts_and_equal_the_encoders_own(pets):
    stages = stages_of(pets)
    vectors, features = vectors_of(stages, "pixels+64k"), stages.features("pixels+64k")
    assert n_encoded(pets) == 300
    rows = np.array([140, 3, 77])
    expected = features.encoder.load().transform(stages.dataset.image_files(rows))
    np.testing.assert_allclose(vectors[rows], expected, atol=1e-5)
    np.testing.assert_array_equal(features.vectors[rows, 60:90], vectors[rows, 60:90])


def test_a_vocabulary_sees_only_the_given_rows(pets):
    stages, rows = stages_of(pets), np.arange(20, 40)
    (first, _) = stages.features(training=rows).vocabulary
    seen = [file.path for step in first.needs for file in step.call.keywords["images"].files]
    assert sorted(seen) == [file.path for file in stages.dataset.image_files(rows)]


@pytest.mark.parametrize("stage", ["extract", "encode"])
def test_an_image_that_changes_during_a_run_is_not_stored_under_its_old_key(pets, cli, stage):
    cli("clean", "--stage", stage, "--work", pets.work)
    stages = stages_of(pets)
    features = stages.features()
    step = (features.shards if stage == "encode" else features.vocabulary[0].needs)[0]
    shutil.copy(pets.images[-1], step.call.keywords["images"].files[0].path)
    with pytest.raises(FvpipeError, match="changed while this command ran"):
        stages.workspace.build([step])
    assert not step.file.path.exists()


def test_a_copy_of_a_training_image_leaves_the_test_but_is_exported(pets):
    before = stages_of(pets).dataset
    unseen = before.labelling.unseen[before.labelling.labels]
    tested, trained = (
        before.folder / before.paths[row] for row in (unseen.argmax(), unseen.argmin())
    )
    shutil.copy(tested, copy := trained.with_name("copy.jpg"))
    stages, names = (
        stages_of(pets),
        [p.relative_to(before.folder).as_posix() for p in (copy, tested)],
    )
    assert stages.twins == [names]
    assert set(stages.dataset.paths) == {*before.paths, names[0]} - {names[1]}
    message = pets.run("encode", "--features", "pixels", "--out", pets.folder / "v.h5").stderr
    assert " = ".join(names) in message
    assert read_record(pets.folder / "v.h5", "features").arrays["features"].shape == (151, 64)


def test_a_published_split_lists_its_copies_and_keeps_them(pets, monkeypatch):
    monkeypatch.setattr("fvpipe.datasets.dataset.Dataset.split_origin", "published")
    shutil.copy(pets.images[0], pets.images[-1])
    stages = stages_of(pets)
    assert len(stages.twins) == 1 and len(stages.dataset.paths) == 150


def test_identical_given_vectors_count_as_copies(given):
    with h5py.File(given.folder / "vectors.h5", "r+") as file:
        file["features"][399] = file["features"][0]
        expected = file["features"][()]
    vectors = vectors_of(stages_of(given))
    assert len(vectors) == 399
    np.testing.assert_array_equal(np.unique(vectors, axis=0), np.unique(expected, axis=0))


def test_a_box_outside_its_image_is_refused_or_skipped_and_listed(pets):
    names = [path.relative_to(pets.folder / "images").as_posix() for path in pets.images]
    rows = "".join(f"{name},{47 + (name == names[7])},0,9,9\n" for name in names)
    (pets.folder / "boxes.csv").write_text(f"path,x,y,width,height\n{rows}")
    pets.declare('boxes = "boxes.csv"')
    assert "holds none of the image" in pets.error("encode", "--features", "pixels")
    pets.run("encode", "--features", "pixels", "--skip-unreadable", "--out", pets.folder / "v.h5")
    assert json.loads(read_record(pets.folder / "v.h5", "features").facts["skipped"]) == [names[7]]


def test_a_name_that_is_not_utf_8_comes_back_from_exported_features(pets):
    odd = pets.images[0].with_name(os.fsdecode(b"caf\xe9.jpg"))
    try:
        pets.images[0].rename(odd)
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    pets.run("encode", "--features", "pixels", "--out", pets.folder / "v.h5")
    paths = read_record(pets.folder / "v.h5", "features").arrays["paths"]
    assert odd in [pets.folder / "images" / path for path in paths]
