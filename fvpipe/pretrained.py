"""Which pretrained model, for images or for text, and where its files lie (extra: deep)."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from fvpipe.errors import FvpipeError, import_extra
from fvpipe.parts import Storable

HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
COMMIT = re.compile(r"[0-9a-f]{40}")
DIGEST = "sha256:"
# Settings, weights and vocabularies. Pickles and code are never fetched or read.
SUFFIXES = (".json", ".safetensors", ".txt", ".model")
OTHER_FORMATS = ["onnx/*", "openvino/*", "coreml/*", "open_clip_*"]


def user_cache() -> Path:
    """For what is derived from a model, and can be made again."""
    return Path(os.environ.get("FVPIPE_CACHE") or user_cache_path("fvpipe"))


def folder_digest(folder: Path) -> str:
    """Of the model's files. It is remembered for as long as none of them is touched."""
    names = sorted(
        file.relative_to(folder).as_posix()
        for file in [*folder.glob("[!.]*"), *folder.glob("[!.]*/[!.]*")]
        if file.suffix in SUFFIXES and file.is_file()
    )
    stats = [(folder / name).stat() for name in names]
    stamps = [(each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in stats]
    key = hashlib.sha256(repr([str(folder.resolve()), names, stamps]).encode()).hexdigest()
    note = user_cache() / "digests" / key
    with suppress(OSError, ValueError):
        return json.loads(note.read_bytes())
    whole = hashlib.sha256()
    for name in names:
        with (folder / name).open("rb") as file:
            whole.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
    digest = DIGEST + whole.hexdigest()
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(json.dumps(digest))
    return digest


@dataclass(frozen=True)
class Pretrained(Storable):
    name: str  # a hub name or a folder
    revision: str = ""  # a branch, tag or commit on the hub, or the digest of a folder

    @property
    def is_pinned(self) -> bool:
        return self.revision.startswith(DIGEST) or bool(COMMIT.fullmatch(self.revision))

    @property
    def is_folder(self) -> bool:
        if self.revision:
            return self.revision.startswith(DIGEST)
        return not HUB_NAME.fullmatch(self.name) or Path(self.name).exists()

    def pinned(self) -> "Pretrained":
        """With its exact revision. The hub is asked only about a model that is not yet here."""
        if self.is_pinned:
            return self
        with self.loading():
            if self.is_folder:
                folder = Path(self.name).resolve()
                (folder / "config.json").stat()
                return Pretrained(str(folder), folder_digest(folder))
            return Pretrained(self.name, self._hub_config().parent.name)

    def located(self, folders: Sequence[str | os.PathLike[str]]) -> "Pretrained":
        """A model file may name a hub model, but only its user may name a folder."""
        label, given = Path(self.name).name, [Path(folder).resolve() for folder in folders]
        by_content = self.revision.startswith(DIGEST)
        for folder in given:
            if by_content and folder_digest(folder) == self.revision:
                return Pretrained(str(folder), self.revision)
            if not self.revision and folder.name == label:  # format 1 knows only the name
                return Pretrained(str(folder))
        if self.is_folder or not HUB_NAME.fullmatch(self.name):
            differs = " The folders given differ from it in content." * bool(given and by_content)
            raise FvpipeError(
                f'The model needs the pretrained folder "{label}". '
                f"Give it with --pretrained.{differs}"
            )
        return self

    def portable(self) -> "Pretrained":
        if not self.is_folder:
            return self
        revision = self.pinned().revision if Path(self.name).is_dir() else self.revision
        return Pretrained(f"./{Path(self.name).resolve().name}", revision)

    def config(self) -> dict[str, Any]:
        """Its config.json, for which no weights are fetched."""
        with self.loading():
            file = Path(self.name) / "config.json" if self.is_folder else self._hub_config()
            return dict(json.loads(file.read_bytes()))

    def folder(self) -> Path:
        """Its files, fetched if need be. Libraries get only this, so they never call the hub."""
        model = self.pinned()
        with self.loading():
            if model.is_folder:
                if folder_digest(Path(model.name)) != model.revision:
                    raise ValueError("Its files have changed since the run began.")
                return Path(model.name)
            hub, wanted = import_extra("huggingface_hub", "deep"), [f"*{s}" for s in SUFFIXES]
            folder = model._hub_config().parent
            try:
                hub.snapshot_download(
                    model.name, revision=model.revision, allow_patterns=wanted,
                    ignore_patterns=OTHER_FORMATS, tqdm_class=_quiet_bar(),
                )  # fmt: skip
            except OSError:  # offline, what another program fetched may be enough
                if not any(folder.glob("*.safetensors")):
                    raise
            return folder

    def _hub_config(self) -> Path:
        hub, revision = import_extra("huggingface_hub", "deep"), self.revision or None
        cached = hub.try_to_load_from_cache(self.name, "config.json", revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        return Path(hub.hf_hub_download(self.name, "config.json", revision=revision))

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Gives the many errors of the libraries that fetch and load a model one form."""
        try:
            yield
        except (FvpipeError, MemoryError):
            raise
        except Exception as error:
            cause = (str(error).strip() or repr(error)).splitlines()[0]
            raise FvpipeError(
                f'Cannot load the model "{self.name}". Give a hub name, or a folder that holds '
                f"config.json and model.safetensors. ({cause})"
            ) from error


def _quiet_bar() -> Any:
    """A progress bar that shows only on a terminal, and only for a real download."""
    from tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": None, "delay": 2, "leave": False})

    return Bar
