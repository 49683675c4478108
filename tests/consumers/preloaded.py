"""What the fork server loads once, so that no worker forked from it has to. It makes no client."""

import oddwatch.consumers.process
import oddwatch.consumers.worker
import oddwatch.steering.reload  # noqa: F401
import tests.consumers.trapped  # noqa: F401
from oddwatch.operators.detector import compile_kernels

compile_kernels()
