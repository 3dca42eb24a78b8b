"""Adding classes and photographs to a model. Nothing that it has learned is encoded again."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fvpipe.arrays import Indices, Matrix
from fvpipe.cache.contents import content_digest
from fvpipe.datasets.names import NameIndex
from fvpipe.embeddings.base import Descriptions
from fvpipe.errors import FvpipeError, listing, unreadable_images
from fvpipe.files.images import find_images
from fvpipe.methods.wrapper import Wrapper
from fvpipe.model.blanks import Blanks
from fvpipe.model.confidence import UNMEASURED
from fvpipe.model.encoding import Errors, encode_blocks
from fvpipe.model.examples import Examples
from fvpipe.parts import with_state

log = logging.getLogger(__name__)
COUNTS = ("n_images", "n_images_in_all")  # among its facts
Model = Any  # model.py calls this module


def _reads(model: Model) -> set[str]:
    """What a new class must bring. It is empty if the embedding cannot place one."""
    sources = model.embedding.sources
    able = all(source.extends and source.describes_classes for source in sources)
    return {source.reads for source in sources} if able else set()


def _chosen(model: Model) -> str:
    run = model.facts.get("run", {})
    if not any(source.describes_classes for source in model.embedding.sources):
        return f"This one is {run.get('method', 'a model')}, with no description of its classes."
    return f"This one chose: {run.get('chosen', 'another')}."


def _with_rows(model: Model, new: Descriptions, embedded: Matrix) -> Model:
    old = model.descriptions
    both: list[Any] = [old.attributes, new.attributes]
    attributes = None if any(each is None for each in both) else np.vstack(both)
    return with_state(
        model,
        method=model.method.with_classes(embedded),
        descriptions=replace(old, names=old.names + new.names, attributes=attributes),
        seen_=np.append(model.seen_, np.zeros(len(new.names), bool)),
    )


def with_descriptions(model: Model, new: Descriptions) -> Model:
    embedding = model.embedding
    embedding = embedding if model.pretrained is None else embedding.located(model.pretrained)
    return _with_rows(model, new, embedding.transform(new))


def _with_imageless(model: Model, new: Descriptions) -> Model:
    if model.confidence and model.confidence.lacks_held_out_classes:
        log.warning("%s", UNMEASURED)
    return with_descriptions(model, new)


def with_table(model: Model, table: Path) -> Model:
    from fvpipe.datasets.class_tables import read_new_classes

    if not (reads := _reads(model)):
        raise FvpipeError(
            f"New classes need a model embedded by attributes, text or names alone. "
            f"{_chosen(model)} Train with --attributes or --embedding attributes, or describe the "
            "new classes in the manifest's own files."
        )
    columns = model.descriptions.attribute_names if "attributes" in reads else ()
    names, values, texts = read_new_classes(table, model.classes, columns, "texts" in reads)
    return _with_imageless(model, Descriptions(names, values, columns, tuple(texts or ())))


def with_names(model: Model, names: Sequence[str]) -> Model:
    if _reads(model) != {"names"}:
        raise FvpipeError(
            f"A name alone is enough only for a model that was trained with --names alone beside "
            f"its photographs. {_chosen(model)} Give the class --examples or --classes."
        )
    index = NameIndex(model.classes)
    new = tuple(name for name in dict.fromkeys(names) if index.find(name, "--names") is None)
    return _with_imageless(model, Descriptions(new)) if new else model


def _with_undescribed(model: Model, names: tuple[str, ...]) -> Model:
    """Classes that bring only photographs count as average in everything else."""
    if _reads(model) == {"names"}:
        return with_descriptions(model, Descriptions(names))

    def average(rows: Matrix) -> Matrix:
        return np.tile(rows.mean(axis=0), (len(names), 1))

    attributes = model.descriptions.attributes
    new = Descriptions(names, None if attributes is None else average(attributes))
    grown = _with_rows(model, new, average(model.method.innermost.class_embeddings_))
    rows = [*model.facts.get("undescribed", []), *range(len(model.classes), len(grown.classes))]
    return with_state(grown, facts=model.facts | {"undescribed": rows})


def _taught(method: Any, X: Matrix, y: Indices) -> Any:
    if isinstance(method, Wrapper):
        return with_state(method, method=_taught(method.method, X, y))
    return with_state(method).partial_fit(X, y)


def _labelled_files(folder: Path) -> dict[str, str]:
    """Each photograph's class: its folder inside `folder` or, if there are none, `folder`."""
    from fvpipe.datasets.folders import list_class_folders

    if folder.is_file():
        raise FvpipeError(f"{folder} is a file. Put examples in a folder named after their class.")
    if (paths := find_images(folder)) and not any("/" in path for path in paths):
        return {str(folder / path): Path(os.path.abspath(folder)).name for path in paths}  # noqa: PTH100
    found = list_class_folders(folder)
    rows = range(len(found.paths)) if found.held_out is None else np.flatnonzero(~found.held_out)
    return {str(folder / found.paths[row]): found.classes[found.labels[row]] for row in rows}


def _new_digests(model: Model, named: dict[str, str], rows: dict[str, Any]) -> dict[str, str]:
    """Of the files whose content the model lacks, so that adding a folder twice changes nothing."""
    had = model.examples
    pairs = zip(had.digests, had.labels, strict=True) if had else ()
    known, digests, moved = {d: model.classes[c] for d, c in pairs}, dict[str, str](), []
    for file, name in named.items():
        label = name if (row := rows[name]) is None else model.classes[row]
        if (digest := content_digest(file)) not in known:
            digests[file], known[digest] = digest, label
        elif known[digest] != label:
            moved.append(f"{file} as {known[digest]}")
    if old := [file for file in named if file not in digests]:
        log.info("The model already has %d of these photographs: %s.", len(old), listing(old, 3))
    if moved:
        log.warning("It keeps %s. To correct a label, train again.", listing(moved, 5))
    return digests


def with_examples(model: Model, folder: Path, n_jobs: int | None, skip_unreadable: bool) -> Model:
    if not hasattr(model.method.innermost, "partial_fit"):
        raise FvpipeError(
            f"Only --method prototypes can take in photographs after training. {_chosen(model)} "
            "Train again, as in: fvpipe train FOLDER --out MODEL.h5"
        )
    if model.encoder is None:
        raise FvpipeError("This model was trained on given vectors, so it cannot read examples.")
    named, errors = _labelled_files(folder), Errors()
    index = NameIndex(model.classes)
    rows = {name: index.find(name, "--examples") for name in set(named.values())}
    digests = _new_digests(model, named, rows)
    blocks = list(encode_blocks(model.usable_encoder(), list(digests), errors, n_jobs))
    if errors and not skip_unreadable:
        raise unreadable_images(list(errors.values()))
    for error in errors.values():
        log.warning("Skipped %s.", error)
    if not (files := [file for row, file in enumerate(digests) if row not in errors]):
        return model
    names = dict.fromkeys(named[file] for file in files)
    if new := tuple(name for name in names if rows[name] is None):
        rows |= {name: row for row, name in enumerate(new, len(model.classes))}
        model = _with_undescribed(model, new)
    y = np.array([rows[named[file]] for file in files])
    examples = Examples.of(y, files, [digests[file] for file in files], blocks)
    examples = model.examples.joined(examples) if model.examples else examples
    log.info("Added %d photograph(s) of %s.", len(files), listing(names, 5))
    return with_state(
        model,
        method=_taught(model.method, np.vstack(blocks), y),
        seen_=model.seen_ | np.isin(np.arange(len(model.classes)), y),
        examples=examples,
        blanks=model.blanks and Blanks.of(model.blanks.frames, examples),
        facts=model.facts | {k: model.facts[k] + len(files) for k in COUNTS if k in model.facts},
    )
