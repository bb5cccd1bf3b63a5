"""Programs as a shell starts them: jobs, terminals and their child processes."""

import os
import signal
import subprocess
import sys
import termios
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.network import favour


def as_from_a_shell(command, output=subprocess.PIPE):
    """In its own process group, and open to SIGINT even under background tests."""

    def prepare():
        os.setpgid(0, 0)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    streams = {
        "stdin": subprocess.DEVNULL,
        "stdout": output,
        "stderr": subprocess.STDOUT,
    }
    return subprocess.Popen(command, text=True, preexec_fn=prepare, **streams)


class Terminal:
    """A pseudo-terminal, which can be frozen as by Ctrl-S."""

    def __init__(self):
        self.text = ""
        self._screen, self._device = os.openpty()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def run(self, command):
        return as_from_a_shell(command, self._device)

    @contextmanager
    def frozen(self, frozen=True):
        termios.tcflow(self._device, termios.TCOOFF if frozen else termios.TCOON)
        try:
            yield
        finally:
            termios.tcflow(self._device, termios.TCOON)

    def _read(self):
        with suppress(OSError):
            while data := os.read(self._screen, 4096):
                self.text += data.decode(errors="replace")


def legbridge(*words):
    """The command, once it has started its nodes."""
    process = as_from_a_shell([sys.executable, "-m", "legbridge", *map(str, words)])
    while process.poll() is None and len(descendants(process.pid)) < {
        "sim": 3,
        "robot": 2,
    }.get(words[0], 0):
        time.sleep(0.05)
    time.sleep(0.1)
    for node in descendants(process.pid):
        favour(node)
    return process


def descendants(pid):
    """The ids of a process's children, and of theirs."""
    children = [
        int(word)
        for path in Path(f"/proc/{pid}/task").glob("*/children")
        for word in path.read_text().split()
    ]
    return children + [inner for child in children for inner in descendants(child)]


def is_watchdog(pid):
    return any(
        word.endswith("watchdog")
        for word in Path(f"/proc/{pid}/cmdline").read_text().split("\0")
    )


def is_running(pid):
    with suppress(OSError):
        return (
            Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
        )
    return False
