"""The training task as a Gymnasium vector environment, for other learning libraries."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

import numpy as np
import torch
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from legbridge.errors import InputError, unknown_name
from legbridge.sim.drawing import Drawing
from legbridge.sim.picture import picture
from legbridge.train.hardware import choose_hardware
from legbridge.train.settings import chosen_robot, load_settings
from legbridge.train.task.environment import MAX_ACTION, Environment


class QuadrupedVectorEnv(VectorEnv):
    """Robots at one of the trainer's tasks, with NumPy arrays in and out.

    An episode that ends is reset in the same step. ``info`` has ``final_obs``, the last
    observation of such an episode; ``privileged``, which legbridge's own critic sees;
    and ``reward_terms``, each weighted term by its name.

    Args:
        params: A parameter file like config/train.yaml.
        overrides: Parameters by dotted name, such as ``robot`` or ``task``.
        difficulty: The level of every curriculum, from 0 to 1. It may be set later.
        render_mode: With ``rgb_array``, `render` gives a picture of the first robot.
    """

    def __init__(
        self,
        num_envs: int = 64,
        params: str | Path | None = None,
        overrides: Mapping[str, Any] | None = None,
        difficulty: float = 1.0,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise unknown_name("render_mode", render_mode, ["rgb_array"])
        overrides = {**(overrides or {}), "num_envs": num_envs}
        settings = load_settings(params=params, overrides=overrides)
        self._environment = environment = Environment(
            settings,
            chosen_robot(settings),
            choose_hardware(settings),
            settings.seed,
            keep_final_observations=True,
        )
        self.metadata = {
            "autoreset_mode": AutoresetMode.SAME_STEP,
            "render_modes": ["rgb_array"],
            "render_fps": round(1 / settings.control.period),
        }
        self.num_envs = num_envs
        self.difficulty = difficulty
        self.render_mode = render_mode
        size = environment.contract.observation_size
        self.single_observation_space = Box(-np.inf, np.inf, (size,))
        self.single_action_space = Box(-MAX_ACTION, MAX_ACTION, (12,))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._environment.levels.fill_(self.difficulty)
        percept = self._environment.reset(seed)
        return _copied(percept.observation), {"privileged": _copied(percept.privileged)}

    def step(
        self, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict]:
        shape = (self.num_envs, 12)
        if np.shape(actions) != shape:
            raise InputError(
                f"actions must have shape {shape}, not {np.shape(actions)}"
            )
        environment = self._environment
        environment.levels.fill_(self.difficulty)
        step = environment.step(torch.as_tensor(actions, dtype=torch.float32))
        fell = _copied(step.fell)
        timed_out = _copied(step.timed_out)
        info = {
            "privileged": _copied(step.percept.privileged),
            "final_obs": _copied(step.final_observation),
            "_final_obs": fell | timed_out,
            "reward_terms": dict(zip(environment.rewards.names, _copied(step.terms).T)),
        }
        observation = _copied(step.percept.observation)
        return observation, _copied(step.reward), fell, timed_out, info

    def render(self) -> tuple[np.ndarray] | None:
        if self.render_mode is None:
            return None
        qpos, terrain = self._environment.first_robot()
        drawing = Drawing.on_terrain(self._environment.robot, terrain)
        return (picture(drawing, qpos[:3], qpos[3:7], qpos[7:]),)


def _copied(tensor: torch.Tensor) -> np.ndarray:
    return tensor.cpu().numpy().copy()
