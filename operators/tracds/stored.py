"""A saved TRACDS or TransitionChain as bytes."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from oddwatch.operators.engine.envelope import is_sealed, seal, unseal

# Raise this with any change to the arrays, and migrate the old ones in `read`.
VERSION = 2
_FIRST_VERSION_START = b"PK\x03\x04"  # it was a bare NumPy archive, with the options inside

# What unusable bytes can raise, between zipfile, zlib, NumPy and JSON.
DAMAGE = (
    *(ValueError, TypeError, LookupError, AttributeError, EOFError, OSError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error),
)


class _Saved(msgspec.Struct):
    kind: str
    options: dict[str, Any]
    archive: bytes


def write(kind: str, options: dict[str, Any], arrays: Mapping[str, Any]) -> bytes:
    archive = io.BytesIO()
    np.savez_compressed(archive, **arrays)
    return seal(_Saved(kind, options, archive.getvalue()), VERSION)


def read(state: bytes) -> tuple[str, dict[str, Any], dict[str, np.ndarray]]:
    """What `write` was given."""
    if is_sealed(state) or not bytes(state).startswith(_FIRST_VERSION_START):
        saved = unseal(state, {VERSION: msgspec.msgpack.Decoder(_Saved)})
        return saved.kind, saved.options, _arrays(saved.archive)
    arrays = _arrays(state)
    about = json.loads(arrays.pop("about").item())
    return about["model"], about["options"], arrays


def _arrays(archive: bytes) -> dict[str, np.ndarray]:
    return dict(np.lib.npyio.NpzFile(io.BytesIO(archive)))
