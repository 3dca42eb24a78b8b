"""One command's work folder and data sets."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from fvpipe.cache.resources import parse_size
from fvpipe.cache.step import Step
from fvpipe.cache.workspace import Workspace
from fvpipe.errors import FvpipeError
from fvpipe.stages.registry import Registration, open_datasets, register
from fvpipe.stages.stages import Stages


@dataclass
class WouldBuild(Exception):
    """Ends a command that `status` runs, at the point where work would start."""

    workspace: Workspace
    targets: list[Step]


@dataclass
class Session:
    dataset: tuple[str, ...]
    root: Path | None
    split: str | None
    work: Path
    jobs: int | None
    memory: str | None
    scheduler: str | None
    skip_unreadable: bool
    dry_run: bool = False
    _unproved: dict[str, Registration] = field(default_factory=dict)

    @cached_property
    def workspace(self) -> Workspace:
        limits: dict[str, Any] = {
            "jobs": self.jobs,
            "memory": self.memory and parse_size(self.memory),
        }
        given = {name: value for name, value in limits.items() if value}
        # Absolute, as a cluster's workers have other working directories.
        return Workspace(self.work.resolve(), scheduler=self.scheduler, **given)

    def stages(self, side_files: dict[str, Path] | None = None) -> list[Stages]:
        """The data sets are remembered at once; with side files, once `build` proves them good."""
        datasets, entries = open_datasets(
            self.workspace, self.dataset, self.root, self.split, side_files
        )
        if side_files:
            self._unproved = entries
        elif not self.dry_run:
            register(self.workspace, entries)
        return [Stages(self.workspace, dataset, self.skip_unreadable) for dataset in datasets]

    def build(self, targets: Iterable[Step]) -> None:
        if self.dry_run:
            raise WouldBuild(self.workspace, list(targets))
        self.workspace.build(targets)
        if self._unproved:
            register(self.workspace, self._unproved)


def require_single(out: Path | None, count: int) -> None:
    if out and count > 1:
        raise FvpipeError("--out holds one result. Name one --dataset and one --features.")
