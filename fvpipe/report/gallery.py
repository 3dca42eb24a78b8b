"""Which attributes Figure 4 shows."""

import numpy as np

from fvpipe.arrays import Indices, Mask, Matrix

N_CLEAR = 16
SAME = 0.7  # the correlation above which two attributes mark nearly the same classes


def clear_attributes(values: Matrix, present: Mask, candidates: Indices) -> list[int]:
    """The attributes that divide the classes most sharply. No image or score has a say.

    values, present: (n_classes, n_attributes). A photograph is marked by its class, which means
    little if the class only just has the attribute, or if nearly every class has it.
    """

    def clarity(attribute: int) -> tuple[bool, float]:
        column, has = values[:, attribute], present[:, attribute]
        return bool(has.mean() <= 0.5), float(column[has].mean() - column[~has].mean())

    varying = [a for a in candidates.tolist() if 0 < present[:, a].sum() < len(present)]
    chosen: list[int] = []
    for attribute in sorted(varying, key=clarity, reverse=True):
        alike = (np.corrcoef(present[:, attribute], present[:, c])[0, 1] > SAME for c in chosen)
        if len(chosen) < N_CLEAR and not any(alike):
            chosen.append(attribute)
    return chosen
