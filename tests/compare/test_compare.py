import csv
import json
import re
import shlex
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import savemat

QUICK = ("--method", "ridge", "--method", "eszsl")
PAGE = Path(__file__).parents[2] / "docs" / "researchers.md"


@pytest.fixture
def project(given, monkeypatch):
    monkeypatch.chdir(given.folder)
    return given


def rows(project, *arguments):
    return list(map(json.loads, project.run("compare", "--json", *arguments).stdout.splitlines()))


def test_a_row_holds_the_means_of_what_train_prints(project):
    ridge, eszsl = rows(project, *QUICK, "--seeds", 2)
    before = project.stored()
    for protocol, keys in {
        "zero-shot": {"zero_shot": "class_accuracy"},
        "generalized": {name: name for name in ("unseen", "seen", "harmonic")},
    }.items():
        runs = [project.train(*QUICK[:2], "--protocol", protocol, "--seed", n) for n in (0, 1)]
        for ours, theirs in keys.items():
            assert ridge[ours] == pytest.approx(np.mean([run[theirs] for run in runs]))
    assert project.stored() == before
    assert (ridge["method"], ridge["features"], eszsl["method"]) == ("ridge", "given", "eszsl")
    assert ridge["unseen_uncalibrated"] < ridge["unseen"]
    assert ridge["seen_uncalibrated"] > ridge["seen"]
    for row in (ridge, eszsl):
        best = row["harmonic"] == max(ridge["harmonic"], eszsl["harmonic"])
        assert row["cells"]["harmonic"]["best"] == best


def test_each_cells_command_recomputes_it_from_nothing(project, cli):
    with h5py.File(next(project.folder.glob("*.h5"))) as file:
        np.save(name := "-it's $(mine); a.npy", file["features"][:, :20])
    arguments = ("--sweep", "sqrt=false,true", "--set", "class_penalty=1,3", "--no-l2")
    *_, row = rows(project, *QUICK, "--features", name, "--shots", 2, "--seeds", 2, *arguments)
    assert row["swept"] == {"sqrt": True}
    shutil.rmtree(project.work)
    for measure in ("zero_shot", "area", "shots_2"):
        cell = row["cells"][measure]
        again = json.loads(cli(*shlex.split(cell["command"])[1:]).stdout)
        assert again[measure] == pytest.approx(cell["mean"])
        chosen = cell["settings"]["runs"][1]["choices"][0]
        assert chosen["parts"][0]["transform"]["sqrt"] and "class_penalty" in chosen["settings"]


def test_what_a_method_cannot_do_is_empty_with_its_reason(project):
    methods = ("--method=ovr", "--method=dap", "--method=wle", "--sweep=centre=true,false")
    ovr, dap, wle, _ = rows(project, *methods, "--shots", 2, "--seeds", 1)
    assert ovr["zero_shot"] is None and "without images" in ovr["cells"]["seen"]["missing"]
    assert ovr["shots_2"] > 0 and dap["zero_shot"] > 0 and not dap["swept"]
    assert wle["shots_2"] is None and "word" in wle["cells"]["shots_2"]["missing"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method=esszl"], 'Did you mean "eszsl"'),
        (["--features=absent.npy"], "absent.npy"),
        (["--protocol=general"], "Unknown protocol"),
        (["--embedding=atributes"], 'Did you mean "attributes"'),
        (["--sweep=penalti=1,2"], 'Did you mean "penalty"'),
        (["--sweep=penalty=1,-2"], "cannot be -2"),
        (["--sweep=svd=many"], "not a valid integer"),
        (["--sweep=shots=1,2"], "use --shots"),
        (["--sweep=svd=2,3", "--svd=2"], "both swept and fixed"),
        (["--shots=0"], "not in the range"),
    ],
)
def test_a_mistake_stops_the_command_before_any_work(project, arguments, message):
    assert message in project.error("compare", *QUICK, *arguments) and not project.stored()


def test_fisher_vectors_and_a_file_stand_in_one_table_and_noise_is_called_worse(pets):
    np.save(noise := pets.folder / "noise.npy", np.random.default_rng(0).normal(size=(150, 9)))
    features = ("--features=64k", "--features", noise, "--protocol=full", "--seeds=1")
    good, bad = (row["cells"]["full"] for row in rows(pets, *QUICK[:2], *features))
    assert good["best"] and bad["p_value"] < 0.05 and bad["mean"] < 3 * bad["chance"]


def test_the_files_agree_keep_text_as_text_and_compile(project, latex):
    project.declare(
        'title = "=<script>&_% x"\npaper = "CUB"\nsplits.proposed.unseen = ["c00001", "c00002"]'
    )
    out, common = project.folder / "out", ("--seeds=1", "--split=proposed", "--published")
    methods = ("--method=ale", "--method=ovr", "--set=epochs=1,2,3", "--sweep=rate=0.01,0.1")
    first, *others = rows(project, *common, *methods, "--shots=1,2", "--out", out)
    assert others[-1]["published"] and others[-1]["other_images"]
    table = list(csv.DictReader((out / "compare.csv").read_text().splitlines()))
    assert float(table[0]["harmonic"]) == pytest.approx(first["harmonic"], abs=0.01)
    assert table[0]["title"].startswith("'=") and len(table) == 1 + len(others)
    page = (out / "index.html").read_text()
    for text in (page, (out / "compare.md").read_text()):
        assert f"{first['zero_shot']:.1f}" in text and "54.9‡" in text and "<script>" not in text
    assert page.count("<img") == 4
    plots = ("sweep", "shots", "epochs", "seen-unseen")
    latex(out, "".join(rf"\input{{{name}}}" for name in ("compare", *plots)) + r"\ref{tab:compare}")
    rows(project, *common, "--method=ridge", "--protocol=zero-shot", "--out", out)
    assert not list(out.glob("*.png"))


def test_the_manuals_method_scores_alike_inside_and_through_exported_files(project, cli):
    method, script = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    assert len([line for line in method.splitlines() if line]) <= 10
    Path("mine.py").write_text(method)
    commands = re.findall(r"^fvpipe (compare .*)", PAGE.read_text().replace("\\\n", ""), re.M)

    def run(word):
        words = shlex.split(next(each for each in commands if word in each))
        for name in {"--dataset", "--split", "--features", "--out"} & {*words}:  # CUB is a download
            del words[words.index(name) : words.index(name) + 2]
        return rows(project, *words[1:], "--seeds=1")

    table = run("mine:Mine")
    assert len(table) == 8 and all(row["zero_shot"] and row["area"] for row in table)
    run("--export")
    exec(method + script.replace("from mine import Mine", ""), {})
    run("--predictions")
    ours, theirs = rows(project, "--method=mine:Mine", "--set=alpha=1", "--predictions=theirs.npz")
    assert theirs["zero_shot"] == pytest.approx(ours["zero_shot"]) and ours["zero_shot"] > 30
    assert theirs["area"] == pytest.approx(ours["area"], abs=0.01)
    assert theirs["harmonic"] == pytest.approx(ours["harmonic_uncalibrated"])
    Path("index.html").symlink_to("mine.py")
    assert "this run reads" in project.error("compare", "--method=mine:Mine", "--out=.", "--force")


def test_an_export_hides_test_labels_and_predictions_are_checked(project):
    project.run("compare", "--export", "splits")
    with h5py.File("splits/zero_shot.h5") as split, h5py.File(next(Path().glob("*.h5"))) as file:
        assert not np.isin(split["y_train"], split["candidates"]).any()
        assert not any(name == "paths" or name.startswith("y_test") for name in split)
        found = (split["X_test"][:][:, None] == file["features"][:]).all(axis=2).argmax(axis=1)
        labels = file["labels"][:][found]
    assert (np.diff(found) < 0).mean() > 0.3

    def scored(**arrays):
        np.savez("p.npz", **arrays)
        return "compare", "--predictions", "p.npz"

    (row,) = rows(project, *scored(zero_shot=[labels, labels * 0])[1:])
    assert row["cells"]["zero_shot"]["by_seed"] == [100, 20] and row["harmonic"] is None
    savemat("p.mat", {"zero_shot": np.eye(25)[labels]})
    assert rows(project, "--predictions=p.mat")[0]["zero_shot"] == 100
    assert "80 x 25 scores" in project.error(*scored(zero_shot=labels[1:]))
    assert "count from 0" in project.error(*scored(zero_shot=labels + 1))
    assert "NaN" in project.error(*scored(zero_shot=np.full((80, 25), np.nan)))
    assert "Python objects" in project.error(*scored(zero_shot=labels.astype(object)))
    assert '"zero_shot", "generalized"' in project.error(*scored(scores=labels))
