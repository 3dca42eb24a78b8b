"""One suite for every method, class embedding and encoder."""

from dataclasses import replace

import numpy as np
import pytest

from fvpipe.arrays import as_matrix, unit_rows
from fvpipe.cache.workspace import Workspace
from fvpipe.datasets.manifest import Manifest
from fvpipe.embeddings.base import Descriptions
from fvpipe.embeddings.catalogue import SOURCES
from fvpipe.embeddings.fusion import CanonicalVariates, Concatenation
from fvpipe.embeddings.transform import Transformed, TransformSpec
from fvpipe.encoders.recipes import find_encoder
from fvpipe.errors import FvpipeError
from fvpipe.evaluation.splits import hold_out_images
from fvpipe.files.objects import flatten, restore
from fvpipe.methods.calibration import Calibrated
from fvpipe.methods.eszsl import Eszsl
from fvpipe.methods.late_fusion import LateFusion
from fvpipe.methods.ridge import Ridge
from fvpipe.methods.search import Search
from fvpipe.selection.options import declare_run
from fvpipe.settings import shipped
from fvpipe.solvers.dual import GramRows
from fvpipe.stages.embed import EmbedStage
from fvpipe.stages.registry import open_datasets
from fvpipe.stages.stages import Stages

rng = np.random.default_rng(0)
PHI = as_matrix(rng.random((14, 16)) < 0.5)
LABELS = np.arange(400) % 12  # two classes have no images
VECTORS = unit_rows(
    as_matrix((PHI[LABELS] - 0.5) @ rng.normal(size=(16, 40)) + rng.normal(size=(400, 40)))
)
TRAIN, TEST = np.arange(240), np.arange(240, 400)


def through_a_file(part):
    arrays = {}
    return restore(flatten(part, arrays), arrays)


def declared_methods():
    runs = (declare_run(Manifest(), method=name, protocol="full") for name in shipped("methods"))
    return {repr(replace(run.learner)): (run.method, run.learner) for run in reversed(list(runs))}


METHODS = dict(declared_methods().values()) | {
    "search": Search(method=Ridge(), validation=hold_out_images(LABELS[TRAIN], 1, rng)),
    "calibration": Calibrated(method=Eszsl(), offset=0.1),
    "late fusion": LateFusion(methods=(Ridge(), Eszsl()), widths=(7, 9)),
}


@pytest.mark.parametrize("name", METHODS)
def test_a_method(name):
    method, phi = METHODS[name], PHI
    if name == "ovr":
        phi = np.eye(14, dtype=np.float32)
    elif name == "synthesis":
        phi = np.stack([VECTORS[TRAIN][LABELS[TRAIN] == c % 12].mean(axis=0) for c in range(14)])
    elif name == "ale-phi":
        method = replace(method, warm_start=(METHODS["ale"], phi))
    train, test = GramRows(VECTORS, VECTORS @ VECTORS.T).split(TRAIN, TEST)
    before, fitted = (VECTORS.copy(), phi.copy()), replace(method).fit(train, LABELS[TRAIN], phi)
    scores = fitted.decision_function(test)
    assert scores.shape == (160, 14) and np.isfinite(scores).all()
    assert np.mean(scores[:, :12].argmax(axis=1) == LABELS[TEST]) > 0.8  # chance is 1 in 12
    np.testing.assert_equal((VECTORS, phi), before)
    same = {"atol": 1e-3 * np.abs(scores).max()}
    np.testing.assert_allclose(
        fitted.decision_function(test, np.array([3, 13])), scores[:, [3, 13]], **same
    )
    np.testing.assert_array_equal(
        replace(method).fit(train, LABELS[TRAIN], phi).decision_function(test), scores
    )
    if method.uses_gram:
        return
    stored = through_a_file(fitted)
    np.testing.assert_allclose(stored.decision_function(VECTORS[TEST]), scores, **same)
    np.testing.assert_allclose(stored.decision_function(VECTORS[TEST[:1]]), scores[:1], **same)
    grown = stored.with_classes(phi[13:]).decision_function(VECTORS[TEST])
    np.testing.assert_allclose(grown, scores[:, [*range(14), 13]], **same)
    on_arrays = replace(method).fit(VECTORS[TRAIN], LABELS[TRAIN], phi)
    assert np.mean(on_arrays.decision_function(VECTORS[TEST]).argmax(1) == scores.argmax(1)) > 0.95


@pytest.fixture(scope="module")
def embed_stages(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("work"), jobs=1)
    datasets, _ = open_datasets(workspace, ["demo", "digits"])
    return {dataset.name: EmbedStage(Stages(workspace, dataset)) for dataset in datasets}


def source_and_descriptions(embed_stages, name):
    stage = embed_stages["digits" if name in ("glyphs", "synthesis") else "demo"]
    run = declare_run(stage.dataset.manifest, method="ale", protocol="full")
    arguments = next(iter(stage.steps(name, run).values())).call.keywords
    return replace(arguments["source"]), arguments["descriptions"]


def some_classes(descriptions, rows, suffix=""):
    names, values, columns, texts = vars(descriptions).values()
    texts = tuple(texts[row] for row in rows) if texts else ()
    names = tuple(names[row] + suffix for row in rows)
    return Descriptions(names, None if values is None else values[rows], columns, texts)


def check_embedding(embedding, descriptions):
    rows = embedding.fit(descriptions).transform(descriptions)
    assert rows.dtype == np.float32 and len(rows) == len(descriptions.names)
    assert np.isfinite(rows).all() and len(np.unique(rows, axis=0)) > len(rows) / 2
    np.testing.assert_allclose(
        embedding.transform(some_classes(descriptions, [5, 2])), rows[[5, 2]], atol=1e-5
    )
    if all(source.extends for source in embedding.sources):
        new = through_a_file(embedding).transform(some_classes(descriptions, [5, 2]))
        np.testing.assert_allclose(new, rows[[5, 2]], atol=1e-5)
    else:
        with pytest.raises(FvpipeError, match="new classes"):
            embedding.transform(some_classes(descriptions, [5], " twin"))


@pytest.mark.parametrize("name", [name for name in SOURCES if name not in ("names", "none")])
def test_a_source_of_class_embeddings(embed_stages, name, request):
    if name == "text":
        pytest.importorskip("sentence_transformers")
    check_embedding(*source_and_descriptions(embed_stages, name))


@pytest.mark.parametrize("fusion", [Concatenation, CanonicalVariates])
def test_a_wrapped_class_embedding(embed_stages, fusion):
    source, descriptions = source_and_descriptions(embed_stages, "attributes")
    specs = (
        TransformSpec("signed", sample=20, svd=9),
        TransformSpec(sqrt=True, centre=True, whiten=True),
    )
    check_embedding(
        fusion(tuple(Transformed(source, spec) for spec in specs), (1, 0.5)), descriptions
    )


@pytest.mark.parametrize("name", [*shipped("features"), "pixels+4k"])
def test_an_encoder(pets, name):
    if name == "deep":
        pytest.importorskip("transformers")
    small = {"gaussians": 4, "sample": 2000, "iterations": 2}
    own = {key: small for key, table in shipped("features").items() if "kind" not in table}
    encoder = find_encoder(name, own).pinned().fit(pets.images[::30])
    vectors = encoder.transform(pets.images[:3])
    assert vectors.shape == (3, encoder.size) and vectors.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert (vectors @ vectors.T)[0, 1] < 0.999
    assert through_a_file(encoder).transform(pets.images[2:3])[0] @ vectors[2] > 0.9999


def test_a_method_s_sizes_of_codes_go_when_its_codes_are_replaced():
    def sizes(embedding):
        return declare_run(Manifest(), method="wsabie", protocol="full", embedding=embedding).dims

    assert sizes("attributes") == () and sizes("hadamard") == sizes(None) == (64, 256)
