"""A model from class names alone, by a network that reads both images and text."""

from collections.abc import Sequence

import numpy as np

from fvpipe.embeddings.base import Descriptions
from fvpipe.embeddings.names import NameVectors
from fvpipe.embeddings.transform import Transformed, TransformSpec
from fvpipe.encoders.base import Encoder
from fvpipe.errors import FvpipeError
from fvpipe.methods.prototypes import Prototypes
from fvpipe.model.confidence import Confidence, HeldOut
from fvpipe.model.model import Model

LOGIT_SCALE = 100  # about what CLIP and SigLIP learn to multiply their cosines by


def model_of_names(names: Sequence[str], encoder: Encoder) -> Model:
    """No image can be held out, so its temperature is the network's own and it never declines."""
    if len(names) < 2:
        raise FvpipeError("--names needs two classes or more, as in --names fox,wolf.")
    descriptions, method, none = Descriptions(tuple(names)), Prototypes(names_start=0), np.zeros(0)
    embedding = Transformed(NameVectors.of(encoder), TransformSpec()).fit(descriptions)
    temperature = method.name_weight / LOGIT_SCALE
    confidence = Confidence(None, HeldOut(temperature, none, none, none), rate=0)
    model = Model(encoder, embedding, method, descriptions, confidence=confidence)
    return model.fit(np.zeros((0, encoder.size), np.float32), np.zeros(0, int))
