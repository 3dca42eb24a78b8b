"""Zero-shot, with the test images at hand but not their labels: they are classified together."""

from dataclasses import dataclass

from fvpipe.evaluation.protocols.zero_shot import ZeroShot


@dataclass(frozen=True)
class Transductive(ZeroShot):
    """Training and validation are those of zero-shot, and see no test image."""

    name = "transductive"
    equal_sizes: bool = False  # the user declares that the test classes are about equally large
