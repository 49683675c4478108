"""Stopping a process whose main thread only waits."""

import subprocess
import sys

from tests.commands import ROOT

_PROGRAM = """
import signal, threading, time
from oddwatch.consumers.threads import join_at_stop
from oddwatch.signals import stop_on_signals

def take_the_signal():
    time.sleep(0.1)
    signal.pthread_kill(threading.get_ident(), signal.SIGTERM)

stop = stop_on_signals()
threading.Thread(target=take_the_signal).start()
join_at_stop([], [], stop, 0)
"""


def test_a_signal_that_another_thread_receives_stops_the_process():
    assert subprocess.run([sys.executable, "-c", _PROGRAM], cwd=ROOT, timeout=60).returncode == 0
