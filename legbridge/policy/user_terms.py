"""Inputs that a user's own class supplies. Only a parameter file can name one.

The class is built with the `Robot`. It is called with the `RobotState`, the `Estimate`
and the velocity command, and returns its values. See examples/own_term.py.
"""

from __future__ import annotations

import concurrent.futures
import queue
import runpy
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Iterable

import numpy as np

from legbridge.errors import InputError
from legbridge.parameters import assignments
from legbridge.robot import Robot

SIMULATED_PATIENCE = 2.0
"""s. A simulation waits for a term, so its results do not depend on the load."""


class ThreadedTerm:
    """Runs a term in its own thread, so that a slow one cannot hold the robot up."""

    def __init__(self, term: Any, patience: float) -> None:
        self._term = term
        self._patience = patience
        self._jobs: queue.SimpleQueue = queue.SimpleQueue()
        self._running: Future | None = None
        # A daemon, since a term that hangs must not keep the process alive.
        threading.Thread(target=self._work, name="term", daemon=True).start()

    def __call__(self, *arguments: Any) -> np.ndarray | None:
        """The values, or None if they take longer than `patience` seconds."""
        if self._running and not self._running.done():
            return None
        # The result of a late call is stale by now, but its failure still counts.
        if not (self._running and self._running.exception()):
            self._running = Future()
            self._jobs.put((self._running, arguments))
        running = self._running
        if not concurrent.futures.wait([running], self._patience).done:
            return None
        self._running = None
        error = running.exception()
        if error:
            raise InputError(f"raised {type(error).__name__}: {error!s:.200}")
        return running.result()

    def _work(self) -> None:
        while True:
            future, arguments = self._jobs.get()
            try:
                future.set_result(np.array(self._term(*arguments), float))
            except BaseException as error:  # it is the user's code
                future.set_exception(error)


def load_terms(
    entries: Iterable[str], robot: Robot, patience: float = SIMULATED_PATIENCE
) -> dict[str, ThreadedTerm]:
    """By name, from entries such as ``tilt_rate=terms.py:TiltRate``."""
    return {
        name: ThreadedTerm(_build(source, robot), patience)
        for name, source in assignments("inputs.terms", entries).items()
    }


def _build(source: str, robot: Robot) -> Any:
    path, _, name = source.rpartition(":")
    if not path:
        raise InputError(f"inputs.terms must name FILE.py:CLASS, not {source!r:.80}")
    try:
        return runpy.run_path(str(Path(path).expanduser()))[name](robot)
    except Exception as error:  # it is the user's code, and may raise anything
        raise InputError(
            f"{path}: the class {name} cannot be built ({type(error).__name__}: "
            f"{error}); mend it, or take it out of inputs.terms"
        ) from None
