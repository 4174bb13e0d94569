"""Work for the condition service's child process, which imports it by name."""

import os
import signal
import time


def fail(ledger, error):
    raise error


def hang(ledger):
    """Once it has outlasted Ctrl-C and systemd's signal, it leaves its id in the folder."""
    signal.raise_signal(signal.SIGINT)
    signal.raise_signal(signal.SIGTERM)
    (ledger.folder / f"{os.getpid()}.pid").touch()
    time.sleep(600)
