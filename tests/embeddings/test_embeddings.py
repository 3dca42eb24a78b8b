import numpy as np
import pytest
from scipy.linalg import hadamard
from sklearn.cross_decomposition import CCA
from sklearn.feature_extraction.text import TfidfVectorizer

from fvpipe.arrays import as_matrix
from fvpipe.embeddings.attributes import Attributes
from fvpipe.embeddings.base import Descriptions
from fvpipe.embeddings.codes import HadamardCodes
from fvpipe.embeddings.fusion import CanonicalVariates
from fvpipe.embeddings.glyphs import Glyphs
from fvpipe.embeddings.hierarchy import ancestor_codes
from fvpipe.embeddings.lsa import LatentSemantics
from fvpipe.embeddings.phoc import ALPHABET, CharacterPyramid
from fvpipe.embeddings.transform import Transformed, TransformSpec
from fvpipe.errors import FvpipeError

rng = np.random.default_rng(0)
VALUES = as_matrix(rng.random((9, 6)) * 100)
TRAINING = np.arange(9) < 7


def described(values):
    return Descriptions(tuple(map(str, range(len(values)))), values)


def transformed(**spec):
    embedding = Transformed(Attributes(), TransformSpec(**spec))
    return embedding.fit(described(VALUES), TRAINING).transform(described(VALUES))


def test_binary_encodings_threshold_at_the_overall_mean():
    above = VALUES.mean() < VALUES
    assert (transformed(encoding="binary", l2=False) == above).all()
    assert (transformed(encoding="signed", l2=False) == 2 * above - 1).all()


def test_centring_uses_the_training_classes():
    roots = np.sqrt(VALUES)
    found = transformed(sqrt=True, centre=True, l2=False)
    np.testing.assert_allclose(found, roots - roots[:7].mean(axis=0), atol=1e-5)


def test_centred_binary_and_signed_are_equal_after_l2():
    binary, signed = (transformed(encoding=name, centre=True) for name in ("binary", "signed"))
    np.testing.assert_allclose(binary, signed, atol=1e-6)


def test_svd_keeps_the_leading_singular_values_and_sampling_keeps_columns():
    kept = np.linalg.svdvals(transformed(svd=2, l2=False))
    np.testing.assert_allclose(kept, np.linalg.svdvals(VALUES)[:2], rtol=1e-5)
    columns = {tuple(column) for column in transformed(sample=3, l2=False).T}
    assert len(columns) == 3 and columns < {tuple(column) for column in VALUES.T}


def test_whitening_shrinks_each_singular_value_by_its_formula():
    before = np.linalg.svdvals(VALUES)
    after = np.linalg.svdvals(transformed(whiten=True, l2=False))
    np.testing.assert_allclose(after, before / np.sqrt(before**2 + np.mean(before**2)), rtol=1e-4)


def test_hierarchy_gives_the_papers_figure_2():
    parents = {"2": ["1"], "3": ["1"], "4": ["2"], "5": ["2"], "6": ["3"], "7": ["3"]}
    assert ancestor_codes(list("4567"), parents)[0][2].tolist() == [1, 0, 1, 0, 0, 1, 0]
    with pytest.raises(FvpipeError, match="cycle"):
        ancestor_codes(["2"], parents | {"1": ["4"]})


def test_hadamard_codes_are_rows_of_sylvesters_matrix():
    assert (HadamardCodes(100).embed(described(range(11))) == hadamard(16)[:11]).all()


def test_lsa_keeps_the_tfidf_similarities():
    texts = ["red bird small", "red fish", "large bird of prey", "small small fish"]
    weights, found = (
        TfidfVectorizer(sublinear_tf=True).fit_transform(texts),
        LatentSemantics().embed(Descriptions((), texts=texts)),
    )
    np.testing.assert_allclose(found @ found.T, (weights @ weights.T).toarray(), atol=1e-5)


def test_cca_of_two_embeddings_agrees_with_scikit_learn():
    first = rng.normal(size=(60, 4))
    second = first[:, :3] * [2, 1, 0.3] + rng.normal(size=(60, 3))
    expected = CCA(2, tol=1e-12).fit_transform(first, second)
    parts = tuple(
        Transformed(Attributes().fit(described(each)), TransformSpec(l2=False))
        for each in (first, second)
    )
    axes = CanonicalVariates(parts, (1, 1), shrinkage=0).fit(described(first)).axes_
    for ours, theirs in zip((first @ axes[0], second @ axes[1]), expected, strict=True):
        assert all(abs(np.corrcoef(ours[:, k], theirs[:, k])[0, 1]) > 0.9999 for k in (0, 1))


def test_character_pyramid_places_each_letter():
    regions = CharacterPyramid().embed(Descriptions(("Abc",)))[0].reshape(14, 36)
    held = ["".join(ALPHABET[i] for i in np.flatnonzero(region)) for region in regions]
    assert held[:9] == ["ab", "bc", "a", "b", "c", "a", "b", "b", "c"]


def test_glyphs_are_seven_by_five():
    one, seven = Glyphs().embed(Descriptions(("1", "7"))).reshape(2, 7, 5)
    assert one[:, 2].all() and seven[0].all() and not seven[1:, 0].any()
