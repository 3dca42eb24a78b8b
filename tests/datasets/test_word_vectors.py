import gzip

import numpy as np
import pytest

from fvpipe.datasets.corpus import sentences
from fvpipe.datasets.word_vectors import read_word_vectors
from fvpipe.errors import FvpipeError

TEXT = b"red_fox 1 2 3\nwolf 4 5 6.5\n"
DECOYS = "#wolf 9 9 9\nWolf. 9 9 9\n1.wolf 9 9 9\nwolf\xa02 9 9 9\nwolf\xa0 9 9 9\nwolf- 9 9 9\n"
EXPECTED = [[1, 2, 3], [4, 5, 6.5]]
FILES = {
    "glove.txt": TEXT,
    "glove.txt.gz": gzip.compress(TEXT),
    "spaced.txt": TEXT.replace(b"_", b" "),
    "decoys.vec": b"8 3\n" + DECOYS.encode() + TEXT,
    "pandas.csv": b",0,1,2\n" + TEXT.replace(b" ", b","),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("classes", [("Red fox", "Wolf"), ("01_red_fox", "02_wolf")])
def test_each_class_gets_its_own_tokens_vector(tmp_path, name, classes):
    (tmp_path / name).write_bytes(FILES[name])
    assert read_word_vectors(tmp_path / name, classes).tolist() == EXPECTED


@pytest.mark.parametrize("name", ["v.bin", "v.bin.gz"])
def test_binary_vectors_are_read_as_gensim_writes_them(tmp_path, name):
    vectors = pytest.importorskip("gensim.models").KeyedVectors(3)
    vectors.add_vectors(["wolf", "red_fox"], np.array(EXPECTED[::-1]))
    vectors.save_word2vec_format(str(tmp_path / name), binary=True)
    assert read_word_vectors(tmp_path / name, ("red fox", "wolf")).tolist() == EXPECTED


def test_classes_that_differ_by_case_or_a_sign_keep_their_own_vectors(tmp_path):
    (path := tmp_path / "v.txt").write_text("a 1 1\nA 2 2\nA+ 3 3\n")
    assert read_word_vectors(path, ("A", "a", "A+"))[:, 0].tolist() == [2, 1, 3]
    with pytest.raises(FvpipeError, match='no vector for "A-"'):
        read_word_vectors(path, ("A", "A-"))


def test_a_gzipped_corpus_is_read(tmp_path):
    (path := tmp_path / "corpus.txt.gz").write_bytes(gzip.compress(b"The red fox hunts.\n"))
    assert list(sentences(path, ("red fox",))) == ["the red_fox hunts"]
