"""The synthetic demo: species of drawn creatures, with attributes, a tree and descriptions."""

import zlib
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from fvpipe.datasets.creatures import TRAITS, draw_creature
from fvpipe.datasets.dataset import Listing
from fvpipe.datasets.folders import list_class_folders
from fvpipe.datasets.generated import generate_once, save_png
from fvpipe.datasets.manifest import Manifest
from fvpipe.files.atomic import write_text
from fvpipe.files.sheets import to_csv

FAMILIES = {"grumblers": ("bog", "crag"), "skitters": ("dune", "fen"), "warbles": ("mist", "tarn")}
SPECIES = ("bim", "dax", "fep", "lorp", "wug")  # in every genus
IMAGES_PER_CLASS = 16
Traits = dict[str, str]


def _mutated(traits: Traits, count: int, rng: np.random.Generator) -> Traits:
    changed = rng.choice(list(TRAITS), count, replace=False).tolist()
    return traits | {t: str(rng.choice([o for o in TRAITS[t] if o != traits[t]])) for t in changed}


def _evolve(rng: np.random.Generator) -> dict[str, Traits]:
    """Traits drift down the tree, so that relatives look alike."""
    species: dict[str, Traits] = {}
    for genera in FAMILIES.values():
        family = {trait: str(rng.choice(options)) for trait, options in TRAITS.items()}
        for genus in genera:
            typical = _mutated(family, 3, rng)
            species |= {f"{genus} {name}": _mutated(typical, 3, rng) for name in SPECIES}
    return species


def _chances(traits: Traits, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Individuals vary: the species' option is only the likeliest."""
    return {
        trait: rng.dirichlet([9 if option == traits[trait] else 0.4 for option in options])
        for trait, options in TRAITS.items()
    }


def _description(traits: Traits) -> str:
    return (
        "A {build}, {coat}, {body} creature. It is {head}headed and {top}, with a {back} back, "
        "{legs} legs and {tail} tail.".format(**traits)
    )


def _word_vector(text: str) -> str:
    """A stand-in for word2vec: the sum of a random vector for each word of the description."""
    seeds = [zlib.crc32(word.strip(".,").encode()) for word in text.split()]
    total = np.sum([np.random.default_rng(seed).normal(size=16) for seed in seeds], axis=0)
    return " ".join(f"{value:.3f}" for value in total)


def _write(folder: Path) -> None:
    rng = np.random.default_rng(2016)
    species = _evolve(rng)
    attributes: list[list[object]] = [
        ["class", *(f"{trait}: {option}" for trait in TRAITS for option in TRAITS[trait])]
    ]
    for name, traits in species.items():
        chances = _chances(traits, rng)
        attributes.append([name, *(100 * np.concatenate(list(chances.values()))).round(1)])
        for number in range(IMAGES_PER_CLASS):
            drawn = {trait: str(rng.choice(TRAITS[trait], p=chances[trait])) for trait in TRAITS}
            save_png(folder / "images" / name / f"{number:02}.png", draw_creature(drawn, rng))
    tree = [("child", "parent"), *((name, name.split()[0]) for name in species)]
    tree += [pair for family, genera in FAMILIES.items() for pair in product(genera, [family])]
    texts = {name: _description(traits) for name, traits in species.items()}
    vectors = [f"{name.replace(' ', '_')} {_word_vector(text)}\n" for name, text in texts.items()]
    write_text(folder / "attributes.csv", to_csv(attributes))
    write_text(folder / "tree.csv", to_csv(tree))
    write_text(folder / "descriptions.csv", to_csv([("class", "description"), *texts.items()]))
    write_text(folder / "words.txt", "".join(vectors))


def read_demo(manifest: Manifest, root: Path, scratch: Path) -> Listing:
    generate_once(root, _write)
    found = list_class_folders(Path(manifest.images))
    return replace(found, unseen=found.classes[1::4])
