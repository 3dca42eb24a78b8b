import errno
import os
import shutil
from pathlib import Path

import h5py
import pytest
from PIL import Image, ImageOps

from bench.kills import cache_contents
from fvpipe import progress
from fvpipe.cache import checks
from fvpipe.cache.resources import cgroup_limits, parse_size
from fvpipe.cache.workspace import Workspace
from fvpipe.stages import gram

FORMAT_1 = Path(__file__).parents[1] / "formats" / "1"
EVERYTHING = {"extract", "fit", "encode", "gram", "train"}


def retouch(path):
    """Another picture under the same name and modification time."""
    before = path.stat()
    ImageOps.mirror(Image.open(path)).save(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_new_step_size_reruns_only_training(pets):
    assert pets.stages_redone_by("train") == set()
    assert pets.stages_redone_by("train", "--set", "rate=0.05") == {"train"}


def test_touching_or_moving_images_recomputes_nothing(pets):
    os.utime(pets.images[20])
    (pets.folder / "images").rename(pets.folder / "moved")
    pets.manifest.write_text(pets.manifest.read_text().replace('"images"', '"moved"'))
    assert pets.stages_redone_by("train") == set()


def test_replacing_an_image_redoes_what_depends_on_it(pets):
    retouch(pets.images[0])
    assert pets.stages_redone_by("train") == {"encode", "gram", "train"}
    for path in pets.images[10:20]:
        retouch(path)
    assert pets.stages_redone_by("train") == EVERYTHING


def test_attribute_rows_in_another_order_change_nothing(pets):
    header, *rows = (pets.folder / "attributes.csv").read_text().splitlines()
    (pets.folder / "attributes.csv").write_text("\n".join([header, *rows[::-1]]))
    assert pets.stages_redone_by("train") == set()


@pytest.mark.parametrize("stage", ["extract", "fit", "encode", "embed", "train"])
def test_a_truncated_or_flipped_file_alone_is_redone(pets, stage):
    expected, path = cache_contents(pets.work), min(pets.work.glob(f"cache/{stage}/*.h5"))
    whole = path.read_bytes()
    for damaged in (whole[:-100], whole[:-100] + bytes([whole[-100] ^ 1]) + whole[-99:]):
        path.write_bytes(damaged)
        before = pets.stored()
        pets.run(stage, *([] if stage == "embed" else ["--features", "64k"]))
        assert len(pets.stored() - before) == 1 and cache_contents(pets.work) == expected


def test_encoding_4k_and_64k_together_equals_encoding_each(pets, cli):
    pets.run("encode", "--features", "4k")
    separately = cache_contents(pets.work)
    cli("clean", "--stage", "encode", "--work", pets.work)
    pets.run("encode")
    assert cache_contents(pets.work) == separately


def test_the_gram_matrix_from_blocks_is_the_whole_product(given, monkeypatch):
    monkeypatch.setattr(gram, "BLOCK", 150)
    monkeypatch.setattr(gram, "SLAB", 250)
    monkeypatch.setattr(gram, "STRIPE", 70)
    given.train()
    with (
        h5py.File(given.folder / "vectors.h5") as file,
        h5py.File(*given.work.glob("cache/gram/*")) as stored,
    ):
        assert abs(stored["gram"][()] - file["features"][()] @ file["features"][()].T).max() < 1e-5
    assert not list(given.work.glob("cache/gram-block/*"))


def test_the_work_folder_remembers_its_data_sets(pets, given, cli):
    pets.run("embed")
    cli("embed", "--dataset", given.manifest, "--work", pets.work)
    assert len(cli("train", "--json", "--work", pets.work).stdout.splitlines()) == 2
    assert "pets" in cli("train", "--dataset", "pets", "--work", pets.work).stdout


def test_status_says_what_would_run_and_why_without_running_it(pets):
    before = pets.stored()
    assert "would compute nothing" in pets.run("status").stdout
    assert "settings changed" in pets.run("status", "train", "--set", "rate=0.5").stdout
    retouch(pets.images[0])
    report = pets.run("status").stdout
    assert "images changed" in report and "Memory: about" in report and "Disk: about" in report
    assert "never made" in pets.run("status", "report", "--table", "1").stdout
    assert "`fvpipe review` would compute" in pets.run("status", "review").stdout
    assert pets.stored() == before


def test_a_run_that_cannot_fit_is_refused_with_the_figures(pets, monkeypatch):
    before = pets.stored()
    assert "the budget is 100.0 MB" in pets.error("train", "--features", "4k", "--memory", "100MB")
    monkeypatch.setattr(Workspace, "free_disk", 1000)
    assert "of disk" in pets.error("train", "--features", "4k")
    assert pets.stored() == before


def test_clean_removes_only_what_fvpipe_wrote(pets, cli):
    own = [pets.work / "notes.txt", pets.work / "cache" / "encode" / "mine.h5"]
    for path in own:
        path.write_text("keep")
    before = pets.stored()
    assert "Would remove" in cli("clean", "--dry-run", "--work", pets.work).stdout
    assert pets.stored() == before
    cli("clean", "--work", pets.work)
    assert [name for _, name, _ in pets.stored()] == ["mine.h5"] and own[0].exists()


def test_cgroup_limits_come_from_every_ancestor(tmp_path):
    files = {
        "job/memory.max": "4000",
        "job/step/memory.max": "max",
        "memory/old/memory.limit_in_bytes": "3000",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    (tmp_path / "cgroup").write_text("0::/job/step\n4:memory:/old\n3:cpu:/other\n")
    assert cgroup_limits(tmp_path / "cgroup", tmp_path) == [4000, 3000]
    assert (parse_size("1.5 GB"), parse_size("2GiB")) == (1.5e9, 2**31)


def test_a_file_that_decays_untouched_is_found_the_next_day(given, monkeypatch):
    monkeypatch.setattr(checks, "stamp", lambda path: [path.exists()])
    given.train()
    (path,) = given.work.glob("cache/embed/*.h5")
    path.write_bytes(path.read_bytes().replace(b"c00003", b"c00002"))
    assert given.stages_redone_by("embed", "--embedding", "attributes") == set()
    monkeypatch.setattr(checks, "TRUSTED_SECONDS", 0)
    assert given.stages_redone_by("embed", "--embedding", "attributes") == {"embed"}


def test_clean_unused_frees_only_what_no_step_can_ask_for(given, cli, monkeypatch):
    given.train()
    before = given.stored()
    shutil.copy(FORMAT_1 / "encode.h5", given.work / "cache" / "encode" / f"{'0' * 32}.h5")
    cli("clean", "--unused", "--work", given.work)
    assert given.stored() == before
    monkeypatch.setattr(gram, "VERSION", 99, raising=False)
    cli("clean", "--unused", "--work", given.work)
    assert [stage for stage, *_ in before - given.stored()] == ["gram"]


def test_a_mount_without_locks_works_with_a_warning(given, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", no_locks)
    result = given.run("train", "--json")
    assert f"{given.work} cannot be locked" in result.stderr and "accuracy" in result.stdout


@pytest.mark.parametrize("is_terminal", [False, True])
def test_only_a_terminal_gets_a_progress_bar(capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(progress, "DELAY", -1)
    monkeypatch.setattr("sys.stderr.isatty", lambda: is_terminal)
    with progress.progress_bar("encode", 10) as advance:
        advance(4)
        advance(6)
    assert ("10/10" in capsys.readouterr().err) == is_terminal
