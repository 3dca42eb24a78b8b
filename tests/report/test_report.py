import csv
import json
import shutil

import pytest

from fvpipe.report.conclusions import outcome
from fvpipe.report.grid import select_exhibits
from fvpipe.report.results import _published
from fvpipe.settings import shipped

HOSTILE = "=1+1 <b>x</b> 50%_a é"


def rows(project, name):
    return list(csv.DictReader((project.work / "report" / f"{name}.csv").read_text().splitlines()))


def test_a_cell_is_the_mean_of_its_train_runs_beside_the_papers_figure(pets):
    pets.declare('paper = "CUB"')
    pets.run("report", "--table", 1, "--seeds", 2)
    assert pets.stages_redone_by("report", "--table", 1, "--seeds", 2) == set()
    options = ("--features", "4k", "--encoding", "binary", "--centre", "--no-l2")
    assert pets.stages_redone_by("train", *options) == set()
    first, second = (pets.train(*options, "--seed", seed)["class_accuracy"] for seed in (0, 1))
    row = rows(pets, "table1")[1]
    assert float(row["4K {0,1}"]) == pytest.approx((first + second) / 2, abs=0.01)
    assert float(row["4K {0,1} sd"]) == pytest.approx(abs(first - second) / 2**0.5, abs=0.01)
    assert row["4K {0,1} paper"] == "10.4"


def test_a_table_computes_only_what_it_needs(pets):
    before = pets.stored()
    pets.run("report", "--table", 2, "--seeds", 1)
    assert [stage for stage, *_ in pets.stored() - before] == ["train", "train"]


def test_a_missing_input_names_its_command_and_the_rest_is_made(given):
    assert (
        "fvpipe embed --dataset given --word-vectors"
        in given.run("report", "--table", 4, "--table", 1, "--seeds", 1).stdout
    )
    (row,) = rows(given, "table4")
    assert row["WLE"] == "" and float(row["HLE"]) > 0
    (given.folder / "v.txt").write_text("".join(f"c{n:05} {n % 3} {n % 7} 1\n" for n in range(25)))
    given.run("embed", "--word-vectors", given.folder / "v.txt")
    given.run("report", "--table", 4, "--seeds", 1)
    assert float(rows(given, "table4")[0]["WLE"]) > 0


def test_users_text_stays_text(pets):
    pets.declare(f"title = {json.dumps(HOSTILE)}")
    pets.run("report", "--table", 2, "--seeds", 1)
    folder = pets.work / "report"
    assert rows(pets, "table2")[0]["Data set"] == f"'{HOSTILE}"
    assert "&lt;b&gt;x&lt;/b&gt; 50%_a é" in (folder / "index.html").read_text()
    assert (
        r"\textless{}b\textgreater{}x\textless{}/b\textgreater{} 50\%\_a"
        in (folder / "table2.tex").read_text()
    )
    assert r"\<b\>x\</b\> 50%\_a" in (folder / "table2.md").read_text()


@pytest.mark.parametrize(
    ("gap", "alike", "expected"),
    [
        (3, False, "holds"),
        (-1, False, "within noise"),
        (-3, False, "fails"),
        (-2, True, "holds"),
        (4, True, "within noise"),
        (-5, True, "fails"),
    ],
)
def test_verdicts(gap, alike, expected):
    assert outcome(gap, 2, alike) == expected


def test_every_conclusion_and_published_figure_names_a_real_cell():
    cells = {
        (e.name, " ".join(row), column)
        for e in select_exhibits([], True)
        for row, column, _ in e.cells()
    }
    assert {(exhibit, row, column) for exhibit, _, row, column in _published()} <= cells
    for each in shipped("conclusions")["conclusions"]:
        for address in (address for pair in each["pairs"] for address in pair):
            assert (each["exhibit"], *address.rpartition(" | ")[::2]) in cells


def test_the_whole_page_in_a_browser(pets):
    browser_path = shutil.which("chromium") or shutil.which("google-chrome")
    pets.declare(f"title = {json.dumps(HOSTILE)}")
    pets.run("report", "--seeds", 1, "--repeats", 1)
    names = {path.name for path in (pets.work / "report").iterdir()}
    assert {f"table{n}.{suffix}" for n in range(1, 8) for suffix in ("csv", "md", "tex")} <= names
    assert {f"figure{n}.png" for n in range(3, 7)} <= names
    if not browser_path:
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser_path).new_page(
            viewport={"width": 400, "height": 800}
        )
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((pets.work / "report" / "index.html").as_uri())
        assert HOSTILE in page.inner_text("h1")
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 4
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.click("#figure5 summary")
        assert page.is_visible("#figure5 table")
