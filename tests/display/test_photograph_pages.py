"""The pages of `predict` and `review`, in a real browser."""

import io
import json
import shutil
from base64 import b64decode

import pytest
from PIL import Image

from fvpipe import load_model
from fvpipe.display.photographs import thumbnail
from fvpipe.files.images import ImageFile
from fvpipe.report import predictions

HOSTILE = "<b>x<b> \"'&amp;" + "w" * 80  # a file's name cannot hold the slash of </b>


@pytest.fixture(scope="module")
def visit():
    if not (browser_path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    def checked(path):
        page, requests = browser.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        page.evaluate("Promise.all([...document.images].map(i => (i.loading = '', i.decode())))")
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        for width in (1280, 390):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=browser_path)
        yield checked


@pytest.fixture
def hostile(pets):
    """One class, and one of its photographs, have a name that looks like markup."""
    sheet, folder = pets.folder / "attributes.csv", pets.folder / "images"
    quoted = '"' + HOSTILE.replace('"', '""') + '"'
    sheet.write_text(sheet.read_text().replace("c00001", quoted))
    (folder / "c00001" / "1.jpg").rename(folder / "c00001" / f"{HOSTILE}.jpg")
    (folder / "c00001").rename(folder / HOSTILE)
    return pets


def test_the_page_of_answers_shows_the_least_sure_and_lists_the_rest(
    cli, hostile, visit, monkeypatch
):
    monkeypatch.setattr(predictions, "MOST_CARDS", 24)
    model, path = hostile.folder / "model.h5", hostile.folder / "answers.html"
    hostile.run("train", "--protocol", "full", "--method", "prototypes", "--out", model)
    options = ("--page", path, "--why", HOSTILE, "--json")
    lines = cli("predict", model, hostile.folder / "images", *options).stdout.splitlines()
    found, page = {each["image"]: each for each in map(json.loads, lines)}, visit(path)
    assert page.locator("article").count() == page.locator("img[alt^='Heat map']").count() == 24
    assert page.locator(".nearest img").count() == 3 * 24
    assert "The other 126 are listed by name" in page.inner_text("#left-out")
    assert f"Against {HOSTILE}" in page.inner_text("article")
    assert page.locator("h2 b, h3 b, li b, nav b, figure b, .rest b, b b").count() == 0
    listed = []
    for section in page.locator("section").all():
        text = section.text_content()
        group = [found[name] for name in sorted((n for n in found if n in text), key=text.index)]
        sureness = [
            (each["probabilities"] or [each["scores"][0] - each["scores"][1]])[0] for each in group
        ]
        assert sureness == sorted(sureness)
        assert len({(each["answer"], each["declined"]) for each in group}) == 1
        listed += [each["image"] for each in group]
    assert sorted(listed) == sorted(found)

    new = shutil.copy(hostile.images[0], hostile.folder / "new.jpg")
    trained_on = load_model(model).examples.file(0)
    assert "reads" in cli("predict", model, new, "--page", trained_on, "--force", fails=True).stderr
    shutil.rmtree(hostile.folder / "images")
    cli("predict", model, new, "--page", path)
    assert "training photographs were not found" in visit(path).inner_text("#left-out")


def test_the_page_of_a_review_sets_a_copy_beside_its_original(hostile, visit):
    folder, path = hostile.folder / "images", hostile.folder / "review.html"
    shutil.copy(folder / HOSTILE / f"{HOSTILE}.jpg", folder / "c00002" / "copy.jpg")
    hostile.run("review", "--page", path)
    page = visit(path)
    card = page.locator("#duplicate article", has_text="exact copy")
    assert {image.get_attribute("alt") for image in card.locator("img").all()} == {
        f"{HOSTILE}/{HOSTILE}.jpg",
        "c00002/copy.jpg",
    }
    assert all(words in card.inner_text() for words in (HOSTILE, "two labels"))
    assert page.locator("b").count() == 0


def test_a_thumbnail_is_upright_and_carries_no_tags(tmp_path):
    exif = Image.Exif()
    exif[0x0112], exif[0x010E] = 6, "secret"
    Image.new("RGB", (1200, 600)).save(tmp_path / "a.jpg", exif=exif, comment="secret")
    content = b64decode(thumbnail(ImageFile(str(tmp_path / "a.jpg")), 100).partition(",")[2])
    assert Image.open(io.BytesIO(content)).size == (50, 100)
    assert b"secret" not in content
