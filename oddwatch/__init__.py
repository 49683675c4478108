"""Anomaly detection for sensor readings on Kafka."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from operators.detector import Detector as Detector
    from operators.lrkde.estimator import LRKDE as LRKDE
    from operators.settings import DetectionSettings as DetectionSettings
    from operators.tracds.dissimilarity import rank_unlike as rank_unlike
    from operators.tracds.labelled import TransitionChain as TransitionChain
    from operators.tracds.model import TRACDS as TRACDS

# Each name loads on first use, so that the command line starts without numba.
_MODULES = {
    "DetectionSettings": "operators.settings",
    "Detector": "operators.detector",
    "TRACDS": "operators.tracds.model",
    "TransitionChain": "operators.tracds.labelled",
    "rank_unlike": "operators.tracds.dissimilarity",
    "LRKDE": "operators.lrkde.estimator",
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_MODULES]
