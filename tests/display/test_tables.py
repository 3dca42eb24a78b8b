from dataclasses import replace

import pytest

from fvpipe.display.chance import chance_text
from fvpipe.display.latex import as_latex
from fvpipe.display.tables import (
    Entry,
    TextTable,
    as_csv,
    as_markdown,
    as_text,
    chance_entry,
    with_best,
)

ODD = "50% _a_ #1 {x} \\input ~^& mésange 鳥 ą --all " + "/very-long" * 12


def table(n_rows, n_columns, label="row"):
    entries = with_best([Entry(10 + column, 0.25, 26.9) for column in range(n_columns)])
    rows = [[f"set {row // 20}", label, *entries] for row in range(n_rows)]
    headers = ["Data set", "Method", *(f"Column {n}" for n in range(n_columns))]
    return TextTable(f"t{n_rows}x{n_columns}", "Title", headers, rows, grouped=True)


def test_the_best_is_marked_with_those_that_print_the_same():
    entries = with_best([Entry(3.04), Entry(None), Entry(2.96), Entry(2.9)])
    assert [each.best for each in entries] == [True, False, True, False]
    assert not with_best([Entry(1), Entry(None)])[0].best


def test_markdown_has_text_where_csv_has_numbers():
    assert "| 10.0 ± 0.2 (26.9) | **11.0** ± 0.2 (26.9) |" in as_markdown(table(1, 2))
    assert as_csv(table(1, 1)).splitlines() == [
        "Data set,Method,Column 0,Column 0 sd,Column 0 published",
        "set 0,row,10,0.25,26.9",
    ]


def test_a_table_as_wide_as_the_papers_fits_with_no_package(latex, tmp_path):
    latex(tmp_path, as_latex(table(4, 7)) + r"\ref{tab:t4x7}", preamble="")


def test_wide_long_and_oddly_named_tables_fit(latex, tmp_path):
    odd = replace(table(3, 2, ODD), title=ODD, caption=ODD, notes=[ODD])
    latex(tmp_path, r"\clearpage".join(map(as_latex, [table(2, 14), table(90, 6), odd])))


@pytest.mark.parametrize(
    ("n_classes", "text"), [(3, "33.3"), (200, "0.5"), (5000, "0.02"), (20_000, "0.005")]
)
def test_chance_is_never_rounded_to_nothing(n_classes, text):
    table = TextTable("t", "T", ["Chance"], [[chance_entry(100 / n_classes)]])
    assert chance_text(100 / n_classes) == as_text(table).split()[-1] == text
    assert as_csv(table).splitlines()[1].startswith(text)
