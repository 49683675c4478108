"""Kernels from a cache that cannot be written, as in a container with a read-only root.

numba refuses such a folder even when it holds all that is needed.
"""

from typing import Any

from numba.core import caching


class _Locator(caching.UserProvidedCacheLocator):
    def ensure_cache_path(self) -> None:
        """numba would try a write here."""


class _Layout(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class ReadOnlyCache(caching.FunctionCache):
    _impl_class = _Layout

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """A kernel that the cache lacks is compiled for this run alone."""
