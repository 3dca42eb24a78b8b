"""The migration of a model of format 1, which held one or two linear members."""

from typing import Any

import numpy as np

from fvpipe.embeddings.attributes import Attributes
from fvpipe.embeddings.base import ClassEmbedding, Descriptions, Source
from fvpipe.embeddings.fusion import Concatenation
from fvpipe.embeddings.text import SentenceVectors
from fvpipe.embeddings.transform import Transformed, TransformSpec
from fvpipe.encoders.base import Encoder
from fvpipe.encoders.fisher.encoder import FisherEncoder, Vocabulary
from fvpipe.encoders.network import Network
from fvpipe.encoders.recipes import encoder_from_table
from fvpipe.files.records import Record
from fvpipe.methods.calibration import Calibrated
from fvpipe.methods.linear import Linear, Scorer
from fvpipe.model.model import Model, late_fusion
from fvpipe.parts import with_state
from fvpipe.pretrained import Pretrained
from fvpipe.solvers.primal import Weights


def _groups(arrays: dict[str, Any], prefix: str) -> dict[str, dict[str, Any]]:
    """The arrays below `prefix`, by the next part of their names."""
    groups: dict[str, dict[str, Any]] = {}
    for name in (name for name in arrays if name.startswith(prefix)):
        group, _, rest = name.removeprefix(prefix).partition("/")
        groups.setdefault(group, {})[rest] = arrays[name]
    return groups


def _encoder(record: Record) -> Encoder | None:
    if (recipe := record.facts["recipe"]) is None:
        return None
    if recipe["kind"] == "backbone":
        return Network.of_format_1(recipe["name"], recipe["size"])
    encoder = encoder_from_table(recipe, "the model's recipe")
    if not isinstance(encoder, FisherEncoder):
        return encoder
    stored = _groups(record.arrays, "vocabularies/")
    return encoder.with_vocabularies({c: Vocabulary.of_arrays(stored[c]) for c in stored})


def _transformed(source: Source, stored: dict[str, Any]) -> Transformed:
    steps = {name: each[""] for name, each in _groups(stored, "transform/").items()}
    threshold = None if np.isnan(steps["threshold"]) else float(steps["threshold"])
    encoding = "continuous" if threshold is None else "signed" if steps["absent"] else "binary"
    spec = TransformSpec(encoding, bool(steps["sqrt"]), "mean" in steps, l2=bool(steps["l2"]))
    return with_state(
        Transformed(source, spec),
        threshold_=threshold,
        mean_=steps.get("mean"),
        projection_=steps.get("projection"),
        n_dims_=int(stored["n_columns"]),
    )


def _embedding(member: dict[str, Any], sentence_model: str) -> ClassEmbedding:
    known = {"attributes": Attributes(), "text": SentenceVectors(Pretrained(sentence_model), True)}
    stored = sorted(
        _groups(member, "ingredients/").items(), key=lambda item: item[1]["first_column"]
    )
    parts = tuple(_transformed(known.get(name, Source()), each) for name, each in stored)
    if len(parts) > 1:
        return Concatenation(parts, tuple(float(each["weight"]) for _, each in stored))
    return parts[0] if parts else Source()


def from_format_1(record: Record) -> Model:
    arrays, facts, members, widths = record.arrays, record.facts, [], []
    descriptions = Descriptions(
        arrays["classes"], arrays.get("attributes"), arrays["attribute_names"]
    )
    for member in _groups(arrays, "members/").values():
        terms = {name: each[""] for name, each in _groups(member, "scorer/").items()}
        scorer = Scorer(**terms, distance="metric" in terms and not terms["cosine"])
        method = with_state(Linear(), weights_=Weights(member["weights"]), scorer_=scorer)
        members.append(
            Model(
                _encoder(record), _embedding(member, facts["sentence_model"]), method, descriptions
            )
        )
        widths.append(scorer.embedding.shape[1])
    model = late_fusion(members, widths)
    calibrated = with_state(
        Calibrated(method=model.method, offset=facts["seen_offset"]), seen_=arrays["seen"]
    )
    n_dims = arrays["members/0/weights"].shape[1]
    return with_state(model, method=calibrated, seen_=arrays["seen"], n_features_in_=n_dims)
