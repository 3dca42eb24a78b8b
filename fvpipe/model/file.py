"""Reading a model file. docs/formats.md describes it."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fvpipe.errors import FvpipeError
from fvpipe.files.objects import restore
from fvpipe.files.records import Record, read_record
from fvpipe.model.model import Model
from fvpipe.parts import with_state


def from_record(record: Record) -> Model:
    facts = dict(record.facts)
    if "model" in facts:
        return with_state(restore(facts.pop("model"), record.arrays), facts=facts)
    from fvpipe.model.format_1 import from_format_1  # it imports every kind of encoder

    return with_state(from_format_1(record), facts=facts)


def load_model(
    path: str | os.PathLike[str], *, pretrained: Sequence[str | os.PathLike[str]] = ()
) -> Model:
    """Read what `fvpipe train --out` wrote. `pretrained` are folders of networks that it needs."""
    record = read_record(Path(path), "model")
    try:
        model = with_state(from_record(record), pretrained=tuple(map(Path, pretrained)))
        if model.examples:
            model.examples = model.examples.checked(model, Path(path).resolve().parent)
        # Scoring one vector checks that the arrays fit one another.
        model.predict_vectors(np.zeros((1, model.n_features_in_)))
    except (KeyError, TypeError, ValueError, IndexError, AttributeError, AssertionError) as error:
        raise FvpipeError(
            f"{path} is a damaged model file, or needs a later fvpipe ({error!r})."
        ) from error
    return model
