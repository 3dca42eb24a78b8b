import bz2
from importlib.resources import files

import numpy as np
import openpyxl
import pytest

from fvpipe.datasets.class_tables import read_attributes
from fvpipe.datasets.corpus import sentences
from fvpipe.datasets.hierarchy import read_hierarchy
from fvpipe.datasets.manifest import Manifest, read_manifest
from fvpipe.datasets.word_vectors import read_word_vectors
from fvpipe.errors import FvpipeError
from fvpipe.files.sheets import read_sheet

CLASSES = ("001.Black_footed_Albatross", "grizzly+bear")
CLEAN = "class,big,brown\nblack-footed albatross,1.5,0\nGrizzly Bear,90,74.25\n"


def read(tmp_path, text, classes=CLASSES):
    (tmp_path / "a.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_attributes(tmp_path / "a.csv", classes)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN + "Total,91.5,74.25",
        "id,class,big,brown,Notes\n7,black-footed albatross,1.5,0,ok\n8,Grizzly Bear,90,74.25,\n",
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "My animals\n\n" + CLEAN.replace("\n", "\n,,\n"),
        "My animals, 2024,\n" + CLEAN.replace("\n", ",,\n"),
        "class,big,brown\nGrizzly Bear,90,74.25\nblack-footed albatross,1.5,no\n",
        ",CLASS,big,brown\n0,black-footed albatross,1.5,0\n1,Grizzly Bear,90,74.25\n",
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_result(tmp_path, text):
    classes, attributes = read(tmp_path, text)
    assert (classes, attributes.names) == (CLASSES, ("big", "brown"))
    assert attributes.values.tolist() == [[1.5, 0], [90, 74.25]]


def test_a_workbook_gives_the_clean_result(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["Title"],
        [],
        ["class", "big"],
        ["grizzly bear", 90],
        ["Black footed albatross", 1.5],
    ):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read_attributes(tmp_path / "a.xlsx", CLASSES)[1].values.tolist() == [[1.5], [90]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("Grizzly", "Grizly"), r'a.csv, line 3: .*Did you mean "grizzly\+bear"'),
        (CLEAN + "grizzly_bear,1,2", "line 4: .* is repeated; line 3"),
        (CLEAN.replace("90", ""), 'line 3: "big" is empty'),
        (CLEAN.replace("90", "many"), 'line 3: "big" is "many", not a number'),
        (CLEAN.replace("90", "nan"), "not a number"),
        (
            CLEAN.replace("90", '"1,234"').replace(".5", "").replace(".25", ""),
            "decimals or thousands",
        ),
        (CLEAN.replace("brown", "big"), '"big" is repeated'),
        (CLEAN.replace("Grizzly Bear,90,74.25\n", ""), 'no row for "grizzly'),
        (CLEAN.replace("big", "é").encode("cp1252"), "line 1: not UTF-8"),
        ("", "needs a header"),
    ],
)
def test_a_bad_table_is_an_error_that_names_the_place(tmp_path, text, message):
    with pytest.raises(FvpipeError, match=message):
        read(tmp_path, text)


def test_classes_that_would_collide_need_exact_names(tmp_path):
    assert read(tmp_path, "class,a\nC++,2\nC,1\n", ("C", "C++"))[1].values.tolist() == [[1], [2]]
    with pytest.raises(FvpipeError, match="could be any of"):
        read(tmp_path, "class,a\nsea_lion,1\nSea lion,2\n", ("Sea lion", "sea-lion"))


def test_a_row_without_images_is_a_described_class(tmp_path):
    assert read(tmp_path, CLEAN + "yeti,99,0")[0] == (*CLASSES, "yeti")


def test_word_vectors_by_phrase_or_by_words_and_never_zero(tmp_path):
    path = tmp_path / "v.txt"
    path.write_text("4 2\ngrizzly 1 0\nbear 0 1\nBlack-footed_albatross 3 4\nyeti 0 0\n")
    np.testing.assert_allclose(read_word_vectors(path, CLASSES), [[3, 4], [0.5, 0.5]])
    with pytest.raises(FvpipeError, match='no vector for "yeti", "sea bear"'):
        read_word_vectors(path, ("yeti", "bear", "sea bear"))


def test_a_wikipedia_dump_keeps_class_names_as_phrases(tmp_path):
    pytest.importorskip("gensim")
    page = "<page><title>B</title><ns>0</ns><id>1</id><revision><text>{{x}}'''Grizzly bears''' [[eat]].</text></revision></page>"  # noqa: E501
    dump = f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/">{page}</mediawiki>'
    (path := tmp_path / "wiki.xml.bz2").write_bytes(bz2.compress(dump.encode()))
    assert list(sentences(path, CLASSES)) == ["grizzly_bear eat"]


def test_synsets_with_a_wordnet_folder(tmp_path):
    nouns = {
        "00000001": ("animal", "000"),
        "00000002": ("bear", "001 @ 00000001 n 0000"),
        "00000003": ("bird", "001 @ 00000001 n 0000"),
    }
    (tmp_path / "data.noun").write_text(
        "  1 licence\n"
        + "".join(f"{o} 05 n 01 {w} 0 {up} | gloss\n" for o, (w, up) in nouns.items())
    )
    (tmp_path / "index.noun").write_text(
        "".join(f"{w} n 1 1 @ 1 0 {o}  \n" for o, (w, _) in nouns.items())
    )
    (tmp_path / "s.tsv").write_text("grizzly bear\tn00000002\nblack footed albatross\tbird.n.01\n")
    parents = read_hierarchy(
        Manifest(synsets=str(tmp_path / "s.tsv"), wordnet=str(tmp_path)), CLASSES
    )
    assert parents == dict.fromkeys(CLASSES, ["animal.n.01"]) | {"animal.n.01": []}  # noqa: RUF024


@pytest.mark.parametrize(("name", "n_classes", "n_nodes"), [("awa", 50, 106), ("cub", 200, 294)])
def test_the_shipped_trees_have_the_documented_sizes(name, n_classes, n_nodes):
    path = files("fvpipe.data") / f"{name}-wordnet.csv"
    sheet = read_sheet(path)
    classes = sorted(
        {name for name, how in zip(sheet.cells(0), sheet.cells(3), strict=True) if how}
    )
    parents = read_hierarchy(Manifest(hierarchy=str(path)), classes)
    assert (len(classes), len(set(parents).union(*parents.values()))) == (n_classes, n_nodes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('imagse = "a"', 'unknown setting "imagse". Did you mean "images"'),
        ("images = 3", "images is 3; it must be text"),
        ('images = "C:\\Users"', "line 1"),
        ("images = “a”", "straight quotes"),
    ],
)
def test_a_bad_manifest_names_the_cause(tmp_path, text, message):
    (tmp_path / "m.toml").write_text(text)
    with pytest.raises(FvpipeError, match=message):
        read_manifest(tmp_path / "m.toml")
