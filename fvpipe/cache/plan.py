"""Which steps are missing, in what order they can run, why, and what they need."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path

from fvpipe.cache.checks import Checks
from fvpipe.cache.contents import read_memo
from fvpipe.cache.resources import PROCESS_MEMORY
from fvpipe.cache.step import Step, digest
from fvpipe.files.atomic import write_text


@dataclass(frozen=True)
class Plan:
    waves: list[list[Step]]  # each of one stage, and needing only earlier waves

    @property
    def steps(self) -> list[Step]:
        return [step for wave in self.waves for step in wave]

    @property
    def disk(self) -> int:
        return sum(step.disk for step in self.steps)

    @property
    def least_memory(self) -> int:
        """With one step at a time."""
        peaks = (step.memory + step.shared_memory for step in self.steps)
        return PROCESS_MEMORY + max(peaks, default=0)


def plan(targets: Iterable[Step], checks: Checks) -> Plan:
    """A stored step's own needs are never looked at."""
    depths: dict[str, int] = {}
    waves: dict[tuple[str, int], list[Step]] = defaultdict(list)
    stages: TopologicalSorter[str] = TopologicalSorter()

    def depth(step: Step) -> int:
        """0 if stored; otherwise 1 + the longest chain of missing steps of its stage below it."""
        if step.key not in depths:
            depths[step.key] = 0
            if not checks.is_whole(step.file):
                below = [depth(need) * (need.stage == step.stage) for need in step.needs]
                depths[step.key] = 1 + max(below, default=0)
                waves[step.stage, depths[step.key]].append(step)
                stages.add(step.stage, *sorted({need.stage for need in step.needs} - {step.stage}))
        return depths[step.key]

    for target in targets:
        depth(target)
    checks.save()
    order = list(stages.static_order())
    return Plan([waves[at] for at in sorted(waves, key=lambda at: (order.index(at[0]), at[1]))])


class History:
    """The inputs that each label has been planned with, to say why a step is missing."""

    def __init__(self, cache: Path) -> None:
        self._path = cache / "history.json"
        self._seen = read_memo(self._path)

    def remember(self, steps: Iterable[Step]) -> None:
        for step in steps:
            known = self._seen.setdefault(f"{step.stage} {step.label}", {})
            for name, value in step.call.keywords.items():
                known.setdefault(name, {})[digest(value)[:8]] = 1
        write_text(self._path, json.dumps(self._seen))

    def why_missing(self, step: Step) -> str:
        if step.file.path.exists():
            return "its file is damaged"
        known = self._seen.get(f"{step.stage} {step.label}")
        if known is None:
            return "never made"
        given = step.call.keywords
        new = [k for k, value in given.items() if digest(value)[:8] not in known.get(k, {})]
        return f"{' and '.join(new)} changed" if new else "unfinished or removed"
