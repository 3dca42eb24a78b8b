"""Drawing one imaginary creature from its traits."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from fvpipe.arrays import Picture

COLOURS = {
    "red": (200, 60, 50),
    "yellow": (225, 195, 70),
    "green": (80, 160, 80),
    "blue": (70, 110, 200),
    "brown": (130, 90, 55),
}
# One option of each trait is drawn. A class is a probability for every option.
TRAITS = {
    "body": tuple(COLOURS),
    "head": tuple(COLOURS),
    "coat": ("plain", "striped", "spotted"),
    "build": ("round", "long"),
    "legs": ("no", "short", "tall"),
    "top": ("bare", "horned", "eared"),
    "back": ("smooth", "spiked", "winged"),
    "tail": ("no", "whip", "fan"),
}
SIDE = 80
CANVAS = 2 * SIDE  # drawn large and shrunk, for smooth edges
INK = (35, 30, 30)


def _shade(colour: str, rng: np.random.Generator) -> tuple[int, ...]:
    return tuple(np.clip(COLOURS[colour] + rng.normal(0, 22, 3), 0, 255).astype(int).tolist())


def _scenery(rng: np.random.Generator) -> Image.Image:
    patches = rng.integers(90, 200, (3, 3, 3), np.uint8)
    scene = Image.fromarray(patches).resize((CANVAS, CANVAS), Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(scene)
    for x, y, size in rng.uniform((0, 0, 5), (CANVAS, CANVAS, 20), (4, 3)).tolist():
        pen.ellipse((x, y, x + size, y + size), _shade(rng.choice(list(COLOURS)), rng))
    return scene


def _coat(pattern: str, colour: tuple[int, ...], rng: np.random.Generator) -> Image.Image:
    coat = Image.new("RGB", (CANVAS, CANVAS), colour)
    pen = ImageDraw.Draw(coat)
    if pattern == "striped":
        for x in range(int(rng.integers(12)), CANVAS, 12):
            pen.line((x, 0, x, CANVAS), INK, 4)
    if pattern == "spotted":
        for x, y in rng.uniform(0, CANVAS, (110, 2)).tolist():
            pen.ellipse((x, y, x + 7, y + 7), INK)
    return coat


def _figure(traits: dict[str, str], rng: np.random.Generator) -> Image.Image:
    figure = Image.new("RGBA", (CANVAS, CANVAS))
    pen = ImageDraw.Draw(figure)
    body, head = _shade(traits["body"], rng), _shade(traits["head"], rng)
    half_width, half_height = (32, 30) if traits["build"] == "round" else (46, 19)
    left, right, top, bottom = 76 - half_width, 76 + half_width, 84 - half_height, 84 + half_height
    if traits["legs"] != "no":
        for x in (56, 68, 84, 96):
            pen.line((x, 84, x, bottom + (12 if traits["legs"] == "short" else 38)), INK, 5)
    if traits["back"] == "spiked":
        for x in range(52, 96, 11):
            pen.polygon((x, top + 12, x + 5, top - 16, x + 11, top + 12), INK)
    if traits["back"] == "winged":
        pen.polygon((84, top + 6, 40, top - 36, 56, top + 8), "white", INK, 2)
    if traits["tail"] == "whip":
        pen.arc((left - 24, 44, left + 24, 88), 90, 250, INK, 4)
    if traits["tail"] == "fan":
        pen.pieslice((left - 28, 52, left + 36, 116), 140, 220, head, INK, 2)
    outline = Image.new("L", figure.size)
    ImageDraw.Draw(outline).ellipse((left, top, right, bottom), 255)
    figure.paste(_coat(traits["coat"], body, rng), mask=outline)
    for x in (right - 4, right + 14):
        if traits["top"] == "horned":
            pen.polygon((x - 4, 54, x, 20, x + 5, 54), "ivory", INK, 2)
        if traits["top"] == "eared":
            pen.ellipse((x - 8, 32, x + 8, 54), head, INK, 2)
    pen.ellipse((right - 14, 46, right + 26, 84), head, INK, 2)
    pen.ellipse((right + 10, 58, right + 16, 64), INK)
    return figure


def draw_creature(traits: dict[str, str], rng: np.random.Generator) -> Picture:
    figure = _figure(traits, rng)
    shift = tuple(rng.integers(-10, 11, 2).tolist())
    figure = figure.rotate(rng.uniform(-20, 20), Image.Resampling.BILINEAR, translate=shift)
    if rng.random() < 0.5:
        figure = figure.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    scene = _scenery(rng)
    scene.paste(figure, mask=figure)
    pixels = np.asarray(scene.reduce(2).filter(ImageFilter.GaussianBlur(rng.uniform(0, 0.7))))
    noisy = pixels * rng.uniform(0.8, 1.15) + rng.normal(0, 4, pixels.shape)
    return np.clip(noisy, 0, 255).astype(np.uint8)
