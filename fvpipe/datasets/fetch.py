"""Downloading a public archive, verifying it and unpacking it inside one folder."""

import logging
import shutil
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple

import pooch
from tqdm import tqdm

from fvpipe.datasets.manifest import Download
from fvpipe.errors import FvpipeError

log = logging.getLogger(__name__)
MAX_BYTES = 200 * 10**9
MAX_MEMBERS = 2_000_000


class Member(NamedTuple):
    name: str
    size: int
    is_plain: bool  # not a link or a device
    open: Callable[[], IO[bytes] | None]


def _files(archive: Path) -> Iterator[Member]:
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                if not info.is_dir():
                    plain = not stat.S_ISLNK(info.external_attr >> 16)
                    yield Member(info.filename, info.file_size, plain, partial(zipped.open, info))
    else:
        with tarfile.open(archive) as tar:
            for item in tar:
                if not item.isdir():
                    yield Member(
                        item.name, item.size, item.isfile(), partial(tar.extractfile, item)
                    )


def _check(archive: Path, folder: Path) -> int:
    """Refuse an unsafe or oversized archive before anything is written. Returns its size."""
    total, free = 0, shutil.disk_usage(folder).free
    for count, member in enumerate(_files(archive), 1):
        path = PureWindowsPath(member.name)  # it knows both separators, and drives
        if not member.is_plain or path.anchor or ".." in path.parts:
            raise FvpipeError(
                f'{archive}: "{member.name}" is a link or leaves its folder; refused.'
            )
        total += member.size
        if total > MAX_BYTES or count > MAX_MEMBERS:
            raise FvpipeError(f"{archive} is over the limit of 200 GB or 2 million files.")
    if total > free:
        raise FvpipeError(f"{archive} needs {total / 1e9:.1f} GB; {free / 1e9:.1f} GB is free.")
    return total


def unpack(archive: Path, folder: Path) -> None:
    """Each top-level item appears whole, and none that exists is replaced."""
    try:
        total = _check(archive, folder)
        with (
            tempfile.TemporaryDirectory(dir=folder, prefix=".unpacking-") as staging,
            tqdm(total=total, desc="unpack", unit="B", unit_scale=True) as progress,
        ):
            for member in _files(archive):
                target = Path(staging, member.name)
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as file:
                    shutil.copyfileobj(member.open(), file)  # type: ignore[arg-type]
                progress.update(member.size)
            for item in Path(staging).iterdir():
                if (folder / item.name).exists():
                    log.warning("%s exists and is left as it is.", folder / item.name)
                else:
                    item.rename(folder / item.name)
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error) as error:
        raise FvpipeError(f"{archive} is damaged. Delete it and fetch again.") from error


def fetch(download: Download, folder: Path) -> None:
    pooch.get_logger().setLevel(logging.ERROR)
    folder.mkdir(parents=True, exist_ok=True)
    archive = folder / download.url.rsplit("/", 1)[-1]
    free = shutil.disk_usage(folder).free
    if not archive.exists() and 2 * download.size > free:
        needed = 2 * download.size / 1e9
        raise FvpipeError(f"This needs {needed:.1f} GB; {folder} has {free / 1e9:.1f} GB free.")
    if download.sha256 is None:
        log.warning("No checksum is known for %s.", archive.name)
    try:
        pooch.retrieve(download.url, download.sha256, archive.name, folder, progressbar=True)
    except (OSError, ValueError) as error:
        raise FvpipeError(
            f"Cannot download {download.url}: {error}\n"
            f"Try again, give a mirror with --url, or save the file as {archive} yourself."
        ) from error
    unpack(archive, folder)
