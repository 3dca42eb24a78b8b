"""Which of a table's labels are one class: only those that the folders or a class table unite."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from fvpipe.datasets.class_tables import read_class_sheet, read_name_list, text_files
from fvpipe.datasets.manifest import Manifest
from fvpipe.datasets.names import NameIndex, class_column, name_key, split_number
from fvpipe.errors import FvpipeError, listing


def declared_classes(manifest: Manifest, labels: Sequence[str]) -> list[str]:
    """The classes as the class list, the attributes or the descriptions spell them."""
    if manifest.classes:
        return list(read_name_list(Path(manifest.classes)).values())
    if not (source := manifest.attributes or manifest.descriptions):
        return list(manifest.unseen)
    if Path(source).is_dir():
        return [file.stem for file in text_files(Path(source))]
    sheet = read_class_sheet(Path(source), labels)
    return sheet.cells(class_column(sheet, labels))


def _named_numbers(labels: Sequence[str], class_list: Path) -> dict[str, str]:
    """Labels that count the lines of the class list take those lines' names."""
    names, numbers = read_name_list(class_list), {label: int(label) for label in labels}
    used = set(numbers.values())
    if 0 in names and 0 not in used:
        if max(used) != len(names):
            raise FvpipeError(f"{class_list}: labels may count from 0 or 1. Number its lines.")
        names = dict(enumerate(names.values(), 1))
    if unknown := sorted(used - set(names)):
        raise FvpipeError(f"{class_list} has no class number {unknown[0]}.")
    return {label: names[number] for label, number in numbers.items()}


def class_of_each_spelling(
    uses: Sequence[tuple[str, str]], manifest: Manifest, source: Path
) -> dict[str, str]:
    """`uses` are pairs of a label and its image's path."""
    folders: dict[str, set[str]] = defaultdict(set)
    for label, path in uses:
        folders[label].add(path.rpartition("/")[0].rpartition("/")[2])
    labels = sorted(folders)
    if manifest.classes and all(map(str.isdecimal, labels)):
        declared = declared_classes(manifest, labels)
        if not all(map(str.isdecimal, declared)):
            return _named_numbers(labels, Path(manifest.classes))
    groups = defaultdict(list)
    for label in labels:
        is_whole = label.removesuffix(".0").isdecimal()
        key = label.removesuffix(".0").lstrip("0") if is_whole else name_key(label)
        groups[key, split_number(label)[0]].append(label)
    class_of = {label: label for label in labels}
    if not (alike := [group for group in groups.values() if len(group) > 1]):
        return class_of
    has_table = manifest.classes or manifest.attributes or manifest.descriptions
    declared = declared_classes(manifest, labels) if has_table else []
    for group in alike:
        homes = sorted(set().union(*(folders[label] for label in group)))
        for index in NameIndex(declared), NameIndex(homes):
            matches = [index.matches(label) for label in group]
            if all(len(each) == 1 for each in matches):
                first: dict[int, str] = {}
                for label, (match,) in zip(group, matches, strict=True):
                    class_of[label] = first.setdefault(match, label)
                break
        else:
            raise FvpipeError(
                f"{source}: {listing(group)} may be one class or several. Spell one class one way, "
                'or list every class in a file that the manifest gives as classes = "classes.txt".'
            )
    return class_of
