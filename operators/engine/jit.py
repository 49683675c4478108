"""How kernels are compiled and cached."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import platformdirs
from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# One element of a structured array. Kernels take it by reference and change it in place.
Record: TypeAlias = Any


class _StepLibrary(JITCodeLibrary):
    """Leaves linking and optimising to the kernel that calls it.

    numba would do both for every step with all that lies below it, so a deep call would be
    optimised once for each level above it.
    """

    def finalize(self) -> None:
        for callee in self._linking_libraries:
            callee._ensure_finalized()
        self._finalize_final_module()

    def _verify_declare_only_symbols(self) -> None:
        """The callees are found in the process, where they were compiled."""

    def _get_module_for_linking(self) -> Any:
        module, waiting, seen = super()._get_module_for_linking().clone(), [self], {self}
        while waiting:
            for callee in waiting.pop()._linking_libraries:
                if callee not in seen:
                    seen.add(callee)
                    module.link_in(JITCodeLibrary._get_module_for_linking(callee), preserve=True)
                    waiting += [callee] * isinstance(callee, _StepLibrary)
        return module


class _KernelLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """A kernel keeps its steps to itself, or it would call their unoptimised twins.

        It renames them too. The optimiser changes how they are called, and the loader would hand
        them to any later code that asks for a twin by name.
        """
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr and "oddwatch" in function.name:
                function.linkage, function.name = Linkage.internal, f"{function.name}.own"
        super()._optimize_final_module()


class _KernelCompiler(Compiler):
    """Puts the layout of a function's arguments into the name of its machine code.

    numba names it after the order in which a process met each record type. Code that two processes
    cached for different records could then share a name, and the wrong one would run.
    """

    library: type = _KernelLibrary

    def define_pipelines(self) -> Any:
        name = self.state.func_id.func_qualname
        self.state.library = self.library(self.state.targetctx.codegen(), name)
        self.state.library.enable_object_caching()
        layout = hashlib.sha256(" ".join(map(str, self.state.args)).encode()).hexdigest()[:16]
        self.state.func_id.unique_id = f"{self.state.func_id.unique_id}_{layout}"
        return super().define_pipelines()


class _StepCompiler(_KernelCompiler):
    library = _StepLibrary


# Division by zero gives inf or NaN, as in numpy, which spares a branch at each division.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def _cache_folder() -> Path | None:
    """A folder named after these sources, since numba misses edits to callees."""
    digest = hashlib.sha256()
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("oddwatch")
    folder = Path(root, digest.hexdigest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder


CACHE_FOLDER = _cache_folder()
_IS_WRITABLE = CACHE_FOLDER is not None and os.access(CACHE_FOLDER, os.W_OK)


def kernel(function: Function) -> Function:
    """Compile an entry point that Python calls, and keep its machine code between runs."""
    # numba reads this setting while it decorates. The host program's own value is put back.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE_FOLDER)
    try:
        compiled = numba.njit(
            cache=_IS_WRITABLE, nogil=True, pipeline_class=_KernelCompiler, **_OPTIONS
        )(function)
        if CACHE_FOLDER is not None and not _IS_WRITABLE:
            # This rests on numba's internals, so only those who need it are exposed to a change.
            from oddwatch.operators.engine.prebuilt import ReadOnlyCache

            compiled._cache = ReadOnlyCache(function)
    finally:
        numba.config.CACHE_DIR = theirs
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """Compile a function into the kernels that call it. Called from Python, it runs as Python."""
    return cast(Function, register_jitable(pipeline_class=_StepCompiler, **_OPTIONS)(function))
