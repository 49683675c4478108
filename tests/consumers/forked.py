"""A command forked from a process that has the detector loaded, which spares most of a start."""

import multiprocessing
import os
import signal
import subprocess
import sys
from contextlib import suppress
from importlib import import_module

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.consumers.preloaded"])


class Forked:
    """Runs the `main` of a module, and answers as a `Popen` does."""

    def __init__(self, module, arguments, environment, log):
        self._process = _FORKS.Process(
            target=_run, args=(module, arguments, dict(environment), log), daemon=True
        )
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, seconds=None):
        self._process.join(seconds)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(str(self.pid), seconds)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(module, arguments, environment, log):
    with log.open("a") as output:
        os.dup2(output.fileno(), 2)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:] = arguments
    import_module(module).main()
