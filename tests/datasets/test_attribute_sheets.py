import re
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pytest

from fvpipe.datasets.class_tables import read_attributes, read_descriptions, read_new_classes
from fvpipe.datasets.hierarchy import read_hierarchy
from fvpipe.datasets.manifest import Manifest
from fvpipe.errors import FvpipeError
from fvpipe.files.sheets import to_csv

CLASSES = ("fox", "wolf", "bear", "hare")
VALUES = [[1, 0.5], [0, 2], [3, 1], [0, 4]]
ROWS = [(name, *values) for name, values in zip(CLASSES, VALUES, strict=True)]


@pytest.fixture
def save(tmp_path):
    def save(text, name="a.csv"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return save


def table(header, row):
    lines = [row.format(c=c, a=a, b=b, n=n, id=100 + 7 * n, sum=a + b, mean=(a + b) / 2)
             for n, (c, a, b) in enumerate(ROWS, 1)]  # fmt: skip
    return "\n".join([header, *lines, ""])


@pytest.mark.parametrize(
    "text",
    [
        table("class_id,class_name,red,big", "{id},{c},{a},{b}"),
        table("id,species,red,big", "{n},{c},{a},{b}"),
        table("Lfd,Tier,red,big", "{n},{c},{a},{b}"),
        table("Unnamed: 0,class,red,big,No.,taxonID", "{n},{c},{a},{b},{id},{id}"),
        table("class,Latin name,red,big,Total", "{c},L {c},{a},{b},{sum}"),
        table("class,red,big,Yhteensä", "{c},{a},{b},{sum}") + "Kaikki,4,7.5,11.5",
        table("class,red,big,Average", "{c},{a},{b},{mean}") + ",4,7.5,\nSource: a field guide",
        table("red,big,class", "{a},{b},{c}"),
        table("red\tbig", "{c}\t{a}\t{b}"),
        table('"red" "big"', '"{c}" {a} {b}'),
        table('"","class","red","big"', '"{n}","{c}",{a},{b}'),
        table("Made by,Ann,today\nclass,red,big", "00{n}_{c},{a},{b}"),
        "attribute,fox,wolf,bear,hare\nred,1,0,3,0\nbig,0.5,2,1,4",
        "class;red;big\nfox;100%;0,5\nwolf;no;2\nbear;3;1\nhare;0;4",
    ],
)
def test_ids_totals_and_the_sheets_form_leave_the_attributes_alone(save, text):
    classes, attributes = read_attributes(save(text), CLASSES)
    assert (classes, attributes.names) == (CLASSES, ("red", "big"))
    assert attributes.values.tolist() == VALUES


def test_attributes_that_only_sound_like_ids_or_totals_are_kept(save):
    text = table("class,number of legs,refractive index,mean", "{c},{id},{b},{a}")
    assert len(read_attributes(save(text), CLASSES)[1].names) == 3


def test_a_sheet_without_a_header_keeps_its_first_class(save):
    assert read_attributes(save(table("", "{c},{a},{b}")), CLASSES)[1].values.tolist() == VALUES


def test_a_bare_matrix_takes_its_names_from_a_list(save):
    matrix = save(table("", "  {a}   {b}"), "matrix.txt")
    with pytest.raises(FvpipeError, match="no class names"):
        read_attributes(matrix, CLASSES)
    save(table("", "     {n}\t{c}"), "classes.txt")
    save("1 red\n2 big", "predicates.txt")
    attributes = read_attributes(matrix, CLASSES[::-1])[1]
    assert (attributes.names, attributes.values.tolist()) == (("red", "big"), VALUES[::-1])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1.200;2,5", [1200, 2.5]),
        ("1,200;2,5", [1.2, 2.5]),
        ("1,200;2.5", [1200, 2.5]),
        ("1.200;0.125", [1.2, 0.125]),
        ("1.200;1.234.567", [1200, 1234567]),
        ("1.234,5;\u22123", [1234.5, -3]),
        ("1\xa0234,5;1'200", [1234.5, 1200]),
        ("1.200;950", None),
        ("1,200;950", None),
    ],
)
def test_other_cells_decide_between_thousands_and_decimals(save, cells, expected):
    path = save(f"class;kg;m\nfox;{cells}\n")
    if expected is None:
        with pytest.raises(FvpipeError, match=r'line 2: "kg" .* decimals or thousands'):
            read_attributes(path, ("fox",))
    else:
        np.testing.assert_allclose(read_attributes(path, ("fox",))[1].values, [expected], 1e-6)


@pytest.mark.parametrize(
    ("folder", "row"),
    [("00003", "3"), ("001_fox", "fox"), ("n02119789-kit_fox", "Kit fox"), ("KitFox", "kit fox")],
)
def test_numbered_and_joined_names_find_their_rows(save, folder, row):
    assert read_attributes(save(f"class,a\n{row},5"), (folder,))[0] == (folder,)


@pytest.mark.parametrize(("folder", "row"), [("A+", "A-"), ("10 euro", "20 euro"), ("C#", "C")])
def test_a_class_never_takes_a_different_classs_row(save, folder, row):
    with pytest.raises(FvpipeError, match=re.escape(folder)):
        read_attributes(save(f"class,a\n{row},5"), (folder,))


def test_the_visible_worksheet_is_read_and_a_damaged_workbook_is_named(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    sheets = {"old": [["class", "a"], ["fox", 9]], "cover": [["Read me"]]}
    for name, rows in (sheets | {"new": [["class", "a", "b"], ["fox", 1.234, "2,5"]]}).items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book["old"].sheet_state = "hidden"
    book.save(path)
    np.testing.assert_allclose(read_attributes(path, ("fox",))[1].values, [[1.234, 2.5]])
    with zipfile.ZipFile(path) as whole, zipfile.ZipFile(tmp_path / "cut.xlsx", "w") as cut:
        for name in whole.namelist():
            cut.writestr(name, whole.read(name)[: -40 if "sheet4" in name else None])
    with pytest.raises(FvpipeError, match=r"cut.xlsx: it is damaged"):
        read_attributes(tmp_path / "cut.xlsx", ("fox",))


def test_a_large_sheet_takes_a_few_times_its_size(save):
    row = ",".join(f"{value:.3f}" for value in np.random.default_rng(0).random(1000))
    header = ",".join(f"a{n}" for n in range(1000))
    path = save(f"class,{header}\n" + "".join(f"c{n},{row}\n" for n in range(400)))
    tracemalloc.start()
    read_attributes(path, ("c0", "c1"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * path.stat().st_size


def test_a_long_description_is_read_and_an_open_quote_is_refused(save):
    text = "word " * 30_000 + "end"
    assert read_descriptions(save(f"class,description\nfox,{text}"), ("fox",)) == {"fox": text}
    with pytest.raises(FvpipeError, match="line 2: a quotation mark"):
        read_descriptions(save('class,description\nfox,"red\nwolf,grey\n'), ("fox",))


def test_new_classes_come_in_the_models_attribute_order(save):
    path = save("id,class,big,red,description\n1,yeti,9,0,Tall\n2,elk,5,1,Horned\n")
    names, values, texts = read_new_classes(path, CLASSES, ("red", "big"), True)
    assert (names, values.tolist(), texts) == (
        ("elk", "yeti"),
        [[1, 5], [0, 9]],
        ["Horned", "Tall"],
    )
    with pytest.raises(FvpipeError, match="holds no class"):
        read_new_classes(save("class,red,big\nTotal,1,1"), CLASSES, ("red", "big"), False)


def test_written_names_are_inert_and_formulas_come_back_as_text(save):
    assert "\x1b" not in to_csv([["\x1b[2Jfox"]])
    assert read_attributes(save(to_csv([["class", "a"], ["=1+1", 2]])), ())[0] == ("=1+1",)


@pytest.mark.parametrize(
    "text",
    [
        "child,parent,note\n,,a remark\nfox,wild dog,\nwolf,Wild_dog,\nwild-dog,animal,",
        "wild dog,animal\nfox,wild dog\nwolf,wild dog",
        "parent,child\nwild dog,fox\nwild dog,wolf\nanimal,wild dog\nNA,animal",
        "order,family,species\nanimal,wild dog,fox\nanimal,wild dog,wolf",
    ],
)
def test_a_hierarchy_has_one_node_for_each_name_in_any_form(save, text):
    parents = read_hierarchy(Manifest(hierarchy=str(save(text))), ("fox", "wolf"))
    assert parents == {"fox": ["wild dog"], "wolf": ["wild dog"], "wild dog": ["animal"]}
