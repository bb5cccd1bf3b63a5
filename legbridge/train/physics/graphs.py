"""Replay torch code from a CUDA graph, which launches all its kernels at once."""

from __future__ import annotations

import gc
from contextlib import contextmanager
from functools import partial
from typing import Callable, Generic, Iterator, TypeVar

import torch

T = TypeVar("T")
# cuBLAS and the allocator set themselves up on first use, which a capture may not do.
_WARM_UP_CALLS = 3


@contextmanager
def no_collection() -> Iterator[None]:
    """A collection could free an earlier environment's graphs, and spoil a capture."""
    was_enabled = gc.isenabled()
    gc.collect()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Replay(Generic[T]):
    def __init__(self, function: Callable[[], T], generator: torch.Generator) -> None:
        self._function = function
        self._generator = generator
        self._calls = 0
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self) -> T:
        self._calls += 1
        if self._calls <= _WARM_UP_CALLS:
            return self._function()
        if self._calls == _WARM_UP_CALLS + 1:
            self._graph.register_generator_state(self._generator)
            # This records the kernels without running them.
            with no_collection(), torch.cuda.graph(self._graph):
                self._result = self._function()
        self._graph.replay()
        return self._result


def _on_one_thread(function: Callable[[], T]) -> T:
    """These tensors are too small to share out, and idle threads would spin."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            return function()
    finally:
        torch.set_num_threads(threads)


def replayed(function: Callable[[], T], generator: torch.Generator) -> Callable[[], T]:
    """`function`, from a graph if `generator`, its source of randomness, is on a GPU.

    It must update its state in place, keep to fixed shapes and read nothing back.
    """
    if generator.device.type == "cuda":
        return _Replay(function, generator)
    return partial(_on_one_thread, function)
