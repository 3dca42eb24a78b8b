import io
import json
import struct
import zlib

import cv2
import h5py
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps
from sklearn.datasets import load_sample_image

from fvpipe.files.images import (
    ImageFile,
    UnreadableImage,
    find_images,
    read_image,
    to_image,
    to_picture,
)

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


FULL = ImageOps.autocontrast(GREY)


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [
        ("u2", 1, 0), ("u2", 4, 0), ("u2", 16, 0), ("u2", 1, 30_000), ("i4", 1, 0),
        ("i4", 2**20, 0), ("i4", 8, -1000), ("f4", 1 / 255, 0), ("f4", 1 / 250, 0),
        ("f4", 1, 0), ("f4", 257, 0), ("f4", 1e-6, 0), ("f4", 2 / 255, -1),
    ],
)  # fmt: skip
def test_deep_grey_is_seen_whatever_part_of_its_range_it_uses(tmp_path, dtype, scale, offset):
    image = Image.fromarray((np.asarray(FULL, float) * scale + offset).astype(dtype))
    assert np.abs(saved(image, tmp_path / "a.tif")[..., 0] - FULL).max() <= 1


def test_missing_values_do_not_darken_a_float_image(tmp_path):
    values = np.asarray(FULL, np.float32) / 255
    values[0, :2] = np.nan, np.inf
    assert np.abs(saved(Image.fromarray(values), tmp_path / "a.tif")[..., 0] - FULL)[1:].max() <= 1


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("scale", [1, 16, 257])
def test_16_bit_colour_is_seen_whatever_its_range(tmp_path, name, scale):
    cv2.imwrite(str(tmp_path / name), np.asarray(PHOTO)[..., ::-1].astype(np.uint16) * scale)
    assert (to_picture(tmp_path / name) == PHOTO).all()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_a_path_a_file_and_a_pillow_image_are_turned_alike(tmp_path, name, orientation):
    twin = GREY.copy()
    twin.getexif()[0x0112] = orientation
    GREY.save(path := tmp_path / name, exif=twin.getexif())
    expected = np.asarray(ImageOps.exif_transpose(twin).convert("RGB"))
    with Image.open(path) as opened:
        for source in (path, ImageFile(io.BytesIO(path.read_bytes())), opened, to_image(opened)):
            np.testing.assert_array_equal(to_picture(source), expected)


def test_a_mistyped_exif_tag_does_not_stop_the_turn(tmp_path):
    orientation = struct.pack("<HHIHH", 0x0112, 3, 1, 6, 0)
    resolution_as_text = struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + orientation + resolution_as_text + bytes(4)
    assert (saved(PHOTO.rotate(90, expand=True), tmp_path / "a.png", exif=exif) == PHOTO).all()


@pytest.mark.parametrize("kind", ["AVIF", "HEIF"])
def test_a_phones_formats_are_read_upright(tmp_path, kind):
    (exif := Image.Exif())[0x0112] = 6
    lying = PHOTO.rotate(90, expand=True)
    lying.info["exif"] = exif.tobytes()
    if kind == "HEIF":
        pillow_heif.from_bytes("RGB", lying.size, lying.tobytes()).save(
            tmp_path / "a", quality=95, exif=exif.tobytes()
        )
    else:
        lying.save(tmp_path / "a", kind, quality=95, exif=exif.tobytes())
    assert find_images(tmp_path) == ["a"]
    assert np.abs(to_picture(tmp_path / "a").astype(int) - PHOTO).mean() < 6


def test_a_file_is_an_image_by_its_content(tmp_path):
    for name, kind in {"a.jpg_large": "JPEG", "b.pnm": "PPM", "c": "PNG", "d.NEF": "TIFF"}.items():
        PHOTO.save(tmp_path / name, kind)
    for name, text in {"notes.txt": "BMW photographs", "P1": "P1 is a car", "e.jpg": ""}.items():
        (tmp_path / name).write_text(text)
    assert find_images(tmp_path) == ["a.jpg_large", "b.pnm", "c", "e.jpg"]


def test_a_link_never_takes_a_class_its_images(tmp_path):
    for folder in ("photos/blue", "photos/red", "elsewhere", "unrelated"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "0.jpg").touch()
    for link, target in {
        "blue/see_also": "../red", "alias": "red", "yellow": "../elsewhere",
        "blue/also": "../yellow", "blue/up": "../..", "blue/loop": "loop",
    }.items():  # fmt: skip
        (tmp_path / "photos" / link).symlink_to(target)
    assert find_images(tmp_path / "photos") == ["blue/0.jpg", "red/0.jpg", "yellow/0.jpg"]
