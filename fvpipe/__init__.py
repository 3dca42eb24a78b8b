"""Fisher vectors and attribute label embedding (Akata et al. 2016)."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that the command line starts without numpy or scikit-learn.
_HOMES = {
    "FisherVectors": "fvpipe.estimators",
    "ImageVectors": "fvpipe.estimators",
    "LabelEmbeddingClassifier": "fvpipe.estimators",
    "save_model": "fvpipe.estimators",
    "load_model": "fvpipe.model.file",
    "FitWarning": "fvpipe.errors",
    "FvpipeError": "fvpipe.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fvpipe' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
