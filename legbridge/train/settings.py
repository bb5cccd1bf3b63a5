"""Gather a run's settings.

Later sources win: the shipped file, the task's, what suits the teacher, a resumed run's
own, a preset, the user's file, and the command line. The shipped ones are for a Go2,
and are scaled to the robot.
"""

from __future__ import annotations

import logging
import os
from pathlib import Path
from typing import Any, Mapping

import numpy as np

from legbridge.errors import InputError, unknown_name
from legbridge.files import shipped
from legbridge.parameter_files import apply_values, read_values
from legbridge.parameters import declarations, flatten
from legbridge.policy.bundle import Policy
from legbridge.robot import Robot
from legbridge.train.parameters import TrainParameters

_log = logging.getLogger(__name__)
PRESETS = ("quick", "gpu")
NETWORK = "trot-1"
"""Marks, in a bundle's provenance, a graph that fine-tuning can rebuild."""
BOUND_TO_WEIGHTS = (
    "control.",
    "observation.",
    "actor.",
    "ppo.actor_layers",
    "ppo.critic_layers",
)
_FEWEST_ITERATIONS = 50
_STEPS_TO_BALANCE = 700_000  # the built-in trot may topple any robot but a Go2
_HISTORY = "observation.history"
_USUAL_BATCH = TrainParameters().num_envs * TrainParameters().ppo.horizon


def load_settings(
    preset: str | None = None,
    params: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    resumed: Path | None = None,
) -> TrainParameters:
    earlier = _read(resumed)
    given = {**_read(params), **(overrides or {})}
    chosen = apply_values(TrainParameters(), {**earlier, **given})
    inherited = {} if earlier or not chosen.fine_tune else _inherited(chosen.fine_tune)
    task = {**inherited, **earlier, **given}.get("task", chosen.task)
    robot = chosen_robot(chosen)

    values = _read(shipped("config/train.yaml"))
    if task != "trot":
        values.update(_read(shipped(f"config/train_{task.replace('-', '_')}.yaml")))
    from_preset = _read(preset_file(preset)) if preset else {}
    values = _scaled({**values, **from_preset}, robot)
    if chosen.teacher:
        values.update(_suited_to(Policy.load(chosen.teacher), values, task))
    if earlier:
        values.update({**earlier, **{name: values[name] for name in from_preset}})
    batch = _batch(apply_values(TrainParameters(), values))
    bound = {k: v for k, v in inherited.items() if k.startswith(BOUND_TO_WEIGHTS)}
    if bound and _HISTORY in given:  # the network can take further frames, but no fewer
        bound[_HISTORY] = max(bound[_HISTORY], chosen.observation.history)
    values.update({**inherited, **given, **bound, "task": task})
    if not earlier and "steps" not in given:
        # More robots make fewer iterations of the same steps, and those learn less.
        larger = _batch(apply_values(TrainParameters(), values)) * _processes() / batch
        values["steps"] = round(values["steps"] * max(larger, 1.0))
    return apply_values(TrainParameters(), values)


def preset_file(name: str) -> Path:
    if name not in PRESETS:
        raise unknown_name("preset", name, PRESETS)
    return shipped(f"config/train_{name}.yaml")


def chosen_robot(settings: TrainParameters) -> Robot:
    """The one that is named, or else that of the bundle to start from, or the Go2."""
    bundles = [
        Policy.load(path) for path in (settings.fine_tune, settings.teacher) if path
    ]
    robot = Robot.load(settings.robot or (bundles[0].robot if bundles else None))
    for bundle in bundles:
        robot.require_same_legs(bundle.robot, f"the policy {bundle.name}")
    return robot


def check_length(settings: TrainParameters) -> None:
    """Refuse a run whose batches are too small, or too few to learn from."""
    if settings.ppo.mini_batches > _batch(settings) // 2:
        raise InputError(
            "ppo.mini_batches leaves fewer than two steps in each; "
            "lower it, or raise num_envs"
        )
    batch = _batch(settings) * _processes()
    if settings.steps >= _FEWEST_ITERATIONS * batch:
        return
    problem = (
        f"steps is {settings.steps}, which makes "
        f"{settings.steps / batch:.0f} iterations "
        f"of {batch} steps, too few to learn from; "
        f"raise steps to at least {_FEWEST_ITERATIONS * batch}, or lower num_envs"
    )
    if batch > _USUAL_BATCH:
        raise InputError(problem)
    _log.warning("This is only a trial: %s.", problem)


def _read(path: str | Path | None) -> dict[str, Any]:
    return read_values(TrainParameters, "trainer", [path])


def _batch(settings: TrainParameters) -> int:
    return settings.num_envs * settings.ppo.horizon


def _processes() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def _inherited(path: str) -> dict[str, Any]:
    """The settings that a bundle's weights depend on, and what it was taught."""
    provenance = Policy.load(path).contract.provenance
    if provenance.get("network") != NETWORK:
        raise InputError(
            f"{path}: only a bundle trained by legbridge can be fine-tuned; "
            "learn from this one with --teacher"
        )
    settings = {**flatten(TrainParameters()), **provenance["settings"]}
    kept = (*BOUND_TO_WEIGHTS, "task")
    del settings["ppo.critic_layers"]  # a bundle holds no critic
    return {name: value for name, value in settings.items() if name.startswith(kept)}


def _scaled(values: Mapping[str, Any], robot: Robot) -> dict[str, Any]:
    """Robots of different sizes move alike when gravity plays the same part in both."""
    go2 = Robot.load()
    scale = robot.scale
    factors = {
        "control.kp": robot.gains.policy_kp / go2.gains.policy_kp,
        "control.kd": robot.gains.policy_kd / go2.gains.policy_kd,
        "control.gait_period": scale.time,
        "episode.vx": scale.speed,
        "episode.vy": scale.speed,
        "episode.push": scale.speed,
        "episode.wz": 1 / scale.time,
        "episode.step": scale.length,
        "episode.step_down": scale.length,
        "episode.tread": scale.length,
        "episode.stone": scale.length,
        "random.payload": scale.mass,
        "random.centre_shift": scale.length,
        "random.torque_noise": scale.torque,
        "reward.body_height": robot.standing_height / go2.standing_height,
        "reward.foot_lift": scale.length,
        "reward.track_width": robot.standing_track / go2.standing_track,
        "reward.scuffing": 1 / scale.speed,
        "reward.narrow_track": 1 / scale.length,
        "reward.gentle_speed": 1 / scale.time,
        "reward.power": 1 / (scale.force * scale.speed),
        "reward.torque": 1 / scale.torque**2,
        "reward.nose": 1 / scale.length,
        "reward.height": 1 / scale.length**2,
    }
    known = declarations(TrainParameters)
    scaled = dict(values)
    for name, factor in factors.items():
        value = np.clip(
            np.multiply(values[name], factor), known[name].low, known[name].high
        )
        scaled[name] = values[name] if factor == 1 else value.tolist()
    if not robot.has_same_legs(go2):
        scaled["steps"] += _STEPS_TO_BALANCE
    return scaled


def _suited_to(teacher: Policy, values: Mapping[str, Any], task: str) -> dict[str, Any]:
    """A student has its teacher's motors and commands, and no gait of its own."""
    contract = teacher.contract
    clocks = contract.terms("gait_phase", "gait_sine", "leg_clock")
    period = clocks[0].period if clocks else None
    terms = [name for name in values["observation.terms"] if name != "gait_phase"]
    (low, high), vy, wz = contract.command_ranges
    suited = {
        "control.period": min(contract.period, 0.04),
        "actor.trot": False,
        "actor.symmetric": False,
        "observation.terms": [*terms, "gait_phase"] if period else terms,
        "observation.history": max(values["observation.history"], 4),
        "reward.clearance": 0.0,
        # A student is meant to surpass its teacher, and not merely to adjust.
        "ppo.fine_tune_pace": 1.0,
        "episode.vx": np.clip(values["episode.vx"], low, high).tolist(),
        "episode.vy": min(values["episode.vy"], max(map(abs, vy))),
        "episode.wz": min(values["episode.wz"], max(map(abs, wz))),
    }
    if period:
        suited.update({"control.gait_period": period, "reward.rhythm": 0.0})
    if task != "get-up":
        suited["control.kp"] = float(teacher.kp.mean())
        suited["control.kd"] = float(teacher.kd.mean())
    return suited
