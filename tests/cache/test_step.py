from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from fvpipe import FvpipeError
from fvpipe.cache.step import Step, digest, unkeyed
from fvpipe.cache.workspace import Workspace
from fvpipe.files.records import Record


@dataclass
class Settings:
    grid: tuple = (1, 2)
    earlier: object = None
    threads: object = unkeyed(default=1)
    weights_: object = field(default=None, init=False)


def total(settings):
    earlier = [file.facts()["total"] for file in (settings.earlier or {}).values()]
    return Record({"total": sum(settings.grid) + sum(earlier)})


def edit_while_reading(text):
    content = text.path.read_text()
    text.path.write_text(content + "!")
    return Record({"text": content})


def step(workspace, function, stage="sum", **arguments):
    return Step(workspace.cache, stage, "a test", partial(function, **arguments))


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "work", jobs=1)


def test_a_key_follows_every_field_that_is_not_unkeyed(workspace, monkeypatch):
    def key(settings):
        return step(workspace, total, settings=settings).key

    fitted = Settings()
    fitted.weights_ = np.ones(3)
    plain = key(Settings())
    assert key(Settings(threads=8)) == plain
    assert len({plain, key(Settings(grid=(1, 3))), key(fitted)}) == 3
    monkeypatch.setitem(globals(), "VERSION", 2)
    assert key(Settings()) != plain


def test_arrays_count_by_content_shape_and_type():
    values = np.arange(6).reshape(2, 3)
    assert digest(np.asfortranarray(values)) == digest(values)
    others = (values, values.reshape(3, 2), values.view(float), values[::-1])
    assert len(set(map(digest, others))) == 4


@pytest.mark.parametrize("value", [Path("a.csv"), lambda: 1, object()])
def test_what_could_change_unseen_is_not_keyed(value):
    with pytest.raises(TypeError, match="cannot be keyed"):
        digest(value)


def test_steps_among_the_arguments_are_made_first_and_arrive_as_files(workspace):
    first = step(workspace, total, "z", settings=Settings())
    second = step(workspace, total, "a", settings=Settings((10,), {"one": first}))
    workspace.build([second])
    assert second.file.facts() == {"total": 13}
    changed = replace(first, call=partial(total, settings=Settings((4,))))
    assert step(workspace, total, "a", settings=Settings((10,), {"one": changed})).key != second.key


def test_a_file_counts_by_content_alone(workspace, tmp_path):
    for name, text in (("a", "one"), ("b", "one"), ("c", "two")):
        (tmp_path / name).write_text(text)
    a, b, c = (digest(workspace.file(tmp_path / name)) for name in "abc")
    assert a == b != c


def test_a_step_whose_file_changes_as_it_runs_is_not_stored(workspace, tmp_path):
    (tmp_path / "a.txt").write_text("one")
    reader = step(workspace, edit_while_reading, text=workspace.file(tmp_path / "a.txt"))
    with pytest.raises(FvpipeError, match=r"a\.txt changed while this command ran"):
        workspace.build([reader])
    assert not list(workspace.cache.glob("sum/*"))
