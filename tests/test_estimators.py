import tomllib

import h5py
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from fvpipe import FisherVectors, ImageVectors, LabelEmbeddingClassifier, load_model, save_model
from fvpipe.datasets.class_tables import read_attributes
from fvpipe.datasets.load import load_dataset
from fvpipe.datasets.manifest import read_manifest
from fvpipe.errors import FvpipeError


@parametrize_with_checks([LabelEmbeddingClassifier(), LabelEmbeddingClassifier(method="ovr")])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture
def parts(pets):
    labels = np.array([path.parent.name for path in pets.images])
    classes, attributes = read_attributes(pets.folder / "attributes.csv", sorted(set(labels)))
    recipe = tomllib.loads(pets.manifest.read_text())["features"]["64k"]
    return np.array(pets.images), labels, dict(zip(classes, attributes.values, strict=True)), recipe


def test_the_estimators_give_the_commands_vectors_and_accuracy(pets, parts):
    images, labels, embeddings, recipe = parts
    labelling = load_dataset(read_manifest(pets.manifest), pets.folder, pets.folder, None).labelling
    encoder = FisherVectors(recipe, n_jobs=1).fit(images[labelling.always_training])
    vectors, unseen = encoder.transform(images), labelling.unseen[labelling.labels]
    pets.run("encode", "--out", pets.folder / "v.h5")
    with h5py.File(pets.folder / "v.h5") as file:
        assert (file["features"][()] == vectors).all()
    ale = LabelEmbeddingClassifier(embeddings, candidates=sorted(set(labels[unseen])))
    accuracy = ale.fit(vectors[~unseen], labels[~unseen]).score(vectors[unseen], labels[unseen])
    assert 100 * accuracy == pytest.approx(pets.train()["accuracy"])


@pytest.mark.parametrize("method", ["ale", "eszsl", "conse"])
def test_the_estimator_its_file_and_the_command_give_the_same_scores(pets, parts, method):
    images, labels, embeddings, recipe = parts
    labelling = load_dataset(read_manifest(pets.manifest), pets.folder, pets.folder, None).labelling
    encoder = FisherVectors(recipe, n_jobs=1).fit(images[labelling.always_training])
    vectors, seen = encoder.transform(images), ~labelling.unseen[labelling.labels]
    classifier = LabelEmbeddingClassifier(embeddings, method=method).fit(
        vectors[seen], labels[seen]
    )
    save_model(make_pipeline(encoder, classifier), pets.folder / "python.h5")
    pets.train("--method", method, "--out", pets.folder / "command.h5")
    expected = classifier.decision_function(vectors)
    for name in ("python.h5", "command.h5"):
        model = load_model(pets.folder / name)
        np.testing.assert_allclose(model.decision_function(vectors), expected, atol=2e-3)
        np.testing.assert_allclose(
            model.probabilities(vectors), classifier.predict_proba(vectors), atol=5e-3
        )
        assert model.predict(images[:1])[0].classes[0] == classifier.predict(vectors[:1])[0]
        assert "\n" not in repr(model) and len(repr(model)) < 100
    right = classifier.predict(vectors) == labels  # among all 15 classes
    assert right[seen].mean() > 0.6 and right[~seen].mean() > 0.2


@pytest.fixture
def blobs():
    """Vectors of 12 classes that their embeddings describe."""
    rng = np.random.default_rng(0)
    phi, numbers = rng.normal(size=(12, 5)), np.arange(360) % 12
    names = np.array([f"class {number:02}" for number in range(12)])
    vectors = phi[numbers] @ rng.normal(size=(5, 20)) + rng.normal(size=(360, 20))
    return vectors, names[numbers], dict(zip(names, phi, strict=True))


def test_candidates_narrow_the_scores_so_that_unseen_classes_can_be_calibrated(blobs):
    vectors, labels, embeddings = blobs
    unseen = np.isin(labels, candidates := sorted(embeddings)[:3])
    classifier = LabelEmbeddingClassifier(embeddings, method="eszsl").fit(
        vectors[~unseen], labels[~unseen]
    )
    every = classifier.decision_function(vectors)
    assert list(classifier.set_params(candidates=candidates).classes_) == candidates
    np.testing.assert_allclose(classifier.decision_function(vectors), every[:, :3], atol=1e-4)
    calibrated = CalibratedClassifierCV(FrozenEstimator(classifier)).fit(
        vectors[unseen], labels[unseen]
    )
    assert calibrated.score(vectors[unseen], labels[unseen]) > 0.8


def test_cross_validation_over_images_and_over_classes(blobs):
    vectors, labels, embeddings = blobs
    classifier = LabelEmbeddingClassifier(embeddings, method="eszsl")
    classes = np.unique(labels)
    assert (
        CalibratedClassifierCV(classifier, cv=2).fit(vectors, labels).score(vectors, labels) > 0.7
    )
    for folds in (StratifiedKFold(2), GroupKFold(4)):
        options = {
            "cv": list(
                folds.split(vectors, labels, labels if isinstance(folds, GroupKFold) else None)
            )
        }
        predicted = cross_val_predict(classifier, vectors, labels, **options)
        scores = cross_val_predict(
            classifier, vectors, labels, method="decision_function", **options
        )
        assert (classes[scores.argmax(axis=1)] == predicted).all()
        assert np.mean(predicted == labels) > 0.4


def test_numbers_for_some_of_the_named_classes_are_refused(blobs):
    vectors, labels, embeddings = blobs
    kept = labels != min(embeddings)
    numbers = np.unique(labels[kept], return_inverse=True)[1]
    with pytest.raises(FvpipeError, match="Use the same labels in both"):
        LabelEmbeddingClassifier(embeddings, method="eszsl").fit(vectors[kept], numbers)


def test_random_state_takes_a_seed_or_a_generator(blobs):
    def scores(state):
        classifier = LabelEmbeddingClassifier(blobs[2], rate=0.1, epochs=1, random_state=state)
        return classifier.fit(*blobs[:2]).decision_function(blobs[0])

    assert (scores(np.random.RandomState(1)) == scores(np.random.RandomState(1))).all()
    assert (scores(1) == scores(1)).all() and (scores(1) != scores(2)).any()


def test_an_encoder_names_its_features_and_gives_data_frames(parts):
    pandas = pytest.importorskip("pandas")
    encoder = ImageVectors("pixels", n_jobs=1).set_output(transform="pandas")
    frame = encoder.fit_transform(pandas.DataFrame({"path": parts[0][:3]}, index=[7, 8, 9]))
    assert list(frame.columns) == list(encoder.get_feature_names_out())
    assert frame.shape == (3, 64) and list(frame.index) == [7, 8, 9]


def test_clone_pipeline_and_grid_search(parts):
    images, labels, embeddings, recipe = parts
    pipeline = make_pipeline(
        FisherVectors(recipe, n_jobs=1), LabelEmbeddingClassifier(embeddings, epochs=20)
    )
    grid = {"labelembeddingclassifier__rate": [1e-9, 0.1]}
    search = GridSearchCV(clone(pipeline), grid, cv=2).fit(images, labels)
    assert (
        search.best_params_ == {"labelembeddingclassifier__rate": 0.1} and search.best_score_ > 0.4
    )
