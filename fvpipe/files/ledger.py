"""Which files fvpipe wrote: a hidden list beside them, so that the files themselves stay plain.

Each line is a fingerprint, a space and a percent-encoded name. Lines are only ever appended, and
before the file is renamed into place, so runs that are killed or share a folder need no lock.
"""

import hashlib
import os
from collections import defaultdict
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from fvpipe.errors import FvpipeError

LEDGER = ".fvpipe-outputs"
MOST_BYTES_HASHED = 16 * 10**6
FORMAT_1_EXHIBITS = [f"{kind}[1-8].{suffix}" for kind in ("table", "figure")
                     for suffix in ("csv", "md", "tex", "png")]  # fmt: skip


def _fingerprint(path: Path) -> str:
    """Gigabytes of vectors would take seconds to hash, so large files go by size and time."""
    status = path.stat()
    if status.st_size > MOST_BYTES_HASHED:
        return f"{status.st_size}@{status.st_mtime_ns}"
    return hashlib.sha256(path.read_bytes()).hexdigest()[:32]


def _line(name: str, content: Path) -> str:
    return f"{_fingerprint(content)} {quote(os.fsencode(name))}\n"


def _unlisted_report(folder: Path) -> list[Path]:
    """The first release kept no list. It wrote the tables, then runs.json, then the page."""
    runs, page = folder / "runs.json", folder / "index.html"
    if not (runs.is_file() and page.is_file()):
        return []
    if b"<title>Label embedding on" not in page.read_bytes():
        return []
    finished = min(runs.stat().st_mtime, page.stat().st_mtime)
    tables = [f for name in (*FORMAT_1_EXHIBITS, "conclusions.md") for f in folder.glob(name)]
    unedited = [file for file in tables if file.stat().st_mtime <= finished]
    return unedited + [file for file in (runs, page) if file.stat().st_mtime <= finished + 5]


def _text(folder: Path) -> str:
    if (folder / LEDGER).exists():
        return (folder / LEDGER).read_text("ascii", "replace")
    return "".join(_line(file.name, file) for file in _unlisted_report(folder))


def entries(folder: Path) -> dict[str, set[str]]:
    """By name, the fingerprints of all that fvpipe has written under it."""
    found = defaultdict(set)
    for line in _text(folder).splitlines():
        fingerprint, _, name = line.partition(" ")
        found[os.fsdecode(unquote_to_bytes(name))].add(fingerprint)
    return dict(found)


def _is_our_record(path: Path) -> bool:
    """Models and exported vectors say themselves who wrote them."""
    from fvpipe.files.records import open_record  # h5py is slow to import

    for kind in ("model", "features"):
        try:
            with open_record(path, kind):
                return True
        except FvpipeError:
            continue
    return False


def is_ours(path: Path) -> bool:
    """Whether fvpipe wrote this file, and nobody has changed it since."""
    known = entries(path.parent).get(path.name)
    return _fingerprint(path) in known if known else _is_our_record(path)


def record(path: Path, content: Path) -> None:
    """Enter `content`, which is about to be renamed to `path`."""
    ledger, known, line = path.parent / LEDGER, _text(path.parent), _line(path.name, content)
    inherited = "" if ledger.exists() else known
    with ledger.open("a", encoding="ascii") as file:
        file.write(inherited + ("" if line in known else line))
