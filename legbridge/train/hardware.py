"""Choose the device and the physics back end, and join torchrun's other processes."""

from __future__ import annotations

import logging
import math
import os
import platform
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Iterator

import torch

from legbridge.errors import InputError
from legbridge.sim.cores import cores
from legbridge.train.parameters import TrainParameters
from legbridge.train.probe import Probe, probe_gpu

_log = logging.getLogger(__name__)
# Bytes. Warp and the stairs task take 9,000 for each robot and step of an iteration,
# measured on a CPU. Kernels and CUDA graphs are assumed to take the rest.
_MEMORY_PER_STEP = 10_000
_FIXED_MEMORY = 1e9
_FEWEST_ROBOTS = 1024


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    backend: str
    name: str
    threads: int
    rank: int = 0
    world_size: int = 1
    free_memory: float = math.inf
    """Of a GPU, in bytes."""


def choose_hardware(
    settings: TrainParameters, store: torch.distributed.Store | None = None
) -> Hardware:
    """Processes that share a `store` take their GPUs only if all of them work."""
    rank = int(os.environ.get("RANK", 0))
    world_size = int(os.environ.get("WORLD_SIZE", 1))
    local_size = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    threads = settings.threads or max(1, cores() // local_size)
    if settings.device == "cuda" and settings.backend == "mujoco":
        raise InputError(
            "backend mujoco runs on the CPU only; set backend=warp or device=cpu"
        )
    if settings.device != "cpu" and settings.backend != "mujoco":
        gpu = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        probe = probe_gpu(str(gpu))
        if store is not None:
            probe = agreed(probe, store, rank, world_size)
        if probe.works:
            torch.cuda.set_device(gpu)
            torch.set_float32_matmul_precision("high")  # TF32 products
            free, _ = torch.cuda.mem_get_info(gpu)
            return Hardware(gpu, "warp", probe.finding, threads, rank, world_size, free)
        if settings.device == "cuda":
            raise InputError(
                f"device is cuda, but {probe.finding}; "
                f"{probe.remedy}, or set device=cpu"
            )
        message = "Training on the CPU, because %s. To use a GPU, %s."
        _log.warning(message, probe.finding, probe.remedy)
    backend = "mujoco" if settings.backend == "auto" else settings.backend
    name = f"{platform.machine()} CPU"
    return Hardware(torch.device("cpu"), backend, name, threads, rank, world_size)


def agreed(
    own: Probe, store: torch.distributed.Store, rank: int, world_size: int
) -> Probe:
    """`own`, unless another process has no GPU. NCCL and gloo cannot be mixed."""
    store.set(f"gpu/{rank}", str(int(own.works)))
    lacking = [
        other for other in range(world_size) if store.get(f"gpu/{other}") == b"0"
    ]
    if own.works and lacking:
        finding = f"process {lacking[0]} has no working GPU"
        return Probe(False, finding, "mend what that process reports")
    return own


@contextmanager
def joined_hardware(settings: TrainParameters) -> Iterator[Hardware]:
    """Within this block, torch.distributed reaches the other processes, if any."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield choose_hardware(settings)
        return
    store, rank, world_size = next(torch.distributed.rendezvous("env://"))
    hardware = choose_hardware(settings, store)
    torch.distributed.init_process_group(
        "nccl" if hardware.device.type == "cuda" else "gloo",
        store=torch.distributed.PrefixStore("training", store),
        rank=rank,
        world_size=world_size,
    )
    try:
        yield hardware
    finally:
        torch.distributed.destroy_process_group()


def fitted_to_memory(settings: TrainParameters, hardware: Hardware) -> TrainParameters:
    """Halve the number of robots until they fit on the GPU of every process."""
    room = hardware.free_memory - _FIXED_MEMORY
    most = max(room / (_MEMORY_PER_STEP * settings.ppo.horizon), _FEWEST_ROBOTS)
    count = settings.num_envs
    while anyone(count > most, hardware):
        count //= 2
    if count < settings.num_envs:
        _log.warning("The GPU has free memory for only %d robots.", count)
    return replace(settings, num_envs=count)


def anyone(flag: bool, hardware: Hardware) -> bool:
    """Whether `flag` is set in any process. All must ask at the same point."""
    if hardware.world_size == 1:
        return flag
    votes = torch.tensor(float(flag), device=hardware.device)
    torch.distributed.all_reduce(votes)
    return bool(votes > 0)
