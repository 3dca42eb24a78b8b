import shutil

from fvpipe.cache.workspace import Workspace
from fvpipe.stages.registry import open_datasets, register


def tree_after_giving(project, path):
    """The hierarchy that is used when `path` is given, and the one that is used next."""
    workspace, names = Workspace(project.work), [str(project.manifest)]
    (first,), entries = open_datasets(workspace, names, side_files={"hierarchy": path})
    register(workspace, entries)
    (second,), _ = open_datasets(workspace, names)
    return first.manifest.hierarchy, second.manifest.hierarchy


def test_a_manifests_own_key_beats_a_remembered_file(given):
    own, other = given.folder / "tree.csv", given.folder / "other.csv"
    declared = given.manifest.read_text()
    assert tree_after_giving(given, other) == (str(other), str(own))
    given.manifest.write_text(declared.replace('hierarchy = "tree.csv"', ""))
    assert tree_after_giving(given, other) == (str(other), str(other))
    given.manifest.write_text(declared)
    (dataset,), _ = open_datasets(Workspace(given.work), [])
    assert dataset.manifest.hierarchy == str(own)


def test_two_manifests_of_one_name_are_refused_by_their_paths(given):
    if "name =" not in given.manifest.read_text():
        given.declare('name = "same"')
    other = shutil.copy(given.manifest, given.folder / "other.toml")
    message = given.error("encode", "--dataset", other)
    assert f"{given.manifest} and {other} are both named" in message
