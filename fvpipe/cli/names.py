"""`--names`: reading them, and `train` on them alone."""

import json
import logging
import os
from pathlib import Path
from typing import Any

import click

from fvpipe.cli.command import check_outputs

log = logging.getLogger(__name__)
WITHOUT_IMAGES = (
    "names", "out", "features", "model", "pretrained", "as_json", "work", "jobs", "force"
)  # fmt: skip


class Names(click.ParamType):
    """Class names: a list with commas, or a file with one on each line."""

    name = "names"

    def convert(self, value: str, param: Any, ctx: Any) -> tuple[str, ...]:
        from fvpipe.files.sheets import read_text

        if is_file := os.path.isfile(value):  # noqa: PTH113 (a long list is no path)
            ctx.meta["names file"] = value
        elif "," not in value and Path(value).suffix.lower() in (".txt", ".csv"):
            self.fail(f"{value}: no such file.", param, ctx)
        cells = read_text(Path(value)).splitlines() if is_file else value.split(",")
        names = tuple(dict.fromkeys(filter(None, map(str.strip, cells))))
        return names or self.fail(f'"{value}" holds no name.', param, ctx)


def protect_names_file() -> None:
    """It is read, so no output may replace it."""
    if file := click.get_current_context().meta.get("names file"):
        check_outputs([file])


NAMES = Names()


def train_on_names(
    names: tuple[str, ...], features: str | None, encoder: Any, out: Path | None, as_json: bool
) -> None:
    from fvpipe.datasets.starter import NAMES_FEATURES
    from fvpipe.encoders.recipes import find_encoder
    from fvpipe.selection.names import model_of_names

    ctx, features = click.get_current_context(), features or NAMES_FEATURES
    for option in ctx.command.params:
        source = ctx.get_parameter_source(option.name or "")
        if source is click.core.ParameterSource.COMMANDLINE and option.name not in WITHOUT_IMAGES:
            raise click.UsageError(f"{option.opts[0]} needs a FOLDER beside --names.")
    if not out:
        raise click.UsageError("Names alone have nothing to measure or to cache: give train --out.")
    check_outputs()
    model = model_of_names(names, encoder or find_encoder(features).pinned())
    record = {"method": "prototypes", "features": features, "chosen": "names", "accuracy": None}
    model.facts = {"run": record | {"n_classes": len(names)}, "n_images": 0}
    plain = (
        f"{len(names)} classes by name, on {features}\n  Without photographs there is no accuracy "
        "to measure, the probabilities are the network's own, and the model never declines."
    )
    click.echo(json.dumps(model.facts["run"]) if as_json else plain)
    model.save(out)
    log.info("Wrote %s.", out)
