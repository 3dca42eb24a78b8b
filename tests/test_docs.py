"""The manual's commands and code run as written."""

import csv
import re
import shlex
import shutil
from pathlib import Path

import pytest

from fvpipe.datasets.class_tables import read_attributes

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), ROOT / "data" / "README.md"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True) for line in lines]


def test_the_tutorial_recognises_a_class_added_afterwards(pets, cli, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.chdir(home)
    header, *rows = csv.reader((pets.folder / "attributes.csv").read_text().splitlines())
    header[1], rows[0][0], rows[5][0] = "stripes", "fox", "zebra"
    shutil.copytree(pets.folder / "images", "photos")
    Path("photos/c00000").rename("photos/fox")
    Path("photos/fox/0.jpg").rename("photos/fox/01.jpg")
    Path("photos/c00005").rename("zebras")
    shutil.copy("zebras/5.jpg", "mystery.jpg")
    Path("new.csv").write_text("\n".join(map(",".join, [header, rows.pop(5)])))

    (init, *others), printed = commands("docs/tutorial.md"), []
    cli(*init[1:])
    assert "No attributes" in cli(*others[0][1:], fails=True).stderr  # the sheet is still empty
    Path("attributes.csv").write_text("\n".join(map(",".join, [header, *rows])))
    printed = [cli(*words[1:]).stdout for words in others]
    assert printed[1].startswith("photos/fox/01.jpg: fox") and Path("stripes.jpg").exists()
    assert "zebra" in printed[2]

    classes, attributes = read_attributes(Path("attributes.csv"), [])
    paths = sorted(Path("photos").glob("*/*"))
    seen = [path for path in paths if path.parent.name not in classes[:3]]
    names = {
        "attributes": dict(zip(classes, attributes.values, strict=True)),
        "unseen": classes[:3],
        "paths": seen,
        "labels": [path.parent.name for path in seen],
        "test_paths": paths[:10],
    }
    exec("\n".join(blocks("docs/python.md", "python")), names)
    assert set(names["predicted"]) <= set(classes[:3]) and len(names["best"].classes) == 3


def test_the_readmes_commands_run_in_an_empty_folder(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    makefile, outputs = (ROOT / "Makefile").read_text(), []
    for program, *arguments in commands("README.md"):
        if program == "make":
            assert f"\n{arguments[0]}:" in makefile
        elif program == "fvpipe" and "cub" not in arguments:  # CUB is a download
            outputs.append(cli(*arguments).stdout)
    accuracy, chance = re.search(r"([\d.]+)% mean.*chance ([\d.]+)", "".join(outputs)).groups()
    assert 2 * float(chance) < float(accuracy) < 100
    assert "Demo (synthetic)" in (tmp_path / "work" / "report" / "index.html").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
