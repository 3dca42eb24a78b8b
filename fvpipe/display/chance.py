"""How a chance level is written. Among thousands of classes, one decimal would make it 0.0."""

import math


def chance_digits(level: float | None) -> int:
    return max(1, math.ceil(-math.log10(level))) if level else 1


def chance_text(level: float) -> str:
    return f"{level:.{chance_digits(level)}f}"
