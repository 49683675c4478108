"""Cached machine code is never taken for that of another record, and numba is left as it was."""

import os
import subprocess
import sys

SIZES = """
import re, sys
import numpy as np
from oddwatch.operators.engine.jit import kernel, step

@step
def length(record):
    return len(record["items"])

@kernel
def size(records):
    return length(records[0])

print(*(size(np.zeros(1, [("items", "f8", (int(n),))])) for n in sys.argv[1:]))
if not size.stats.cache_hits:
    print(*set(re.findall(r"_ZN\\w+Record\\w+", *size.inspect_llvm().values())))
"""

IMPORTS = """
import importlib, inspect, pkgutil, sys
import numba
from numba.core.registry import cpu_target
from numba.core.typing.templates import builtin_registry

def members():
    modules = [module for name, module in sys.modules.items() if name.split(".")[0] == "numba"]
    classes = [c for module in modules for c in vars(module).values() if inspect.isclass(c)]
    return [(owner, dict(vars(owner))) for owner in modules + classes]

cpu_target.target_context.refresh()
before, known = members(), len(builtin_registry.globals)
import oddwatch.operators
for module in pkgutil.walk_packages(oddwatch.operators.__path__, "oddwatch.operators."):
    importlib.import_module(module.name)

for owner, held in before:
    for name, value in held.items():
        assert vars(owner)[name] is value, f"{owner}.{name} was replaced"
overloaded = [function for function, _ in builtin_registry.globals[known:]]
assert overloaded
for function in overloaded:
    assert function.__module__.startswith("oddwatch."), f"{function} was overloaded"
"""


def run(folder, *arguments):
    env = os.environ | {"NUMBA_CACHE_DIR": str(folder), "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, folder / "program.py", *arguments]
    return subprocess.run(command, env=env, text=True, capture_output=True)


def test_records_compiled_by_different_processes_keep_their_own_code(tmp_path):
    (tmp_path / "program.py").write_text(SIZES)
    (three, its_names), (five, other_names) = (run(tmp_path, n).stdout.splitlines() for n in "35")
    assert (three, five) == ("3", "5")
    # Which of two functions with one name runs is up to the linker, so the names are checked.
    assert "length" in its_names and set(its_names.split()).isdisjoint(other_names.split())
    assert run(tmp_path, "3", "5").stdout == "3 5\n"


def test_importing_changes_nothing_for_other_numba_code(tmp_path):
    (tmp_path / "program.py").write_text(IMPORTS)
    done = run(tmp_path)
    assert done.returncode == 0, done.stderr
