"""Which store a run uses, and how much memory it takes."""

from collections.abc import Sequence
from dataclasses import dataclass

from fvpipe.cache.resources import PROCESS_MEMORY
from fvpipe.experiments.run import Run
from fvpipe.experiments.selection import AUTO_SPLITS
from fvpipe.learning.gram_store import MOST_TO_FACTOR
from fvpipe.learning.losses import LOSSES
from fvpipe.learning.store import PRIVATE_BYTES

PASSES = 500  # over the images, by the candidates of the few runs that share a Gram matrix
GRAM_STEP = 60  # what a step costs for each image in a Gram row, in multiply-adds of a product
MODELS = 6  # trained side by side


@dataclass(frozen=True)
class Capacity:
    uses_gram: bool
    private: int  # bytes
    shared: int
    disk: int


def capacity(run: Run, vectors: Sequence[int], embedding: Sequence[int], budget: int) -> Capacity:
    """The Gram store, unless it does not fit in `budget` or costs more than streaming.

    `vectors` and `embedding` are the shapes of those two matrices.
    """
    (n_images, n_dims), (n_classes, n_embedding) = vectors, embedding
    n_outputs = n_classes if n_classes <= 512 else n_embedding
    if run.compatibility != "bilinear":
        n_outputs = n_classes if run.compatibility == "match" else max(n_outputs, n_embedding)
    n_views = AUTO_SPLITS if run.automatic else 1
    # Zero-shot runs score a third of the images against a third of the classes.
    scores = 4 * n_images * n_classes // (8 if run.protocol == "zero-shot" else 1)
    tables = 2 * MODELS if run.objective in LOSSES else 4 * MODELS  # of n_images x n_outputs
    common = 4 * scores + 40 * n_classes * n_embedding + 3000 * n_classes
    outputs = 4 * n_images * n_outputs

    gram = 4 * n_images**2
    copy = gram if run.compatibility == "rbf" else 0
    if run.objective not in LOSSES:
        copy = 4 * min(n_images, MOST_TO_FACTOR) ** 2
    dual = common + n_views * (min(gram, PRIVATE_BYTES) + tables * outputs) + copy
    fits = 2 * PROCESS_MEMORY + gram + dual <= budget
    gram_cost = n_images * (n_dims / 2 + PASSES * GRAM_STEP)
    pays = gram_cost < PASSES * n_dims * (2 * min(n_classes, n_embedding) + 64)
    if run.compatibility == "rbf" or (fits and pays and run.compatibility != "match"):
        return Capacity(True, dual, gram, scores)
    weights = 4 * n_dims * (MODELS * n_outputs + 400)
    tables = MODELS // 2 if run.objective in LOSSES else tables
    copy = min(4 * n_images * n_dims, PRIVATE_BYTES)
    return Capacity(False, common + weights + n_views * (copy + tables * outputs), 0, scores)
