"""Stopping a command at a chosen moment."""

import signal
import subprocess
import sys

# Runs a command, and sends it a signal just before the Nth call of a method.
DYING = """
import os, sys
from importlib import import_module
from signal import SIGINT, default_int_handler, signal as handle
from hvdb_cli.main import main

handle(SIGINT, default_int_handler)  # a shell's background jobs inherit it ignored
module, owner, method, calls, signal, *arguments = sys.argv[1:]
target, left = getattr(import_module(module), owner), [int(calls)]
original = getattr(target, method)

def dying(*args, **kwargs):
    left[0] -= 1
    if not left[0]:
        os.kill(os.getpid(), int(signal))
    return original(*args, **kwargs)

setattr(target, method, dying)
main(arguments)
"""


def run_until(method, calls, *arguments, sent=signal.SIGKILL, owner=("hvdb_qdrant.edge", "EdgeStore")):
    command = [sys.executable, "-c", DYING, *owner, method, str(calls), str(int(sent)), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode in (-signal.SIGKILL, 130), done.stderr
    assert "Traceback" not in done.stderr
