import json
import struct
import zlib

import h5py
import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

from fvpipe.files.images import ImageFile, UnreadableImage, read_image

PHOTO = Image.fromarray(load_sample_image("flower.jpg")[150:190, 250:310])
GREY = PHOTO.convert("L")


def saved(image, path, **options):
    image.save(path, **options)
    return read_image(ImageFile(str(path))).astype(int)


@pytest.mark.parametrize(
    ("image", "kind", "seen"),
    [
        (GREY, "PNG", GREY),
        (PHOTO.quantize(), "GIF", PHOTO.quantize()),
        (PHOTO.convert("RGBA"), "PNG", PHOTO),
        (Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257), "PNG", GREY),
        (PHOTO.convert("CMYK"), "TIFF", PHOTO),
        (Image.new("RGBA", (9, 9), (9, 9, 9, 0)), "PNG", Image.new("RGB", (9, 9), "white")),
    ],
)
def test_any_mode_under_any_extension_is_the_picture_a_person_sees(tmp_path, image, kind, seen):
    assert (saved(image, tmp_path / "a.jpg", format=kind) == np.asarray(seen.convert("RGB"))).all()


def test_a_cmyk_jpeg_keeps_its_colours(tmp_path):
    assert np.abs(saved(PHOTO.convert("CMYK"), tmp_path / "a.jpg", quality=98) - PHOTO).mean() < 2


def test_exif_orientation_gives_the_upright_twin(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert (saved(PHOTO.rotate(90, expand=True), tmp_path / "a.png", exif=exif) == PHOTO).all()


@pytest.mark.parametrize("side", [60_000, 12_500])
def test_a_huge_header_is_refused_by_name(tmp_path, side):
    GREY.save(path := tmp_path / "huge.png")
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(UnreadableImage, match=r"huge.png: over the limit"):
        read_image(ImageFile(str(path)))


def test_one_error_lists_every_damaged_file_and_a_flag_skips_them(pets):
    cut, empty = pets.images[0], pets.images[1]
    cut.write_bytes(cut.read_bytes()[:900])
    empty.write_bytes(b"")
    before, message = pets.stored(), pets.error("train")
    assert str(cut) in message and str(empty) in message and "--skip-unreadable" in message
    assert pets.stored() == before
    record = pets.train("--skip-unreadable")
    assert len(record["skipped"]) == 2 and record["n_test"] == 28


def test_odd_names_and_sizes_stay_aligned_and_hidden_files_are_not_images(pets):
    folder = pets.images[0].parent
    for name, size in {"é 猫.JPG": (1, 1), "b.PNG": (10, 10), "c.jpeg": (500, 8)}.items():
        PHOTO.resize(size).save(folder / name)
    for name in ("._a.jpg", ".DS_Store", "Thumbs.db"):
        (folder / name).write_bytes(b"junk")
    pets.run("encode", "--out", pets.folder / "v.h5")
    with h5py.File(pets.folder / "v.h5") as file:
        paths, classes = file["paths"].asstr()[()], file["classes"].asstr()[()]
        assert len(paths) == 153 and "c00000/é 猫.JPG" in paths
        assert [path.split("/")[0] for path in paths] == list(classes[file["labels"][()]])
        np.testing.assert_allclose(np.linalg.norm(file["features"], axis=1), 1, atol=1e-5)
        assert json.loads(file.attrs["recipe"])["gaussians"] == 12


def test_a_box_gives_the_vector_of_the_crop(pets):
    def first_vector():
        pets.run("encode", "--out", pets.folder / "v.h5")
        with h5py.File(pets.folder / "v.h5") as file:
            return file["features"][0]

    path, expected = pets.images[0], first_vector()
    scene = Image.new("RGB", (90, 70), "red")
    scene.paste(Image.open(path), (20, 10))
    scene.save(path, "PNG")
    (pets.folder / "boxes.csv").write_text(f"path,x,y,width,height\nc00000/{path.name},20,10,48,48")
    pets.declare('boxes = "boxes.csv"')
    assert (first_vector() == expected).all()


def test_a_large_image_is_read_whole(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(1501, 801, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(tmp_path / "large.bmp")
    np.testing.assert_array_equal(read_image(ImageFile(str(tmp_path / "large.bmp"))), pixels)
