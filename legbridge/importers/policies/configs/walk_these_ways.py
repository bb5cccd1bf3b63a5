"""The parameters.pkl of walk-these-ways, as its legged_robot.py applies them."""

from __future__ import annotations

from typing import Any

from legbridge.errors import InputError
from legbridge.importers.policies.configs.conventions import gym_scales, scaled_terms
from legbridge.importers.policies.configs.format import Beside, Format, always
from legbridge.importers.policies.draft import Draft, Entry, lookup, product
from legbridge.robot import Robot
from legbridge.validation import count, numbers

# The commands after vx, vy and wz: the key of each one's range and of its scale, and
# its default. The defaults are the trot of scripts/play.py.
_COMMANDS = {
    "body_height": ("body_height_cmd", "body_height_cmd", 0.0),
    "gait_frequency": ("gait_frequency_cmd_range", "gait_freq_cmd", 3.0),
    "gait_phase": ("gait_phase_cmd_range", "gait_phase_cmd", 0.5),
    "gait_offset": ("gait_offset_cmd_range", "gait_phase_cmd", 0.0),
    "gait_bound": ("gait_bound_cmd_range", "gait_phase_cmd", 0.0),
    "gait_duration": ("gait_duration_cmd_range", "gait_phase_cmd", 0.5),
    "footswing_height": ("footswing_height_range", "footswing_height_cmd", 0.08),
    "body_pitch": ("body_pitch_range", "body_pitch_cmd", 0.0),
    "body_roll": ("body_roll_range", "body_roll_cmd", 0.0),
    "stance_width": ("stance_width_range", "stance_width_cmd", 0.25),
    "stance_length": ("stance_length_range", "stance_length_cmd", 0.4),
    "aux_reward": ("aux_reward_coef_range", "aux_reward_cmd", 0.0),
}
_VELOCITIES = ("lin_vel_x", "lin_vel_y", "ang_vel_yaw")
_UNSUPPLIED = ("env.observe_yaw", "commands.global_reference")


def _read(data: Entry, beside: Beside, robot: Robot) -> Draft:
    config = data["Cfg"]
    for key in _UNSUPPLIED:
        if lookup(config, key, False):
            raise InputError(
                f"{key} is set, and the bridge knows no heading in the world; give a "
                "policy that was trained without it"
            )
    total = count("num_commands", lookup(config, "commands.num_commands"), 3, 15)
    names = list(_COMMANDS)[: total - 3]
    scale = product(config, "control.action_scale")
    hip_scale = scale * product(config, "control.hip_scale_reduction")
    values = {
        "period": product(config, "sim.dt", "control.decimation"),
        "joints": "by-leg",
        "default_pose": lookup(config, "init_state.default_joint_angles"),
        "kp": _gains(lookup(config, "control.stiffness")),
        "kd": _gains(lookup(config, "control.damping")),
        "action_scale": [hip_scale, scale, scale],
        "action_clip": lookup(config, "normalization.clip_actions"),
        "observation": _observation(config, names),
        "observation_clip": lookup(config, "normalization.clip_observations"),
        "history": {
            "length": lookup(config, "env.num_observation_history"),
            "layout": "frame",
            "order": "oldest_first",
            "fill": "zeros",
        },
        "command_ranges": [lookup(config, f"commands.{key}") for key in _VELOCITIES],
        "commands": [_command(name, config) for name in names],
        "latent": "last",
    }
    warnings = []
    if lookup(config, "control.control_type", "P") == "actuator_net":
        warnings.append(
            "it was trained with an actuator network. Its gains are those that "
            "walk-these-ways sends to the robot; --kp and --kd change them"
        )
    return Draft("walk-these-ways", values, warnings)


def _gains(gains: Entry) -> dict[str, Any]:
    """Each key is a part of some joints' names."""
    return {f".*{key}.*": value for key, value in gains.items()}


def _command(name: str, config: Entry) -> dict[str, Any]:
    key, _, default = _COMMANDS[name]
    low, high = numbers(key, lookup(config, f"commands.{key}"), 2)
    if name == "gait_duration":
        # Other durations warp the trainer's clock, which ours does not follow.
        low = high = default
    default = min(max(default, low), high)
    return {"name": name, "range": [low, high], "default": default}


def _observation(config: Entry, commands: list[str]) -> list[Any]:
    def observes(name: str) -> bool:
        return bool(lookup(config, f"env.observe_{name}", False))

    names = []
    if observes("only_lin_vel"):
        names.append("base_velocity")
    if observes("only_ang_vel"):
        names.append("angular_velocity")
    if observes("vel"):
        names += ["base_velocity", "angular_velocity"]
    names.append("gravity")
    scales = gym_scales(lookup(config, "obs_scales"))
    terms = scaled_terms(names, scales)
    if observes("command"):
        terms += scaled_terms(["command"], scales)
    if observes("command") and commands:
        factors = [config["obs_scales"][_COMMANDS[name][1]] for name in commands]
        terms.append({"name": "extra_commands", "names": commands, "scale": factors})
    terms += scaled_terms(["joint_position", "joint_velocity", "last_action"], scales)
    if observes("two_prev_actions"):
        terms.append({"name": "earlier_action"})
    if observes("timing_parameter"):
        terms.append({"name": "leg_clock", "frequency": "gait_frequency"})
    if observes("clock_inputs"):
        terms.append(_foot_clocks(lookup(config, "commands.pacing_offset", False)))
    if observes("contact_states"):
        terms.append({"name": "foot_contacts"})
    return terms


def _foot_clocks(is_pacing: bool) -> dict[str, Any]:
    middle = [["gait_offset"], ["gait_bound"]]
    return {
        "name": "gait_sine",
        "frequency": "gait_frequency",
        "offsets": [0, 0, 0, 0],
        "offset_commands": [
            ["gait_phase", "gait_offset", "gait_bound"],
            *(middle[::-1] if is_pacing else middle),
            ["gait_phase"],
        ],
    }


FORMAT = Format(
    lambda data: lookup(data, "Cfg.env.num_observation_history", None),
    _read,
    has_observation=always,
    robot_name=lambda data: lookup(data, "Cfg.asset.file", None),
)
