"""Cached machine code is never taken for that of another record."""

import os
import subprocess
import sys

PROGRAM = """
import sys
import numpy as np
from oddwatch.operators.engine.jit import kernel

@kernel
def size(records):
    return len(records[0]["items"])

print(*(size(np.zeros(1, [("items", "f8", (int(n),))])) for n in sys.argv[1:]))
"""


def test_records_compiled_by_different_processes_keep_their_own_code(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    for sizes in (["3"], ["5"], ["3", "5"]):
        command = [sys.executable, tmp_path / "program.py", *sizes]
        assert subprocess.check_output(command, env=env, text=True).split() == sizes
