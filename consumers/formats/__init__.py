"""Bytes to readings. The names load on first use, so that reading the settings needs no numpy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oddwatch.consumers.formats.decoder import Decoder
    from oddwatch.consumers.formats.table import Decoded, Reject, Unavailable, Undecided

__all__ = ["Decoded", "Decoder", "Reject", "Unavailable", "Undecided"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{'decoder' if name == 'Decoder' else 'table'}"), name)
