"""Finding the image that a table means: by its path, its name alone, or an id."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from fvpipe.errors import FvpipeError, listing
from fvpipe.files.sheets import Sheet

PATH_HEADERS = (
    *("path", "paths", "file path", "file paths", "image path", "img path", "relative path"),
    *("image", "file", "filename", "filenames", "images", "files", "image name", "img name"),
    *("image file", "image filename", "fname", "img", "photo", "picture", "image id", "img id"),
    *("photo id", "file id", "id", "id code"),
)
SUFFIX = r"\.(?i:jpe?g|jfif|png|tiff?|webp|bmp|gif|p[bgpn]m|jp2|hei[cf]|avif)"
IMAGE_NAME = re.compile(rf".+{SUFFIX}", re.S)


def path_column(sheet: Sheet) -> int | None:
    """The column of image files; failing that, the one with the likeliest header."""
    headed, cells = sheet.find_all(*PATH_HEADERS), sheet.row(0)
    files = [i for i, cell in enumerate(cells) if IMAGE_NAME.fullmatch(cell) and "://" not in cell]
    return next(iter([column for column in headed if column in files] + files + headed), None)


def tidy_path(cell: str) -> str:
    return re.sub(r"^(\./)+|(?<=[^/]/)/+", "", cell.replace("\\", "/"))


def _parts(path: str) -> list[str]:
    """From the file's name up. The name has no suffix, nor the zeros that spreadsheets drop."""
    name, *folders = unicodedata.normalize("NFC", path).casefold().split("/")[::-1]
    return [re.sub(r"^0+(?=\d+$)", "", re.sub(rf"{SUFFIX}$", "", name)), *filter(None, folders)]


class PathIndex:
    """Two paths name one image if either is the end of the other."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._exact = dict.fromkeys(paths)
        self._by_name: dict[str, list[tuple[str, list[str]]]] = defaultdict(list)

    def find(self, path: str, place: str, folders: Sequence[str] = ()) -> str | None:
        """Among namesakes, `folders` (such as the class's) decide."""
        if path in self._exact:
            return path
        if not self._by_name:
            for each in self._exact:
                parts = _parts(each)
                self._by_name[parts[0]].append((each, parts))
        own = _parts(path)
        namesakes = self._by_name.get(own[0], ())
        fits = [(p, parts) for p, parts in namesakes if parts[: len(own)] == own[: len(parts)]]
        hints = {folder.casefold() for folder in folders}

        def closeness(each: str, parts: list[str]) -> tuple[int, int, bool, bool]:
            same_name = each.rsplit("/", 1)[-1] == path.rsplit("/", 1)[-1]
            shared = min(len(parts), len(own))
            return shared, len(hints.intersection(parts[1:])), len(parts) == len(own), same_name

        best = max((closeness(*fit) for fit in fits), default=None)
        found = [fit[0] for fit in fits if closeness(*fit) == best]
        if len(found) > 1:
            raise FvpipeError(f'{place}: "{path}" could be {listing(found, 3)}. Give its path.')
        return found[0] if found else None


def is_file(folder: Path, path: str) -> bool:
    """False, and no error, for a name that no file can have."""
    return os.path.isfile(folder / path)  # noqa: PTH113


def relative_to(folder: Path, path: str) -> str:
    """An absolute path outside `folder` stays as it is."""
    return path.removeprefix(f"{folder.as_posix()}/")
