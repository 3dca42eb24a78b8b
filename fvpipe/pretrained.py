"""Loading a pretrained network, for images or for text (extra: deep)."""

from typing import Any

from fvpipe.errors import FvpipeError, import_extra


def load_pretrained(name: str, preparer: str) -> tuple[Any, Any]:
    """The input preparer and the frozen network, on a GPU where there is one.

    Only safetensors weights are read, and no code that comes with a model is run.
    """
    torch = import_extra("torch", "deep")
    transformers = import_extra("transformers", "deep")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)
    try:
        prepare = getattr(transformers, preparer).from_pretrained(name, trust_remote_code=False)
        network = transformers.AutoModel.from_pretrained(
            name, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
        )
    except (OSError, ValueError) as error:
        raise FvpipeError(
            f'Cannot load the model "{name}". Give a hub name, or a folder that holds '
            f"config.json and model.safetensors. ({str(error).splitlines()[0]})"
        ) from error
    device = "cuda" if torch.cuda.is_available() else "cpu"
    return prepare, network.to(device).eval().requires_grad_(False)
