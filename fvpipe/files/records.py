"""Every stored file is one HDF5 record: a kind, a format version, JSON facts and arrays.

A checksum of the whole file follows the HDF5 data. HDF5's own would leave out text and attributes,
and would split a matrix into chunks that cannot be mapped.
"""

import json
import math
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np

from fvpipe.arrays import Matrix, slices
from fvpipe.errors import FvpipeError
from fvpipe.files.atomic import writing

FORMAT_VERSION = 2
SEAL, SEAL_BYTES = b"fvpipe crc32 ", 21  # with eight hex digits, after the end of the HDF5 data
QUICK_TO_CHECK = 20 * 10**6  # bytes
MAX_ARRAY_BYTES = 64 * 10**9


class NewerFormat(FvpipeError):
    """Never treated as a damaged file, so never overwritten."""


@dataclass(frozen=True)
class Streamed:
    """A float32 matrix too large to hold, as consecutive blocks of rows."""

    shape: tuple[int, int]
    blocks: Iterable[Matrix]


@dataclass(frozen=True)
class Record:
    facts: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, Any] = field(default_factory=dict)  # "a/b" names make groups


def _write_array(file: h5py.File, name: str, values: Any) -> None:
    if isinstance(values, Streamed):
        stored, start = file.create_dataset(name, values.shape, np.float32), 0
        for block in values.blocks:
            stored[start : start + len(block)] = block
            start += len(block)
    elif isinstance(values, tuple | list):
        texts = [text.encode(errors="surrogateescape") for text in values]  # any file's name
        file.create_dataset(name, data=texts, dtype=h5py.string_dtype())
    else:
        file.create_dataset(name, data=values)


def _seal(raw: BinaryIO, size: int) -> bytes:
    """For the first `size` bytes."""
    checksum = raw.seek(0)
    for part in slices(size, 1 << 20):
        checksum = zlib.crc32(raw.read(part.stop - part.start), checksum)
    return SEAL + b"%08x" % checksum


def _is_sealed(raw: BinaryIO, path: Path, check_up_to: float) -> bool:
    size = raw.seek(max(raw.seek(0, os.SEEK_END) - SEAL_BYTES, 0))
    found = raw.read()
    if found.startswith(SEAL) and size < check_up_to and found != _seal(raw, size):
        raise FvpipeError(f"{path} is damaged: its checksum is wrong. Copy or make it again.")
    return found.startswith(SEAL)


def require_intact(path: Path) -> None:
    """Refuse a file of any size whose checksum is wrong. One that has none passes."""
    with path.open("rb") as raw:
        _is_sealed(raw, path, math.inf)


def write_record(
    path: Path,
    kind: str,
    record: Record,
    attributes: Mapping[str, Any] | None = None,
    last_check: Callable[[], None] = lambda: None,
) -> None:
    """If `last_check` raises, once everything is written, nothing is stored."""
    # Through a Python file, a full disk is a plain OSError and leaves HDF5 in a sound state.
    with writing(path) as temporary, temporary.open("w+b") as raw:
        with h5py.File(raw, "w") as file:
            file.attrs.update(attributes or {})
            file.attrs.update(format=f"fvpipe {kind}", format_version=FORMAT_VERSION)
            file.attrs["facts"] = json.dumps(record.facts)
            for name, values in record.arrays.items():
                _write_array(file, name, values)
        raw.write(_seal(raw, raw.seek(0, os.SEEK_END)))
        last_check()


def _refuse_outside_data(group: h5py.Group, path: Path, seen: set[Any]) -> None:
    """Links, virtual data sets and external storage can each name any file on the machine."""
    seen.add(group.id)
    for name in group:
        item = (
            group[name] if group.get(name, getlink=True, getclass=True) is h5py.HardLink else None
        )
        if item is None or (isinstance(item, h5py.Dataset) and (item.is_virtual or item.external)):
            raise FvpipeError(f'{path}: "{name}" is a link or lies in another file; refused.')
        if isinstance(item, h5py.Group) and item.id not in seen:
            _refuse_outside_data(item, path, seen)
        elif isinstance(item, h5py.Dataset) and item.nbytes > MAX_ARRAY_BYTES:
            raise FvpipeError(f'{path}: "{name}" is over the limit of 64 GB for one array.')


@contextmanager
def open_hdf5(path: Path, check_up_to: float = QUICK_TO_CHECK) -> Iterator[h5py.File]:
    """Open a file that may come from a stranger. One under `check_up_to` bytes is checked first."""
    try:
        # Through a Python file, HDF5 takes no lock: locks often fail on NFS, and `locking=False`
        # fails if the caller has the file open too.
        with path.open("rb") as raw:
            sealed = _is_sealed(raw, path, check_up_to)
            with h5py.File(raw, "r") as file:
                _refuse_outside_data(file, path, set())
                # Saving with another program drops the checksum. Only features are for editing.
                kind = str(file.attrs.get("format"))
                lost = not sealed and kind.startswith("fvpipe ") and kind != "fvpipe features"
                if lost and file.attrs.get("format_version") in range(2, FORMAT_VERSION + 1):
                    raise FvpipeError(f"{path} is damaged, or was changed by another program.")
                yield file
    except FileNotFoundError as error:
        raise FvpipeError(f"{path}: no such file.") from error
    except (OSError, KeyError, RuntimeError) as error:
        raise FvpipeError(f"{path} is damaged or is not an HDF5 file: {error}") from error


@contextmanager
def open_record(path: Path, kind: str, check: bool = True) -> Iterator[h5py.File]:
    with open_hdf5(path, math.inf if check else 0) as file:
        if str(file.attrs.get("format")) != f"fvpipe {kind}":
            raise FvpipeError(f"{path} is not an fvpipe {kind} file.")
        version = int(file.attrs["format_version"])
        if version > FORMAT_VERSION:
            raise NewerFormat(
                f"{path} has {kind} format version {version}; this fvpipe reads up to version "
                f"{FORMAT_VERSION}. Upgrade fvpipe."
            )
        yield file


def read_array(stored: h5py.Dataset) -> Any:
    is_text = h5py.check_string_dtype(stored.dtype)
    return tuple(stored.asstr("utf-8", "surrogateescape")[()]) if is_text else stored[()]


def read_record(
    path: Path, kind: str, only: str | tuple[str, ...] = "", check: bool = True
) -> Record:
    """The facts, and the arrays whose names start with `only`."""
    arrays = {}

    def collect(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and name.startswith(only):
            arrays[name] = read_array(item)

    with open_record(path, kind, check) as file:
        if only != ():
            file.visititems(collect)
        return Record(json.loads(file.attrs["facts"]), arrays)


def map_array(path: Path, kind: str, name: str) -> Matrix:
    """A read-only view of a stored matrix, whose memory all processes share."""
    with open_record(path, kind, check=False) as file:
        offset, shape = file[name].id.get_offset(), file[name].shape
    return np.asarray(np.memmap(path, np.float32, "r", offset, shape))
