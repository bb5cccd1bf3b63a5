"""Small training set-ups for tests."""

import torch

from legbridge.train.hardware import Hardware
from legbridge.train.settings import chosen_robot, load_settings
from legbridge.train.task.environment import Environment

TINY = {
    "num_envs": 8,
    "device": "cpu",
    "threads": 1,
    "ppo.horizon": 4,
    "ppo.mini_batches": 2,
    "ppo.epochs": 1,
    "ppo.actor_layers": [16],
    "ppo.critic_layers": [16],
}
TINY_WORDS = [f"{name}={value}" for name, value in TINY.items()]


def tiny_settings(**changes):
    """Double underscores in a name stand for dots."""
    dotted = {name.replace("__", "."): value for name, value in changes.items()}
    return load_settings(overrides=TINY | dotted)


def tiny_environment(backend="mujoco", **changes):
    settings = tiny_settings(**changes)
    hardware = Hardware(torch.device("cpu"), backend, "test", 1)
    return Environment(settings, chosen_robot(settings), hardware, settings.seed)


def training_words(output, steps, *more):
    """The arguments of a `legbridge train policy` that takes a second."""
    command = ["train", "policy", "-o", str(output), "--steps", str(steps)]
    return [*command, "--set", *TINY_WORDS, *map(str, more)]
