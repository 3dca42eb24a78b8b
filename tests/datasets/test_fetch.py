import hashlib
import io
import shutil
import tarfile
import zipfile
from types import SimpleNamespace

import pytest

from bench.server import serving
from fvpipe.datasets import fetch as fetching
from fvpipe.datasets.manifest import Download
from fvpipe.errors import FvpipeError


@pytest.fixture(autouse=True)
def disk(monkeypatch):
    """The published archives need tens of gigabytes, which the machine may not have."""
    usage = SimpleNamespace(free=10**12)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    return usage


@pytest.fixture
def served(tmp_path):
    (folder := tmp_path / "served").mkdir()
    with serving(folder) as address:
        yield folder, address


def tar_of(path, name, **fields):
    with tarfile.open(path, "w:gz") as tar:
        member = tarfile.TarInfo(name)
        for key, value in (fields or {"size": 2}).items():
            setattr(member, key, value)
        tar.addfile(member, io.BytesIO(b"hi"))
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_a_verified_archive_unpacks(served, tmp_path):
    folder, url = served
    fetching.fetch(
        Download(f"{url}/a.tgz", sha256=tar_of(folder / "a.tgz", "set/a.txt")), tmp_path / "to"
    )
    assert (tmp_path / "to/set/a.txt").read_text() == "hi"


def test_the_command_unpacks_a_zip_and_remembers_the_data_set(served, tmp_path, cli):
    folder, url = served
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.writestr("Animals_with_Attributes2/classes.txt", "1 bat")
    cli("fetch", "awa2", "--url", f"{url}/a.zip", "--work", tmp_path / "w")
    message = cli("train", "--work", tmp_path / "w", fails=True).stderr
    assert "w/data/Animals_with_Attributes2/predicates.txt is missing" in message


def test_a_download_that_the_disk_cannot_hold_is_not_begun(served, tmp_path, cli, disk):
    folder, url = served
    tar_of(folder / "a.tgz", "set/a.txt")
    disk.free = 20 * 10**9
    ended = cli("fetch", "awa2", "--url", f"{url}/a.tgz", "--to", tmp_path / "to", fails=True)
    assert f"needs 27.8 GB; {tmp_path / 'to'} has 20.0 GB free" in ended.stderr
    assert not list((tmp_path / "to").iterdir())


def test_an_archive_that_the_disk_cannot_hold_is_not_unpacked(tmp_path, disk):
    tar_of(tmp_path / "a.tgz", "a.txt")
    disk.free = 1
    with pytest.raises(FvpipeError, match="GB is free"):
        fetching.unpack(tmp_path / "a.tgz", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["a.tgz"]


@pytest.mark.parametrize(("name", "cause"), [("a.tgz", "SHA256"), ("absent.tgz", "404")])
def test_a_wrong_checksum_or_address_leaves_nothing(served, tmp_path, cli, name, cause):
    folder, url = served
    tar_of(folder / "a.tgz", "set/a.txt")
    assert (
        cause
        in cli("fetch", "cub", "--url", f"{url}/{name}", "--to", tmp_path / "to", fails=True).stderr
    )
    assert not list((tmp_path / "to").iterdir())


@pytest.mark.parametrize(
    ("name", "fields"),
    [("../out.txt", {}), ("{}/out.txt", {}), ("link", {"type": tarfile.SYMTYPE, "linkname": ".."})],
)
def test_an_archive_cannot_leave_its_folder(tmp_path, name, fields):
    (folder := tmp_path / "to").mkdir()
    tar_of(folder / "a.tgz", name.format(tmp_path), **fields)
    with pytest.raises(FvpipeError, match="refused"):
        fetching.unpack(folder / "a.tgz", folder)
    assert [path.name for path in tmp_path.rglob("*")] == ["to", "a.tgz"]


def test_an_oversized_archive_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(fetching, "MAX_BYTES", 1)
    tar_of(tmp_path / "a.tgz", "a.txt")
    with pytest.raises(FvpipeError, match="over the limit"):
        fetching.unpack(tmp_path / "a.tgz", tmp_path)
