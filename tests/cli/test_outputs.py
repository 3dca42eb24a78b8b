import os
import subprocess
import sys

import click
import pytest

from fvpipe.cli import main, options
from fvpipe.errors import FvpipeError
from fvpipe.files.atomic import write_text
from fvpipe.files.ledger import LEDGER
from fvpipe.files.outputs import Output, Outputs

RIDGE = ("train", "--method", "ridge")


@pytest.fixture
def model(pets):
    pets.run("train", "--out", pets.folder / "m.h5")
    return pets.folder / "m.h5"


def test_a_contact_sheet_never_replaces_a_photograph(pets, model, cli):
    first, *others = pets.images[:4]
    search, before = ("search", model, "--like", others[0], "--sheet"), first.read_bytes()
    assert "did not write" in cli(*search, first, *others, fails=True).stderr
    assert "this run reads" in cli(*search, first, first.parent, "--force", fails=True).stderr
    assert "this run reads" in cli(*search, model, *others, "--force", fails=True).stderr
    assert first.read_bytes() == before


def test_a_sheet_among_the_searched_images_can_be_made_twice(pets, model, cli):
    folder = pets.images[0].parent
    search = ("search", model, folder, "--like", pets.images[0], "--top", 99)
    first, second = (cli(*search, "--sheet", folder / "best.jpg").stdout for _ in range(2))
    assert first == second


@pytest.mark.parametrize("spelling", ["itself", "dots", "link", "hard link"])
def test_force_never_replaces_a_file_of_the_data_set(pets, spelling):
    stored = pets.stored()
    for file in (pets.folder / "attributes.csv", pets.manifest, pets.images[-1]):
        name, before = pets.folder / f"other-{file.name}", file.read_bytes()
        if spelling == "link":
            name.symlink_to(file)
        elif spelling == "hard link":
            name.hardlink_to(file)
        else:
            name = file.parent / ".." / file.parent.name / file.name if spelling == "dots" else file
        assert "this run reads" in pets.error(*RIDGE, "--confusion", name, "--force")
        assert file.read_bytes() == before
    assert pets.stored() == stored


def test_an_output_is_ours_until_its_user_edits_it(given):
    out = given.folder / "confusion.csv"
    for _ in range(2):
        given.run(*RIDGE, "--confusion", out)
    written = out.read_text()
    out.write_text(written + "my note\n")
    assert "has changed since" in given.error(*RIDGE, "--confusion", out)
    assert out.read_text().endswith("my note\n")
    given.run(*RIDGE, "--confusion", out, "--force")
    assert out.read_text() == written


def test_the_demo_can_be_run_twice_without_naming_it(cli, tmp_path):
    words = ("embed", "--work", tmp_path, "--embedding", "attributes", "--out", tmp_path / "a.csv")
    assert cli(*words).stdout == cli(*words).stdout


def test_a_file_that_appears_during_the_run_is_kept(tmp_path):
    outputs = Outputs([Output("--out", tmp_path / "a.csv")])
    outputs.check([])
    (tmp_path / "a.csv").write_text("mine")
    with outputs.watched(), pytest.raises(FvpipeError, match="did not write"):
        write_text(tmp_path / "a.csv", "theirs")
    assert (tmp_path / "a.csv").read_text() == "mine"


def test_impossible_outputs_are_refused_before_any_work(given):
    out, pipe = given.folder / "x", given.folder / "pipe"
    os.mkfifo(pipe)
    assert "both name" in given.error(*RIDGE, "--out", out, "--confusion", out)
    assert "cannot write" in given.error(*RIDGE, "--out", given.manifest / "m.h5")
    assert "not an ordinary file" in given.error(*RIDGE, "--out", pipe, "--force")
    assert "its own use" in given.error(*RIDGE, "--out", given.work / "cache" / "m.h5")
    assert not given.stored()


def test_a_model_is_known_without_the_list(pets, model):
    (pets.folder / LEDGER).unlink()
    inode = model.stat().st_ino
    pets.run("train", "--out", model)
    assert model.stat().st_ino != inode


def test_a_report_of_the_first_release_is_ours_but_for_edited_files(tmp_path):
    texts = {"table1.csv": "a", "runs.json": "{}", "index.html": "<title>Label embedding on x"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
        os.utime(tmp_path / name, (1000, 1000))
    outputs = Outputs([Output("--out", tmp_path, tuple(texts))])
    with outputs.watched():
        write_text(tmp_path / "runs.json", "[]")
    outputs.check([])
    (tmp_path / "table1.csv").write_text("b")
    with pytest.raises(FvpipeError, match=r"table1\.csv"):
        outputs.check([])


def test_a_report_does_not_replace_a_users_page(given):
    (given.folder / "index.html").write_text("my site")
    assert "index.html" in given.error("report", "--table", 2, "--out", given.folder)
    assert not given.stored()


def test_a_closed_stdout_does_not_cost_the_output(given):
    reader, writer = os.pipe()
    os.close(reader)
    words = [*RIDGE, *given.where, "--jobs", "1", "--out", given.folder / "m.h5"]
    command = [sys.executable, "-m", "fvpipe", *words]
    ended = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True, check=False)
    os.close(writer)
    assert (given.folder / "m.h5").exists()
    assert "Error" not in ended.stderr


def test_every_path_option_says_whether_it_is_read_or_written():
    """A new option must be an OutputPath, EXISTING or IMAGES, or the rule would not cover it."""
    never_replace = {"init out", "fetch to", "predict sort_into"}
    for command in main.commands.values():
        for option in command.params:
            kind, name = option.type, f"{command.name} {option.name}"
            assert not isinstance(kind, click.File), name
            if isinstance(kind, click.Path) and not isinstance(kind, options.OutputPath):
                is_read = kind.exists or kind is options.IMAGES or option.name in ("work", "root")
                assert is_read or name in never_replace, name
