import os

import pytest

from fvpipe.errors import FvpipeError
from fvpipe.pretrained import Pretrained

COMMIT = "0123456789" * 4


def folder_with(folder, weights=b"1234"):
    folder.mkdir(parents=True)
    (folder / "config.json").write_text("{}")
    (folder / "model.safetensors").write_bytes(weights)
    return folder


def test_a_folder_is_known_by_its_content(tmp_path):
    first, twin = folder_with(tmp_path / "a/net"), folder_with(tmp_path / "copy")
    other = folder_with(tmp_path / "b/net", b"4321")
    stored = Pretrained(str(first)).pinned().portable()
    assert stored.located([other, twin]).folder() == twin
    with pytest.raises(FvpipeError, match=r'"net".*differ from it in content'):
        stored.located([other])


def test_weights_replaced_under_an_old_date_are_noticed(tmp_path):
    weights = folder_with(tmp_path / "net") / "model.safetensors"
    before, pinned = weights.stat(), Pretrained(str(weights.parent)).pinned()
    (tmp_path / "new").write_bytes(b"4321")
    os.utime(tmp_path / "new", ns=(before.st_atime_ns, before.st_mtime_ns))
    (tmp_path / "new").replace(weights)
    assert Pretrained(pinned.name).pinned() != pinned
    with pytest.raises(FvpipeError, match="changed"):
        pinned.folder()


def test_a_file_cannot_name_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(folder_with(tmp_path / "net").parent)
    for stored in (Pretrained("net"), Pretrained("net").pinned(), Pretrained("../x", COMMIT)):
        with pytest.raises(FvpipeError, match="--pretrained"):
            stored.located([])
    assert not Pretrained("net", COMMIT).located([]).is_folder


def test_format_1_finds_its_folder_by_name(tmp_path):
    folder = folder_with(tmp_path / "net")
    assert Pretrained("/elsewhere/net").located([folder]).folder() == folder


def test_a_cached_hub_model_is_pinned_without_the_hub(tmp_path, monkeypatch):
    hub = pytest.importorskip("huggingface_hub")
    monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", True)
    snapshot = folder_with(tmp_path / "models--lab--net/snapshots" / COMMIT)
    (tmp_path / "models--lab--net/refs").mkdir()
    (tmp_path / "models--lab--net/refs/main").write_text(COMMIT)
    assert Pretrained("lab/net").pinned() == Pretrained("lab/net", COMMIT)
    assert Pretrained("lab/net").folder() == snapshot
    with pytest.raises(FvpipeError, match='Cannot load the model "lab/other"'):
        Pretrained("lab/other").pinned()
