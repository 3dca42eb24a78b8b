"""Loading a pretrained model into torch: from safetensors alone, and without its code."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from shutil import which
from threading import RLock
from typing import Any

from fvpipe.errors import FvpipeError, import_extra, listing, require_extra
from fvpipe.pretrained import Pretrained

SAFELY = {"local_files_only": True, "trust_remote_code": False}
one_at_a_time = RLock()  # transformers' lazy imports and its loading are not safe on threads


@cache
def device() -> str:
    """The GPU, or "cpu". torch is imported only where there is a sign of a GPU."""
    require_extra("torch", "deep")
    if sys.platform != "darwin" and (version("torch").endswith("+cpu") or not which("nvidia-smi")):
        return "cpu"
    torch = import_extra("torch", "deep")
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


@contextmanager
def quiet_transformers(model: Pretrained) -> Iterator[Any]:
    """The library, without its notices and bars. A Python caller's settings are put back."""
    with one_at_a_time:
        import_extra("torch", "deep")
        transformers = import_extra("transformers", "deep")
        logging = transformers.logging
        verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            with model.loading():
                yield transformers
        finally:
            logging.set_verbosity(verbosity)
            if bars:
                logging.enable_progress_bar()


def load_network(model: Pretrained, kind: Any = None) -> tuple[Any, list[str]]:
    """The frozen float32 network, and the names of the weights that its file lacks.

    transformers draws those at random. Here they are NaN, so that any use of one shows.
    """
    with quiet_transformers(model) as transformers:
        network, report = (kind or transformers.AutoModel).from_pretrained(
            str(model.folder()), use_safetensors=True, dtype="float32", output_loading_info=True,
            **SAFELY,
        )  # fmt: skip
    missing = sorted(report["missing_keys"])
    for name, weight in network.state_dict().items():
        if name in missing and weight.is_floating_point():
            weight.fill_(float("nan"))
    return network.eval().requires_grad_(False), missing


def checked(output: Any, model: Pretrained, missing: list[str]) -> Any:
    """Refuses a tensor that a missing weight went into."""
    if not output.isfinite().all():
        cause = f"its file lacks {listing(missing, 3)}" if missing else "its output is not finite"
        raise FvpipeError(f'Cannot use the model "{model.name}": {cause}.')
    return output
