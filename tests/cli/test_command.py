import pytest

from fvpipe.errors import printable

CLEAR = "\x1b]0;title\x07\x9b2J"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["train", "--seed", "1", "--seed=2"], "--seed takes one value, but got 1 and 2"),
        (["train", "--centre", "--no-centre"], "--centre or --no-centre, not both"),
        (["status", "train", "--method", "ale", "--method", "dap"], "--method takes one value"),
    ],
)
def test_an_option_given_two_ways_is_refused(cli, words, message):
    assert message in cli(*words, fails=True).stderr


def test_an_option_may_be_repeated_with_one_value(given):
    assert given.train("--method", "ridge", "--seed", 1, "--seed", 1, "--json")["seed"] == 1


def test_control_characters_in_names_reach_neither_terminal_nor_table(given, cli):
    sheet, table = given.folder / "attributes.csv", given.folder / "embedding.csv"
    last = sheet.read_text().splitlines()[-1]
    sheet.write_text(f"{sheet.read_text()}{CLEAR}x,{last.partition(',')[2]}\n")
    given.declare(f'title = "{CLEAR.encode("unicode_escape").decode().replace("x", "u00")}"')
    result = given.run("embed", "--embedding", "attributes", "--out", table)
    error = cli("train", "--dataset", CLEAR, "--work", given.work, fails=True).stderr
    for text in (result.stdout, result.stderr, table.read_text(), error):
        assert "\\x1b]0;title\\x07" in text
        assert not set(text) & set("\x1b\x07\x9b")


def test_ordinary_text_is_printed_as_it_is():
    assert printable("mésange\t鳥\n") == "mésange\t鳥\n"
