"""`--method auto`: the transform, the fusion and the learner are chosen as well."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from fvpipe.embeddings.transform import TransformSpec
from fvpipe.selection.choice import Choice, Part, best_choice

N_VALIDATION = 3
LEARNERS = (
    ("eszsl:Eszsl", "eszsl"),
    ("ale:Ale", "ranking"),
    ("ale:Ale", "ssvm"),
    ("prototypes:Prototypes", "prototypes"),
)
NOISE = 20  # points by which two learners' accuracies on one class differ by chance
WEIGHTS = (0.25, 0.5, 1.0)
TRANSFORMS = (
    TransformSpec(),
    TransformSpec(centre=True),
    TransformSpec(sqrt=True, centre=True),
    TransformSpec(centre=True, whiten=True),
    TransformSpec(sqrt=True, centre=True, whiten=True),
)


Tune = Callable[[tuple[Part, ...], str], Choice]


def _choose_greedily(
    tune: Tune,
    parts: Mapping[str, Sequence[Part]],
    objectives: Sequence[str],
    weights: Sequence[float],
) -> Choice:
    """The first objective searches the embeddings, as one solve serves them all. The others then
    try the winner."""
    quick, *others = objectives
    alone = [best_choice(tune((part,), quick) for part in each) for each in parts.values()]
    best, *rest = sorted(alone, key=lambda choice: -(choice.score or 0))
    for other in rest:
        fused = [(*best.parts, replace(other.parts[0], weight=weight)) for weight in weights]
        best = best_choice([best, *(tune(each, quick) for each in fused)])
    return best_choice([best, *(tune(best.parts, objective) for objective in others)])


def choose_automatically(
    tune: Tune, parts: Mapping[str, Sequence[Part]], weights: Sequence[float], n_classes: int
) -> Choice:
    """Prototypes, unless another learner beats them by more than chance would."""
    *objectives, last = (objective for _, objective in LEARNERS)
    transforms = [part.transform for part in next(iter(parts.values()))]
    usual = max(transforms, key=lambda each: (each.sqrt, each.centre, not each.whiten))
    own = {name: [p for p in each if p.transform == usual] for name, each in parts.items()}
    prototypes = _choose_greedily(tune, own, [last], weights)
    other = _choose_greedily(tune, parts, objectives, weights)
    lead = (other.score or 0) - (prototypes.score or 0)
    return other if lead > NOISE / n_classes**0.5 else prototypes
