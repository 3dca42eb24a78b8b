import csv
import json
import re
import shutil

import pytest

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


def texts(project):
    files = (project.work / "report").glob("[a-z]*")
    return {f.name: f.read_text() for f in files if f.suffix in (".csv", ".md", ".tex", ".html")}


def test_everything_names_the_features_that_were_used(pets):
    printed = pets.run(
        "report", "--table", 1, "--table", 2, "--seeds", 1, "--features", "4k"
    ).stdout
    for name, text in (texts(pets) | {"terminal": printed}).items():
        assert "64k" not in text.lower(), name
        assert "4K" in text or name == "table2.csv", name
    assert [name for name in rows(pets, "table1")[0] if name.endswith("cont")] == ["4K cont"]


def test_no_note_speaks_of_what_is_not_there(given):
    printed = given.run("report", "--table", 2, "--seeds", 1).stdout
    for text in (printed, *texts(given).values()):
        assert not any(word in text for word in ("brackets", "±", "26.3", "64K"))
    given.declare('paper = "CUB"')
    given.run("report", "--table", 2, "--seeds", 1)
    assert all(word in texts(given)["table2.md"] for word in ("brackets", "other features"))


def test_only_the_best_of_each_measure_is_bold(given):
    given.run("report", "--table", 3, "--seeds", 1)
    (row,) = rows(given, "table3")
    best = [max(float(row[f"DAP{end}"]), float(row[f"ALE{end}"])) for end in ("", " AUC")]
    bold = re.findall(r"<b>(.*?)</b>", texts(given)["index.html"])
    assert list(map(float, bold)) == pytest.approx(best, abs=0.06)


def test_a_second_table_joins_the_first_on_the_page(given):
    folder = given.work / "report"
    given.run("report", "--table", 2, "--table", 3, "--seeds", 1)
    together, runs = texts(given), json.loads((folder / "runs.json").read_text())["runs"]
    shutil.rmtree(folder)
    given.run("report", "--table", 3, "--seeds", 1)
    (folder / "table3.tex").write_text("edited")
    given.run("report", "--table", 2, "--seeds", 1)
    assert texts(given) == together | {"table3.tex": "edited"}
    assert json.loads((folder / "runs.json").read_text())["runs"] == runs
    (folder / "table3.csv").unlink()
    given.run("report", "--table", 2, "--seeds", 1)
    assert 'id="table3"' not in texts(given)["index.html"]
    assert "also holds files of Table 3" in texts(given)["index.html"]


def test_the_whole_report_in_latex_and_in_a_browser(pets, latex):
    browser_path = shutil.which("chromium") or shutil.which("google-chrome")
    pets.declare(f"title = {json.dumps(HOSTILE)}")
    pets.run("report", "--seeds", 1, "--repeats", 1)
    names = {path.name for path in (pets.work / "report").iterdir()}
    assert {f"table{n}.{suffix}" for n in range(1, 8) for suffix in ("csv", "md", "tex")} <= names
    assert {f"figure{n}.png" for n in range(3, 7)} <= names
    inputs = "".join(f"\\input{{work/report/{n}}}\\clearpage" for n in names if n.endswith(".tex"))
    log = latex(pets.folder, inputs + r"\ref{tab:table1} \ref{fig:figure4}")
    assert all(f"figure{n}.pdf" in log for n in range(3, 7))
    assert b"/Subtype /Image" not in (pets.work / "report" / "figure5.pdf").read_bytes()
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
        assert all(word in page.inner_text("#summary") for word in ("Chance", "claims hold"))
        assert "One-vs-rest" in page.inner_text("#terms")
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 4
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.click("#figure5 summary")
        assert page.is_visible("#figure5 table")
