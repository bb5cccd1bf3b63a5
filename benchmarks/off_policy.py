"""SAC, TD3 and PPO of Stable-Baselines3 on the quick task, for equal wall times.

Run: python -m benchmarks.off_policy [--seconds S] [--only METHOD...]

All learn through the Gymnasium environment, and correct the same open-loop trot as
legbridge's own trainer, which is the last row. Each is then scored without noise.
"""

import argparse
import copy
import json
import time

import numpy as np
import stable_baselines3 as sb3
import torch
from gymnasium.spaces import Box
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from legbridge import Robot
from legbridge.files import shipped
from legbridge.train.hardware import choose_hardware
from legbridge.train.policy.learner import Learner
from legbridge.train.policy.networks import Actor
from legbridge.train.settings import load_settings
from legbridge.train.task.environment import Environment
from legbridge.train.vector_env import QuadrupedVectorEnv

QUICK = shipped("config/train_quick.yaml")
ON_THE_CPU = {"device": "cpu"}
REACH = 1.5  # the largest correction, in the task's units of action
SCORED_STEPS = 400
SHARED = {"gamma": 0.97, "policy_kwargs": {"net_arch": [128, 128]}, "device": "cpu"}
REPLAY = {"batch_size": 512, "gradient_steps": 2, "learning_starts": 5000, "n_steps": 3}
METHODS = {
    "sac": (sb3.SAC, 128, {**REPLAY, "learning_rate": 1e-3, "ent_coef": "auto_0.01"}),
    "td3": (
        sb3.TD3,
        128,
        {**REPLAY, "action_noise": NormalActionNoise(np.zeros(12), np.full(12, 0.2))},
    ),
    "ppo": (
        sb3.PPO,
        512,
        {
            "n_steps": 16,
            "batch_size": 2048,
            "n_epochs": 4,
            "learning_rate": 1e-3,
            "policy_kwargs": {"net_arch": [128, 128], "log_std_init": -1.4},
        },
    ),
}
"""Each method's class, its number of robots, and its settings."""


def open_loop_trot():
    """A function from observations to the actions of an untrained actor."""
    actor = Actor(load_settings("quick"), Robot.load()).requires_grad_(False)
    actor.mlp[-1].weight.zero_()
    return lambda observation: actor(torch.as_tensor(observation).float()).numpy()


class Corrections(VecEnv):
    """The Gymnasium environment, as Stable-Baselines3 wants it."""

    def __init__(self, robots):
        self.task = QuadrupedVectorEnv(robots, QUICK, ON_THE_CPU, difficulty=0.0)
        self._trot = open_loop_trot()
        super().__init__(robots, self.task.single_observation_space, Box(-1, 1, (12,)))

    def reset(self):
        self._observation, _ = self.task.reset(seed=0)
        return self._observation

    def step_async(self, actions):
        self._actions = self._trot(self._observation) + REACH * actions

    def step_wait(self):
        self._observation, reward, fell, timed_out, info = self.task.step(self._actions)
        infos = [
            {"terminal_observation": final, "TimeLimit.truncated": is_cut}
            for final, is_cut in zip(info["final_obs"], timed_out)
        ]
        return self._observation, reward, fell | timed_out, infos

    def get_attr(self, name, indices=None):
        return [getattr(self.task, name)] * self.num_envs

    def set_attr(self, name, value, indices=None):
        setattr(self.task, name, value)

    def env_method(self, name, *arguments, indices=None, **options):
        return [getattr(self.task, name)(*arguments, **options)]

    def env_is_wrapped(self, wrapper, indices=None):
        return [False] * self.num_envs

    def close(self):
        self.task.close()


class Timetable(BaseCallback):
    """Raise the difficulty over the first half of the time, and stop at its end."""

    def __init__(self, task, seconds):
        super().__init__()
        self._task = task
        self._seconds = seconds
        self._began = time.monotonic()

    def _on_step(self):
        progress = (time.monotonic() - self._began) / self._seconds
        self._task.difficulty = min(2 * progress, 1.0)
        return progress < 1


def train_with_library(name, seconds):
    """Returns the number of steps, and a function from observations to actions."""
    kind, robots, settings = METHODS[name]
    corrections = Corrections(robots)
    normalised = VecNormalize(corrections, gamma=SHARED["gamma"])
    options = copy.deepcopy({**SHARED, **settings})  # the library writes into them
    model = kind("MlpPolicy", normalised, seed=0, **options)
    model.learn(10**9, Timetable(corrections.task, seconds))
    trot = open_loop_trot()

    def act(observation):
        seen = normalised.normalize_obs(observation)
        return trot(observation) + REACH * model.predict(seen, deterministic=True)[0]

    return model.num_timesteps, act


def train_ours(seconds):
    settings = load_settings("quick", overrides=ON_THE_CPU)
    learner = Learner(Environment(settings, Robot.load(), choose_hardware(settings), 0))
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        learner.iterate()
    return learner.steps, lambda seen: learner.average(torch.as_tensor(seen)).numpy()


def score(act):
    task = QuadrupedVectorEnv(128, QUICK, ON_THE_CPU)
    observation, _ = task.reset(seed=1)
    rows = []
    for _ in range(SCORED_STEPS):
        observation, reward, fell, _, info = task.step(act(observation))
        velocity, _, _, command, _ = np.split(info["privileged"], [3, 6, 9, 12], 1)
        error = np.linalg.norm((velocity - command)[:, :2], axis=1)
        rows.append([reward.mean(), np.median(error), 1000 * fell.mean()])
    names = ("reward", "median_tracking_error", "falls_per_1000_steps")
    return dict(zip(names, np.mean(rows, 0).round(3).tolist()))


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.off_policy",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    names = ["untrained", *METHODS, "legbridge"]
    parser.add_argument("--seconds", type=float, default=150.0)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    arguments = parser.parse_args()
    for name in arguments.only:
        if name == "untrained":
            steps, act = 0, open_loop_trot()
        elif name == "legbridge":
            steps, act = train_ours(arguments.seconds)
        else:
            steps, act = train_with_library(name, arguments.seconds)
        print(name, json.dumps({"steps": steps, **score(act)}), flush=True)


if __name__ == "__main__":
    main()
