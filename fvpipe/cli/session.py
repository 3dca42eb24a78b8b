"""One command's work folder and data sets."""

from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from fvpipe.cache.resources import parse_size
from fvpipe.cache.step import Step
from fvpipe.cache.workspace import Workspace
from fvpipe.cli.command import check_outputs
from fvpipe.datasets.dataset import Dataset
from fvpipe.datasets.manifest import PathText
from fvpipe.errors import FvpipeError
from fvpipe.files.outputs import files_below
from fvpipe.stages.registry import Registration, open_datasets, register
from fvpipe.stages.stages import Stages


@dataclass
class WouldBuild(Exception):
    """Ends a command that `status` runs, at the point where work would start."""

    workspace: Workspace
    targets: list[Step]


def _files_read(dataset: Dataset) -> Iterator[str | Path]:
    manifest, folder = dataset.manifest, dataset.folder
    yield from (f"{folder}/{path}" for path in dataset.listing.paths)
    keys = [each.name for each in fields(manifest) if each.type == PathText]
    named = [getattr(manifest, key) for key in keys if key != "images"]
    for path in filter(None, named + [split.xlsa17 for split in manifest.splits.values()]):
        yield from files_below(Path(path))
    if manifest.layout != "folders":  # a published archive keeps its lists around its images
        for pattern in ("*.txt", "*.mat", "*.xml", "attributes/*.txt", "../attributes.txt"):
            yield from (*folder.glob(pattern), *folder.parent.glob(pattern))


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
    _: KW_ONLY
    dry_run: bool = False
    _unproved: dict[str, Registration] = field(default_factory=dict)

    @cached_property
    def workspace(self) -> Workspace:
        limits: dict[str, Any] = {"jobs": self.jobs} if self.jobs else {}
        limits |= {"memory": parse_size(self.memory)} if self.memory else {}
        # Absolute, as a cluster's workers have other working directories.
        return Workspace(self.work.resolve(), scheduler=self.scheduler, **limits)

    def protect(self, read: Iterable[str | Path]) -> None:
        """No output may replace these files, or lie among the work folder's own."""
        if not self.dry_run:
            check_outputs(read, reserved=[self.workspace.cache, self.work / "datasets.json"])

    def stages(self, side_files: dict[str, Path] | None = None) -> list[Stages]:
        """The data sets are remembered at once; with side files, once `build` proves them good."""
        datasets, entries = open_datasets(
            self.workspace, self.dataset, self.root, self.split, side_files
        )
        manifests = [*self.dataset, *(entry.source for entry in entries.values())]
        self.protect(chain(manifests, *map(_files_read, datasets)))
        if side_files:
            self._unproved = entries
        elif not self.dry_run:
            register(self.workspace, entries)
        return [Stages(self.workspace, dataset, self.skip_unreadable) for dataset in datasets]

    def own_method(self, name: str | None) -> Any:
        """The user's method if `name`, from the command line, is module:Class. Otherwise None."""
        if not name or ":" not in name:
            return None
        from fvpipe.methods.outside import Outside

        method = Outside.named(name)
        self.protect(method.user_code.paths)
        return method

    def folder_stages(self, folder: Path, *side: Any) -> Stages:
        """Class folders without a manifest, which are not remembered. See `folder_dataset`."""
        from fvpipe.stages.folder import folder_dataset

        dataset = folder_dataset(folder, *side)
        self.protect(_files_read(dataset))
        return Stages(self.workspace, dataset, self.skip_unreadable)

    def build(self, targets: Iterable[Step]) -> None:
        if self.dry_run:
            raise WouldBuild(self.workspace, list(targets))
        self.workspace.build(targets)
        if self._unproved:
            register(self.workspace, self._unproved)


def require_single(out: Path | None, count: int) -> None:
    if out and count > 1:
        raise FvpipeError("--out holds one result. Name one --dataset and one --features.")
