"""Every method under every protocol gives on the demo what release 0.1.0 gave.

pinned.csv holds mean per-class accuracies on 4K vectors. ALE(W Phi)'s are from after it began to
alternate. An empty cell is a combination that is refused.
"""

import csv
import json
from pathlib import Path

import pytest

from fvpipe.datasets.manifest import Manifest
from fvpipe.methods.stochastic import Stochastic
from fvpipe.selection.options import declare_run

PINNED = list(csv.DictReader(Path(__file__).with_name("pinned.csv").read_text().splitlines()))
MANIFEST = """
images = "images"
labels = "labels.csv"
attributes = "attributes.csv"
hierarchy = "tree.csv"
descriptions = "descriptions.csv"
word_vectors = "words.txt"
default_features = "4k"
"""


@pytest.fixture(scope="module")
def demo(tmp_path_factory, cli):
    """With its split written out, so that the figures do not depend on how one is drawn."""
    work = tmp_path_factory.mktemp("work")
    cli("embed", "--work", work, "--embedding", "attributes")
    images = sorted((folder := work / "data" / "demo-1").glob("images/*/*"))
    rows = [
        f"{p.parent.name}/{p.name},{p.parent.name},{('train', 'test')[int(p.stem) % 2]}"
        for p in images
    ]
    (folder / "labels.csv").write_text("\n".join(["path,label,split", *rows]))
    unseen = sorted({path.parent.name for path in images})[1::4]
    (folder / "pinned.toml").write_text(f"{MANIFEST}unseen = {unseen}")
    return "--dataset", folder / "pinned.toml", "--work", work


@pytest.mark.parametrize("row", PINNED, ids=lambda row: row["method"])
def test_a_method_scores_as_it_did(demo, cli, row):
    (_, method), *cells = row.items()
    learner = declare_run(Manifest(), method=method, protocol="full").learner
    # Another processor rounds differently: that can move an image, or send SGD down another path.
    tolerance = 5 if isinstance(learner, Stochastic) else 1.6
    for protocol, expected in cells:
        result = cli(
            "train", *demo, "--method", method, "--protocol", protocol, "--json", fails=not expected
        )
        if expected:
            found = json.loads(result.stdout)["class_accuracy"]
            assert found == pytest.approx(float(expected), abs=tolerance), protocol


def test_prototypes_balance_seen_and_unseen_classes_of_eight_fisher_vectors(demo, cli):
    words = ("train", *demo, "--protocol", "generalized", "--json", "--method")
    ours, rival = (json.loads(cli(*words, each).stdout) for each in ("prototypes", "eszsl"))
    assert ours["harmonic"] > rival["harmonic"] - 10
