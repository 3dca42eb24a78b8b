import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from fvpipe.threads import ONE_THREAD

os.environ.update(ONE_THREAD)

import pytest
from click.testing import CliRunner

from bench.generated import image_set, vector_set
from fvpipe.cli import main

SMALL_RECIPES = """
[features.4k]
gaussians = 4
dims = 16
sample = 4000
iterations = 5

[features.64k]
gaussians = 12
dims = 16
sample = 4000
iterations = 5
"""


def run(*arguments, fails=False):
    """Call the real command. Any error must be a message, never a traceback."""
    result = CliRunner().invoke(
        main, list(map(str, arguments)), env={"FVPIPE_JOBS": "1"}, catch_exceptions=False
    )
    assert (result.exit_code != 0) == fails, result.output
    return result


@dataclass
class Project:
    """A data set with its work folder."""

    manifest: Path

    @property
    def folder(self):
        return self.manifest.parent

    @property
    def work(self):
        return self.folder / "work"

    @property
    def images(self):
        return sorted(self.folder.glob("images/*/*"))

    @property
    def where(self):
        return ["--dataset", self.manifest, "--work", self.work]

    def run(self, command, *arguments, fails=False):
        return run(command, *self.where, *arguments, fails=fails)

    def train(self, *arguments):
        return json.loads(self.run("train", "--json", *arguments).stdout)

    def error(self, *arguments):
        return self.run(*arguments, fails=True).stderr

    def declare(self, line):
        self.manifest.write_text(f"{line}\n{self.manifest.read_text()}")

    def stored(self):
        """Each cached file, with a stamp that changes if it is written again."""
        files = self.work.glob("cache/*/*.h5")
        return {(path.parent.name, path.name, path.stat().st_mtime_ns) for path in files}

    def stages_redone_by(self, *arguments):
        before = self.stored()
        self.run(*arguments)
        return {stage for stage, *_ in self.stored() - before}


@pytest.fixture(scope="session")
def cli():
    return run


@pytest.fixture
def latex():
    """Compiles a body in an `article`, checks that all of it fits, and returns the log."""

    def compile_in(folder, body, preamble=r"\usepackage{graphicx}"):
        if not shutil.which("pdflatex"):
            pytest.skip("needs pdflatex")
        text = rf"\documentclass{{article}}{preamble}\begin{{document}}{body}\end{{document}}"
        (folder / "paper.tex").write_text(text)
        for _ in range(2):  # the second resolves references
            command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
            ended = subprocess.run(command, cwd=folder, capture_output=True, check=False)
        log = ended.stdout.decode(errors="replace").replace("\n", "")
        assert ended.returncode == 0, log
        assert not any(word in log for word in ("Overfull", "too large", "undefined")), log
        return log

    return compile_in


@pytest.fixture(scope="session")
def _pets(tmp_path_factory):
    manifest = image_set(tmp_path_factory.mktemp("sets") / "pets", 150, 15, (48, 48))
    manifest.write_text(manifest.read_text() + SMALL_RECIPES)
    Project(manifest).train()
    (manifest.parent / "work" / "datasets.json").unlink()
    return manifest


@pytest.fixture
def pets(_pets, tmp_path):
    """150 drawn images of 15 classes, with ALE already trained."""
    return Project(shutil.copytree(_pets.parent, tmp_path / "pets") / _pets.name)


@pytest.fixture
def given(tmp_path):
    """Synthetic vectors of 25 classes, with attributes, a tree and descriptions."""
    project = Project(vector_set(tmp_path / "given", 400, 600, 25, 8))
    names = [f"c{number:05}" for number in range(25)]
    tree = "".join(f"{name},group {number % 6}\n" for number, name in enumerate(names))
    texts = "".join(f"{name},kind{n % 6} size{n % 4} animal\n" for n, name in enumerate(names))
    (project.folder / "tree.csv").write_text(f"child,parent\n{tree}")
    (project.folder / "texts.csv").write_text(f"class,description\n{texts}")
    project.declare('hierarchy = "tree.csv"\ndescriptions = "texts.csv"')
    return project


@pytest.fixture(scope="session", autouse=True)
def _own_user_cache(tmp_path_factory):
    os.environ["FVPIPE_CACHE"] = str(tmp_path_factory.mktemp("user-cache"))
