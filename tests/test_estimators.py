import tomllib

import h5py
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from fvpipe import FisherVectors, LabelEmbeddingClassifier
from fvpipe.datasets.class_tables import read_attributes
from fvpipe.datasets.load import load_dataset
from fvpipe.datasets.manifest import read_manifest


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
