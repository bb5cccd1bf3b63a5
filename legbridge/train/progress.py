"""Report a run's progress, and hear the signals that stop it or ask for an export."""

from __future__ import annotations

import os
import signal
import sys
import time
from contextlib import contextmanager
from typing import Iterator, Mapping, Sequence

from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from legbridge.train.run_folder import RunFolder


class Progress:
    """`done` of `total` steps were taken earlier, and do not count towards the speed.

    All figures go to TensorBoard. Those in `shown` also go to the bar and the node.
    """

    def __init__(
        self, folder: RunFolder, done: int, total: int, shown: Sequence[str]
    ) -> None:
        self._folder, self._shown = folder, shown
        # Events after the checkpoint belong to steps that are about to be taken again.
        self._board = SummaryWriter(
            str(folder.path), purge_step=done + 1 if done else None
        )
        interval = 1.0 if sys.stderr.isatty() else 30.0
        self._bar = tqdm(
            total=total,
            initial=done,
            unit="step",
            unit_scale=True,
            mininterval=interval,
            smoothing=0,
        )
        self._status: dict[str, float] = {
            "pid": os.getpid(),
            "steps": done,
            "total_steps": total,
            "exports": 0,
        }

    def update(self, steps: int, figures: Mapping[str, float]) -> None:
        for name, value in figures.items():
            self._board.add_scalar(name, value, steps)
        shown = {name.rpartition("/")[2]: figures[name] for name in self._shown}
        bar = self._bar
        bar.set_postfix(shown, refresh=False)
        bar.update(min(steps, bar.total) - bar.n)
        speed = (steps - bar.initial) / bar.format_dict["elapsed"]
        self._status.update(
            shown, steps=steps, steps_per_second=speed, eta=(bar.total - bar.n) / speed
        )
        self._folder.write_progress(self._status)

    def exported(self) -> None:
        self._status["exports"] += 1
        self._folder.write_progress(self._status)

    def close(self) -> None:
        self._bar.close()
        self._board.close()


@contextmanager
def caught_signals() -> Iterator[set[int]]:
    """Within this block, SIGINT, SIGTERM and SIGUSR1 only add themselves to the set."""
    caught: set[int] = set()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)
    previous = [
        signal.signal(number, lambda number, _: caught.add(number))
        for number in numbers
    ]
    try:
        yield caught
    finally:
        for number, handler in zip(numbers, previous):
            signal.signal(number, handler)


def asked_to_stop(caught: set[int]) -> bool:
    """Whether any signal but SIGUSR1, which only asks for a save, has come."""
    return bool(caught - {signal.SIGUSR1})


class SaveTimer:
    """Says when to save: at SIGUSR1, and `interval` seconds after the last time."""

    def __init__(self, caught: set[int], interval: float) -> None:
        self._caught, self._interval, self._last = caught, interval, time.monotonic()

    def due(self) -> bool:
        if (
            signal.SIGUSR1 not in self._caught
            and time.monotonic() - self._last < self._interval
        ):
            return False
        self._caught.discard(signal.SIGUSR1)
        self._last = time.monotonic()
        return True
