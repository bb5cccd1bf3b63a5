"""Let a training loop act on signals between its iterations."""

from __future__ import annotations

import signal
from contextlib import contextmanager
from typing import Iterator


@contextmanager
def caught_signals() -> Iterator[set[int]]:
    """Within this block, SIGINT, SIGTERM and SIGUSR1 only add themselves to the set."""
    caught: set[int] = set()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)
    previous = [signal.signal(number, lambda number, _: caught.add(number)) for number in numbers]
    try:
        yield caught
    finally:
        for number, handler in zip(numbers, previous):
            signal.signal(number, handler)


def asked_to_stop(caught: set[int]) -> bool:
    """Whether any signal but SIGUSR1, which only asks for a save, has come."""
    return bool(caught - {signal.SIGUSR1})
