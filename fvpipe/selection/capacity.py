"""Whether a run goes through the Gram matrix, and how much memory it takes."""

from collections.abc import Sequence
from dataclasses import dataclass

from fvpipe.cache.resources import PROCESS_MEMORY
from fvpipe.methods.ale import MOST_CLASS_OUTPUTS
from fvpipe.methods.prototypes import Prototypes
from fvpipe.methods.stochastic import Stochastic
from fvpipe.methods.together import MOST_TOGETHER
from fvpipe.selection.run import Run
from fvpipe.solvers.class_regression import MOST_LANDMARKS
from fvpipe.solvers.dual import MOST_TO_FACTOR
from fvpipe.solvers.primal import CHUNK_BYTES, PRIVATE_BYTES
from fvpipe.solvers.variation import MOST_DIRECTIONS
from fvpipe.solvers.whitening import MOST_DIMS_WHOLE

# Passes over the images that a Gram matrix would serve: a run's candidates', or a whole table's.
PASSES_OF_ONE_RUN, PASSES_OF_MANY = 100, 500
GRAM_STEP = 60  # what a step costs for each image in a Gram row, in multiply-adds of a product
MODELS = 6  # trained side by side


@dataclass(frozen=True)
class Capacity:
    uses_gram: bool
    private: int  # bytes
    shared: int
    disk: int


def _prototypes_memory(run: Run, n_images: int, n_dims: int, n_classes: int) -> int:
    search = next(each for each in run.searches.values() if isinstance(each.method, Prototypes))
    n_axes = max(search.values["rank"]) if n_dims > MOST_DIMS_WHOLE else 0
    n_spaces = len(search.values["shrinkage"]) * run.protocol.n_validation
    whitening = 4 * int(n_axes) * (6 * n_images + (3 + run.protocol.n_validation) * n_dims)
    held_out = 4 * n_spaces * (n_images // 3 + n_classes) * min(2 * n_classes, n_dims)
    regression = 40 * n_classes * min(n_classes, MOST_LANDMARKS)
    directions = 32 * MOST_DIRECTIONS * n_dims * (n_dims <= MOST_DIMS_WHOLE)
    return (
        directions + whitening + held_out + regression + 28 * n_classes * n_dims + 6 * CHUNK_BYTES
    )


def capacity(
    run: Run,
    vectors: Sequence[int],
    embedding: Sequence[int],
    budget: int,
    passes: int = PASSES_OF_ONE_RUN,
) -> Capacity:
    """The Gram matrix, unless it does not fit in `budget` or costs more than streaming.

    `vectors` and `embedding` are the shapes of those two matrices.
    """
    (n_images, n_dims), (n_classes, n_embedding) = vectors, embedding
    learner, n_views = run.learner, run.protocol.n_validation
    stochastic = isinstance(learner, Stochastic)
    n_outputs = n_classes if n_classes <= MOST_CLASS_OUTPUTS else n_embedding
    if learner.uses_gram is False:
        n_outputs = n_classes
    elif not learner.outputs_classes:
        n_outputs = max(n_outputs, n_embedding)
    # Zero-shot runs score a third of the images against a third of the classes.
    scores = 4 * n_images * n_classes // (8 if run.protocol.name == "zero-shot" else 1)
    tables = 2 * MODELS if stochastic else 4 * MODELS  # of n_images x n_outputs
    common = 4 * scores + 40 * n_classes * n_embedding + 3000 * n_classes
    common += 8 * n_images * n_dims * hasattr(learner, "user_code")  # it is given whole arrays
    outputs = 4 * n_images * n_outputs
    if any(isinstance(search.method, Prototypes) for search in run.searches.values()):
        # The fit is over before the test scores are ranked, which is when copies of them are made.
        common = max(common, scores + _prototypes_memory(run, n_images, n_dims, n_classes))
    if run.protocol.name == "transductive":
        n_together = min(n_images, MOST_TOGETHER)
        common += 4 * n_together * (n_dims + 8 * n_together + 6 * n_classes)
    if isinstance(learner, Prototypes):
        return Capacity(False, common + min(4 * n_images * n_dims, PRIVATE_BYTES), 0, scores)

    gram = 4 * n_images**2
    copy = gram if learner.uses_gram else 0
    if not stochastic:
        copy = 4 * min(n_images, MOST_TO_FACTOR) ** 2
    dual = common + n_views * (min(gram, PRIVATE_BYTES) + tables * outputs) + copy
    fits = 2 * PROCESS_MEMORY + gram + dual <= budget
    gram_cost = n_images * (n_dims / 2 + passes * GRAM_STEP)
    pays = gram_cost < passes * n_dims * (2 * min(n_classes, n_embedding) + 64)
    if learner.uses_gram or (fits and pays and learner.uses_gram is None):
        return Capacity(True, dual, gram, scores)
    weights = 4 * n_dims * (MODELS * n_outputs + 400)
    tables = MODELS // 2 if stochastic else tables
    copy = min(4 * n_images * n_dims, PRIVATE_BYTES)
    return Capacity(False, common + weights + n_views * (copy + tables * outputs), 0, scores)
