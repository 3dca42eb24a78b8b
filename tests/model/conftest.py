import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from PIL import Image


@dataclass
class Home:
    """A user's folder. A class is a random pattern of colours, and a photograph adds noise."""

    cli: object

    def photographs(self, folder, names, count, *, noise=60, seed=0):
        for name in names:
            pattern = np.random.default_rng(list(name.encode())).integers(256, size=(8, 8, 3))
            rng = np.random.default_rng([seed, *name.encode()])
            Path(folder, name).mkdir(parents=True, exist_ok=True)
            for number in range(count):
                cells = np.clip(pattern + rng.normal(0, noise, pattern.shape), 0, 255)
                image = Image.fromarray(cells.astype(np.uint8)).resize((32, 32), 0)
                image.save(Path(folder, name, f"{number}.png"))

    def train(self, *options, features="pixels"):
        words = ("train", "photos", "--features", features, "--out", "model.h5", *options)
        return json.loads(self.cli(*words, "--json").stdout)

    def predict(self, *arguments, model="model.h5"):
        printed = self.cli("predict", model, *arguments, "--json").stdout
        return [json.loads(line) for line in printed.splitlines()]

    def accuracy(self, *arguments, model="model.h5"):
        found = self.predict(*arguments, model=model)
        return np.mean([each["classes"][0] == Path(each["image"]).parent.name for each in found])

    def copy(self, source, target):
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)


@pytest.fixture
def home(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Home(cli)
