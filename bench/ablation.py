"""Fisher-recipe options, each alone and together, on seen classes' training images only."""

import statistics
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from fvpipe.cache.workspace import Workspace
from fvpipe.experiments.experiment import Experiment
from fvpipe.settings import shipped
from fvpipe.stages.registry import open_datasets
from fvpipe.stages.stages import Stages

N_SPLITS = 6
OPTIONS: dict[str, dict[str, Any]] = {
    "base": {},
    "root-sift": {"patches": {"root_sift": True}},
    "lab": {"patches": {"colour": "lab"}},
    "coordinates": {"coordinates": True},
    "flat": {"patches": {"flat": 0.01}},
    "intra": {"per_gaussian": True},
    "mirror": {"patches": {"mirror": True}},
    "mirror-6": {"patches": {"mirror": True, "step": 6}},
    "enlarge": {"patches": {"min_pixels": 100_000}},
    "fv-plus": shipped("features")["fv-plus"],
}


def _recipe(variant: str) -> dict[str, Any]:
    tables = [OPTIONS[name] for name in variant.split("+")]
    patches = {key: value for table in tables for key, value in table.get("patches", {}).items()}
    return {key: value for table in tables for key, value in table.items()} | {"patches": patches}


@click.command()
@click.option("--cub", type=Path, required=True, help="The CUB_200_2011 folder.")
@click.option("--work", type=Path, default="work")
@click.argument("variants", nargs=-1)
def ablation(cub: Path, work: Path, variants: tuple[str, ...]) -> None:
    """Validation accuracy of VARIANTS, such as base or lab+intra. No test image is read."""
    workspace = Workspace(work.resolve())
    (whole,), _ = open_datasets(workspace, ["cub"], cub)
    dropped = np.setdiff1d(np.arange(len(whole.paths)), whole.labelling.always_training)
    recipes = {variant: _recipe(variant) for variant in variants or OPTIONS}
    dataset = replace(
        whole.without(dropped.tolist()), manifest=replace(whole.manifest, features=recipes)
    )
    experiment = Experiment(Stages(workspace, dataset))
    for variant in recipes:
        features = experiment.stages.features(variant)
        workspace.build(features.vocabulary)
        start = time.perf_counter()
        workspace.build(features.shards)
        seconds = time.perf_counter() - start
        options = {"method": "eszsl", "sqrt": True, "centre": True, "features": variant}
        runs = [experiment.plan(experiment.declare(seed=s, **options)) for s in range(N_SPLITS)]
        workspace.build(run.step for run in runs)
        scores = [experiment.summary(run)["validation"] for run in runs]
        each = " ".join(f"{score:.1f}" for score in scores)
        click.echo(
            f"{variant}: {statistics.fmean(scores):.1f} % ({each}), encoded in {seconds:.0f} s"
        )
        for step in features.shards:  # 1.2 GB for each variant
            step.file.path.unlink()
