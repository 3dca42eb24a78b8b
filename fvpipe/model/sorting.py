"""Copying photographs into a folder for each answer. No file is ever moved or replaced."""

import os
import re
import shutil
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count
from pathlib import Path

from fvpipe.cache.contents import content_digest
from fvpipe.files.atomic import writing
from fvpipe.model.prediction import Prediction

DECLINED = "declined"
MOST_NAME_BYTES = 240  # file systems take 255, and a number may be added
# What some system forbids in a name, or reads as hidden, as a parent or as a device.
UNSAFE = re.compile(
    r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))|^$', re.I
)


def _numbered(stem: str, suffix: str = "") -> Iterator[str]:
    room = MOST_NAME_BYTES - len(os.fsencode(suffix))
    if len(raw := os.fsencode(stem)) > room:
        stem = raw[: max(room, 1)].decode(errors="ignore")
    return (f"{stem} ({n}){suffix}" if n > 1 else stem + suffix for n in count(1))


def _folded(name: str) -> str:
    """Names that some disks take for one."""
    return unicodedata.normalize("NFC", name).casefold()


def class_folders(classes: Sequence[str], root: Path) -> dict[str | None, Path]:
    """A folder of its own for each class, and under None for the declined."""
    folders, taken = {}, set()
    for name in (*classes, None):
        for each in _numbered(UNSAFE.sub("_", DECLINED if name is None else name)):
            blocked = os.path.lexists(root / each) and not (root / each).is_dir()
            if _folded(each) not in taken and not blocked:
                break
        folders[name] = root / each
        taken.add(_folded(each))
    return folders


def _copy_namesakes(sources: Sequence[Path], folder: Path) -> None:
    """Each gets a file of its own: one from an earlier run with its content, or a new one."""
    earlier, names = defaultdict(list), _numbered(sources[0].stem, sources[0].suffix)
    while os.path.lexists(free := folder / next(names)):
        if free.is_file():
            earlier[content_digest(str(free))].append(free)
    for source in sources:
        if earlier and (copies := earlier[content_digest(str(source))]):
            copies.pop()
            continue
        while os.path.lexists(free):
            free = folder / next(names)
        with writing(free) as temporary:
            shutil.copyfile(source, temporary)
            os.utime(temporary, ns=(source.stat().st_atime_ns, source.stat().st_mtime_ns))
            free.touch(exist_ok=False)  # fails if another program has taken the name meanwhile


def copy_by_answer(root: Path, predictions: Sequence[Prediction], classes: Sequence[str]) -> None:
    folders, groups = class_folders(classes, root), defaultdict[tuple[Path, str], list[Path]](list)
    real = cache(os.path.realpath)  # many images share a folder
    for image, answer in {Path(p.image or "").absolute(): p.answer for p in predictions}.items():
        if real(image.parent) != real(folders[answer]):  # not yet in place
            groups[folders[answer], _folded(image.name)].append(image)
    # "1 (2).jpg" takes its own name before a second "1.jpg" can.
    for folder, name in sorted(groups, key=lambda key: -len(key[1])):
        _copy_namesakes(groups[folder, name], folder)
