"""How well `review` finds planted faults, and whether heat maps point at the subject.

python -m bench.review labels --dataset MANIFEST --features deep
python -m bench.review planted --dataset MANIFEST --features deep --foreign FOLDER
python -m bench.review heat --dataset MANIFEST --features deep --boxes boxes.csv
"""

import csv
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
from PIL import Image, ImageOps

from fvpipe.arrays import Indices
from fvpipe.cli import options
from fvpipe.cli.command import Command
from fvpipe.cli.session import Session
from fvpipe.datasets.dataset import Dataset
from fvpipe.encoders.heat import SIDE, heat_map
from fvpipe.files.images import find_images, to_image
from fvpipe.methods.directions import favouring
from fvpipe.methods.prototypes import Prototypes
from fvpipe.review.findings import review
from fvpipe.solvers.primal import Rows
from fvpipe.stages.stages import Stages
from fvpipe.threads import one_thread

N_PLANTED, N_FIRST, HOTTEST = 20, 25, 0.1
common = options.stacked(click.option("--features", "recipe", default="deep"), options.with_session)


def _encoded(session: Session, name: str) -> tuple[Stages, Any]:
    (stages,) = session.stages()
    features = stages.features(name, copies=True)
    session.build([*features.vocabulary, *features.shards])
    return stages, features


def _relabelled(dataset: Dataset, labels: Indices, more_paths: Sequence[str] = ()) -> Dataset:
    labelling = replace(dataset.labelling, labels=labels)
    return replace(dataset, paths=(*dataset.paths, *more_paths), labelling=labelling)


@click.group()
@click.pass_context
def main(ctx: click.Context) -> None:
    ctx.with_resource(one_thread())


@click.command()
@click.option("--seeds", default=5)
@common
def labels(session: Session, recipe: str, seeds: int) -> None:
    """Give random photographs another class, drawn at random."""
    stages, features = _encoded(session, recipe)
    dataset = stages.with_copies
    for seed in range(seeds):
        rng, changed = np.random.default_rng(seed), dataset.labelling.labels.copy()
        planted, classes = rng.choice(len(changed), N_PLANTED, replace=False), np.unique(changed)
        changed[planted] = [rng.choice(classes[classes != label]) for label in changed[planted]]
        found = review(_relabelled(dataset, changed), features.vectors, stages.twins)
        hits = [each.kind == "label" and each.row in planted for each in found.findings]
        print(
            f"seed {seed}: {sum(hits[:N_FIRST])} of {N_PLANTED} in the first {N_FIRST} findings, "
            f"{sum(hits)} in all {len(hits)}. {found.summary()[1]}",
            flush=True,
        )


def _cropped(image: Image.Image, rng: np.random.Generator, most: float) -> Image.Image:
    left, top, right, bottom = rng.uniform(0, most, 4) * (image.size * 2)
    return image.crop((left, top, image.width - right, image.height - bottom))


COPIES: dict[str, Any] = {  # how each is made, and its JPEG quality
    "half the size": (lambda image, _: image.reduce(2), 80),
    "JPEG quality 20": (lambda image, _: image, 20),
    "up to 10% off each side": (lambda image, rng: _cropped(image, rng, 0.1), 80),
    "up to 20% off each side": (lambda image, rng: _cropped(image, rng, 0.2), 80),
    "mirrored": (lambda image, _: ImageOps.mirror(image), 80),
}


@click.command()
@click.option("--foreign", type=options.FOLDER, required=True, help="Images of other things.")
@common
def planted(session: Session, recipe: str, foreign: Path) -> None:
    """Add changed copies, and photographs of other things under random labels."""
    stages, features = _encoded(session, recipe)
    dataset, rng = stages.with_copies, np.random.default_rng(0)
    old, added = dataset.labelling.labels, []
    sources = iter(rng.permutation(len(old)))
    with tempfile.TemporaryDirectory() as folder:
        for name, (change, quality) in COPIES.items():
            for row in (next(sources) for _ in range(N_PLANTED)):
                image, path = to_image(dataset.image_files([row])[0]), f"{folder}/{row}.jpg"
                change(image, rng).save(path, quality=quality)
                added.append((name, "duplicate", path, old[row]))
        for name in rng.choice(find_images(foreign), N_PLANTED, replace=False):
            added.append(("foreign", "outlier", str(foreign.resolve() / name), rng.choice(old)))
        Image.new("RGB", (320, 240)).save(black := f"{folder}/black.jpg")
        added.append(("a black frame", "outlier", black, old[0]))
        names, kinds, paths, new = zip(*added, strict=True)
        vectors = np.vstack([features.vectors[:], features.encoder.load().transform(paths)])
        found = review(_relabelled(dataset, np.append(old, new), paths), vectors, stages.twins)
    listed = {(each.kind, each.row) for each in found.findings}
    for name, kind in dict(zip(names, kinds, strict=True)).items():
        rows = len(old) + np.flatnonzero(np.array(names) == name)
        n_right, n_any = (
            sum(any((each, row) in listed for each in wanted) for row in rows)
            for wanted in ([kind], [kind, "label"])
        )
        print(f"{name}: {n_right} of {len(rows)} as {kind}s, {n_any} with doubtful labels")
    print(
        "Not planted:", [(k, sum(j == k and r < len(old) for j, r in listed)) for k in set(kinds)]
    )


@click.command()
@click.option("--boxes", type=options.EXISTING, required=True, help="path,x,y,width,height")
@click.option("--images", "n_images", default=100)
@common
def heat(session: Session, recipe: str, boxes: Path, n_images: int) -> None:
    """On test photographs, beside a map that is hottest at the centre."""
    stages, features = _encoded(session, recipe)
    dataset, encoder = stages.with_copies, features.encoder.load()
    y, held_out, n_classes = (
        dataset.labelling.labels,
        dataset.labelling.held_out,
        len(dataset.classes),
    )
    train = np.flatnonzero(~held_out)
    method = Prototypes().fit(Rows(features.vectors, train), y[train], np.zeros((n_classes, 0)))
    box_of = {path: box for path, *box in csv.reader(boxes.read_text().splitlines())}
    cells = (np.arange(SIDE) + 0.5) / SIDE
    centre, results = -np.hypot(*np.meshgrid(cells - 0.5, cells - 0.5)), []
    for row in np.random.default_rng(0).choice(np.flatnonzero(held_out), n_images, replace=False):
        image, vectors = to_image(dataset.image_files([row])[0]), features.vectors[np.array([row])]
        left, top, width, height = np.array(box_of[dataset.paths[row]], float) / (image.size * 2)
        inside = np.outer(
            abs(cells - top - height / 2) < height / 2, abs(cells - left - width / 2) < width / 2
        )
        best = method.decision_function(vectors).argmax()
        contrast = np.eye(n_classes, dtype=np.float32)[best] - 1 / n_classes
        results.append([inside.mean()])
        for each in (heat_map(encoder, image, favouring(method, vectors[0], contrast)), centre):
            hot = each > np.quantile(each, 1 - HOTTEST)
            hidden = image.copy()
            hidden.paste("grey", mask=Image.fromarray(hot).resize(image.size))
            changed = method.decision_function(encoder.transform([hidden])).argmax() != best
            results[-1] += [inside.flat[each.argmax()], inside[hot].mean(), changed]
    chance, *means = np.mean(results, axis=0)
    print(f"{n_images} photographs; the box covers {chance:.0%}, which is chance")
    for name, (peak, share, changed) in (("heat map", means[:3]), ("centre", means[3:])):
        print(
            f"{name}: peak in the box {peak:.0%}; hottest tenth in the box {share:.0%}; "
            f"hiding that tenth changes the answer {changed:.0%}"
        )


if __name__ == "__main__":
    for command in (labels, planted, heat):
        main.add_command(Command.of(command))
    main()
