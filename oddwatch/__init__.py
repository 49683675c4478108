"""Anomaly detection for sensor readings on Kafka."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oddwatch.operators.detector import Detector as Detector
    from oddwatch.operators.episodes.stream import Episodes as Episodes
    from oddwatch.operators.lrkde.estimator import LRKDE as LRKDE
    from oddwatch.operators.settings import DetectionSettings as DetectionSettings
    from oddwatch.operators.tracds.dissimilarity import rank_unlike as rank_unlike
    from oddwatch.operators.tracds.estimator import TRACDS as TRACDS
    from oddwatch.operators.tracds.labelled import TransitionChain as TransitionChain

# A wheel holds `operators` and `consumers` in this folder. In a clone they lie beside it.
if not os.path.isdir(os.path.join(__path__[0], "operators")):
    __path__.append(os.path.dirname(__path__[0]))

# Each name loads on first use, so that the command line starts without numba.
_MODULES = {
    "DetectionSettings": "oddwatch.operators.settings",
    "Detector": "oddwatch.operators.detector",
    "Episodes": "oddwatch.operators.episodes.stream",
    "TRACDS": "oddwatch.operators.tracds.estimator",
    "TransitionChain": "oddwatch.operators.tracds.labelled",
    "rank_unlike": "oddwatch.operators.tracds.dissimilarity",
    "LRKDE": "oddwatch.operators.lrkde.estimator",
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_MODULES]
