"""Spread simulations over the processor's cores."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import Iterator


def cores() -> int:
    """Those that this process may use. A container has fewer than its machine."""
    return (
        len(os.sched_getaffinity(0))
        if hasattr(os, "sched_getaffinity")
        else os.cpu_count() or 1
    )


@contextmanager
def process_pool() -> Iterator[ProcessPoolExecutor]:
    """Workers that end quietly with their parent, however it ends."""
    # A fork would inherit locks that onnxruntime's and MuJoCo's threads hold.
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(cores(), context, _start_worker)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
