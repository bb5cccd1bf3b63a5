"""How fast `--preset gpu` trains the trot, and what the graphs of its update save.

Run: python -m benchmarks.gpu [ROBOTS...]

Give it the GPU to itself. Each figure is a mean over 16 calls, after 4 to warm up.
"""

import argparse
import json
import time

import torch

from legbridge.train.hardware import choose_hardware
from legbridge.train.policy.gpu_update import GpuUpdate
from legbridge.train.policy.learner import Learner
from legbridge.train.policy.optimisers import create_optimiser
from legbridge.train.settings import chosen_robot, load_settings
from legbridge.train.task.environment import Environment

WARM_UP_CALLS = 4
CALLS = 16  # of 18 steps each, so that SOAP finds new bases exactly nine times


def seconds(function):
    for _ in range(WARM_UP_CALLS):
        function()
    torch.cuda.synchronize()
    began = time.perf_counter()
    for _ in range(CALLS):
        function()
    torch.cuda.synchronize()
    return (time.perf_counter() - began) / CALLS


def measure(robots, hardware):
    settings = load_settings("gpu", overrides={"num_envs": robots})
    learner = Learner(Environment(settings, chosen_robot(settings), hardware, seed=0))
    rate = robots * settings.ppo.horizon / seconds(learner.iterate)
    free, _ = torch.cuda.mem_get_info()
    figures = {
        "robots": robots,
        "steps_per_second": round(rate),
        "memory_gb": round((hardware.free_memory - free) / 1e9, 1),
    }
    ppo = learner.ppo
    weights = [*ppo.actor.parameters(), *ppo.critic.parameters()]
    for kind in ("soap", "adam"):
        ppo.optimizer = create_optimiser(kind, weights, ppo.learning_rate)
        figures[f"{kind}_rsl_rl_ms"] = round(1000 * seconds(ppo.update))
        figures[f"{kind}_graphs_ms"] = round(1000 * seconds(GpuUpdate(ppo)))
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu")
    parser.add_argument("robots", nargs="*", type=int, default=[4096, 16384])
    counts = parser.parse_args().robots
    hardware = choose_hardware(load_settings(overrides={"device": "cuda"}))
    for count in counts:
        print(
            json.dumps({"gpu": hardware.name, **measure(count, hardware)}), flush=True
        )
