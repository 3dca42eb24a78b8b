import h5py
import numpy as np
import pytest

RIDGE = ("--method", "ridge")


@pytest.fixture
def exported(pets, monkeypatch):
    monkeypatch.chdir(pets.folder)
    pets.run("encode", "--out", "all.h5")
    with h5py.File("all.h5") as file:
        return file["features"][:], np.array(file["paths"].asstr()[:], str)


def test_a_file_of_vectors_is_joined_by_path_or_else_in_order(pets, exported):
    (vectors, paths), order = exported, np.random.default_rng(0).permutation(150)
    np.save("plain.npy", vectors)
    np.savez("named.npz", features=vectors[order], paths=np.char.add("/elsewhere/", paths[order]))
    np.save("shuffled.npy", vectors[order])
    expected = pets.train(*RIDGE)["class_accuracy"]
    for name in ("plain.npy", "named.npz", "all.h5"):
        assert pets.train(*RIDGE, "--features", name)["class_accuracy"] == pytest.approx(expected)
    assert pets.train(*RIDGE, "--features", "shuffled.npy")["class_accuracy"] < expected - 10


def test_a_skipped_image_shifts_no_row(pets, exported):
    np.save("plain.npy", exported[0])
    pets.images[0].write_bytes(b"damaged")
    plain, named = (
        pets.train(*RIDGE, "--features", name, "--skip-unreadable")
        for name in ("plain.npy", "all.h5")
    )
    assert plain["skipped"] and plain["class_accuracy"] == named["class_accuracy"] > 45


def test_a_file_that_does_not_fit_is_refused_and_none_is_replaced(pets, exported):
    vectors, paths = exported
    np.save("short.npy", vectors[1:])
    np.savez("short.npz", features=vectors[1:], paths=paths[1:])
    assert "149 rows, but pets has 150" in pets.error("train", "--features", "short.npy")
    assert f'no vector for "{paths[0]}"' in pets.error("train", "--features", "short.npz")
    assert "absent.npy" in pets.error("train", "--features", "absent.npy")
    assert "this run reads" in pets.error("train", "--features", "all.h5", "--out", "all.h5")
