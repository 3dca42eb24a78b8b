"""A network's speed, beside transformers' own processor and model in float32."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import click
import numpy as np
from threadpoolctl import threadpool_limits

from bench import plain_transformers
from bench.generated import image_set
from bench.timing import FVPIPE, cosines, interleaved, measure, print_ratios, require
from fvpipe.encoders.network import Network
from fvpipe.files.images import find_images
from fvpipe.pretrained import Pretrained
from fvpipe.threads import ONE_THREAD


def _vectors(encoder: Network, files: list[str], rounds: int) -> None:
    peer = partial(plain_transformers.vectors, *plain_transformers.load(encoder.model.name), files)
    calls = {"fvpipe": partial(encoder.transform, files), "transformers": peer}
    with threadpool_limits(1):
        agreement = cosines(*(call() for call in calls.values()))  # this also warms both up
        require(agreement.min() > 0.98, f"the least cosine is {agreement.min():.4f}")
        seconds = interleaved(calls, rounds)
    print_ratios(
        f"A file to its vector in {encoder.precision}, one thread",
        {name: each / len(files) for name, each in seconds.items()},
        f"cosine: mean {agreement.mean():.4f}, least {agreement.min():.4f}",
    )


def _cold_predict(name: str, photograph: str, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        manifest, model = image_set(Path(folder, "data"), 80, 20, (64, 64)), Path(folder, "m.h5")
        where = ["--dataset", manifest, "--work", Path(folder, "work")]
        measure("train", *where, "--features", f"deep:{name}", "--method", "ale", "--out", model)
        local = ["--pretrained", name] if Path(name).is_dir() else []
        commands = {
            "fvpipe": [*FVPIPE, "predict", str(model), photograph, *local],
            "transformers": [sys.executable, plain_transformers.__file__, name, photograph],
        }
        # Offline, so that the script does not wait for the hub.
        env = os.environ | ONE_THREAD | {"HF_HUB_OFFLINE": "1"}
        run = partial(subprocess.run, check=True, capture_output=True, env=env)
        seconds = interleaved({who: partial(run, words) for who, words in commands.items()}, rounds)
    print_ratios("One photograph from a cold start", seconds, "the network is already exported")


@click.command()
@click.option("--images", type=Path, required=True, help="A folder of photographs.")
@click.option("--model", default="facebook/dinov2-small", show_default=True)
@click.option("--count", default=64, show_default=True, help="How many of the photographs.")
@click.option("--rounds", default=3, show_default=True)
def network(images: Path, model: str, count: int, rounds: int) -> None:
    """Files to `deep` vectors, and a cold `predict`. Needs the deep extra."""
    names = np.random.default_rng(0).permutation(find_images(images))[:count]
    files = [str(images / name) for name in names]
    _vectors(Network(Pretrained(model)).pinned(), files, rounds)
    _cold_predict(model, files[0], rounds)
