"""The manual's commands and code run as written."""

import csv
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fvpipe.cli import main
from fvpipe.datasets.class_tables import read_attributes

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), ROOT / "data" / "README.md"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True) for line in lines]


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The tutorial's files. A photograph shows its class's attributes as patterns, with noise."""
    (home := tmp_path / "home").mkdir()
    monkeypatch.chdir(home)
    monkeypatch.setattr("fvpipe.stages.folder.default_features", lambda: "pixels")  # no download
    rng, (old, new) = np.random.default_rng(0), blocks("docs/tutorial.md", "csv")
    old += "".join(f"kind{n},{','.join(map(str, rng.integers(100, size=4)))}\n" for n in range(12))
    Path("attributes.csv").write_text(old)
    Path("new.csv").write_text(new)
    rows = csv.reader([*old.splitlines()[1:], *new.splitlines()[1:]])
    table = {name: np.array(values, float) for name, *values in rows}
    patterns = rng.normal(0, 0.5, (8, 8, 4))
    looks = {name: patterns @ (a - 50) + rng.normal(0, 10, (8, 8)) for name, a in table.items()}
    looks["seal"] = rng.normal(0, 40, (8, 8))

    def photograph(name, path):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        cells = np.clip(128 + looks[name] + rng.normal(0, 10, (8, 8)), 0, 255).astype(np.uint8)
        Image.fromarray(cells).resize((64, 64), 0).save(path, quality=95)

    for name in list(table)[:-1]:
        for number in range(12):
            photograph(name, f"photos/{name}/{number:02}.jpg")
        photograph(name, f"new/{name}.jpg")
    photograph("horse", "photos/fox/mistake.jpg")
    for path in ("more/seal/1.jpg", "more/seal/2.jpg", "more/seal/3.jpg", "seal.jpg"):
        photograph("seal", path)
    photograph("zebra", "mystery.jpg")
    Image.new("RGB", (64, 48)).save("new/black.jpg")
    return table


def accuracies(text):
    """Each printed accuracy, with its chance level."""
    return np.array(re.findall(r"([\d.]+)% mean.*chance ([\d.]+)", text), float)


def test_the_tutorial_does_what_it_says(home, cli):
    steps = [words[1:] for words in commands("docs/tutorial.md") if "--names" not in words]
    train, predict, _, review, _, seal, _, zebra, search = (cli(*words).stdout for words in steps)
    assert accuracies(train)[0, 0] > 90 and "weakest: fox (12 of 13 right)" in train
    assert "new/black.jpg: none of these (" in predict
    assert len(re.findall(r"new/(\w+).jpg: \1 >?\d+%", predict)) >= 12
    table = csv.DictReader(Path("answers.csv").read_text().splitlines())
    answers = {row["image"]: row["answer"] for row in table}
    expected = {Path("sorted", a or "declined", Path(image).name) for image, a in answers.items()}
    assert set(Path("sorted").glob("*/*")) == expected and len(expected) == 15
    assert "horse" in Path("answers.html").read_text()
    assert "mistake.jpg" in next(line for line in review.splitlines() if ".jpg" in line)
    assert seal.startswith("seal.jpg: seal ")
    assert "none of these" in cli("predict", "model.h5", "seal.jpg").stdout
    assert re.match(r"mystery.jpg: (.*\()?zebra >?\d+%", zebra) and "stripes" in zebra
    stripes = [home[Path(line).parent.name][1] for line in search.splitlines()]
    assert len(stripes) == 5 and min(stripes) > 60 and Path("stripes.jpg").exists()


def test_the_python_pages_code_runs(pets, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pets.train("--method", "prototypes", "--out", "model.h5")
    header, first, *_ = (pets.folder / "attributes.csv").read_text().splitlines()
    Path("new.csv").write_text(f"{header}\n{first.replace('c00000', 'zebra')}")
    shutil.copy(pets.images[15], "mystery.jpg")
    shutil.copytree(pets.images[0].parent, "more/seal")
    classes, attributes = read_attributes(pets.folder / "attributes.csv", [])
    seen = [path for path in pets.images if path.parent.name not in classes[:3]]
    names = {
        "attributes": dict(zip(classes, attributes.values, strict=True)),
        "unseen": classes[:3],
        "paths": seen,
        "labels": [path.parent.name for path in seen],
        "test_paths": pets.images[:30],
    }
    exec("\n".join(blocks("docs/python.md", "python")), names)
    assert np.mean(names["predicted"] == np.repeat(classes[:3], 10)) > 0.5
    assert names["best"].classes[0] == "c00001" and len(names["best"].classes) == 3


def test_the_readmes_commands_run_beside_a_folder_of_photographs(home, cli):
    makefile, outputs = (ROOT / "Makefile").read_text(), []
    for program, *arguments in commands("README.md"):
        if program == "make":
            assert f"\n{arguments[0]}:" in makefile
        elif program == "fvpipe" and not {"cub", "cub-crops", "--names"} & {*arguments}:
            outputs.append(cli(*arguments).stdout)  # the others need a download
    accuracy, chance = accuracies("".join(outputs)).T
    assert (accuracy > 2 * chance).all() and accuracy.min() < 100
    assert "Demo (synthetic)" in Path("work/report/index.html").read_text()


@pytest.mark.parametrize("name", main.commands)
def test_every_help_ends_in_examples_with_options_that_exist(cli, name):
    options, examples = cli(name, "--help").stdout.split("For example:")
    assert f"fvpipe {name}" in examples
    assert name == "status" or all(f"{o} " in options for o in re.findall(r"--[\w-]+", examples))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
