"""What the trainers of one family have in common."""

from __future__ import annotations

import re
from typing import Any, Mapping, Sequence

from legbridge.errors import InputError
from legbridge.importers.policies.draft import lookup
from legbridge.policy.terms import LARGEST_TERM
from legbridge.validation import number, numbers

MJLAB_STANDS_BELOW = 0.1  # unitree_rl_mjlab's gait phase reads zero under this command
BLIND_TERMS = (
    "angular_velocity",
    "gravity",
    "command",
    "joint_position",
    "joint_velocity",
    "last_action",
)
"""The commonest observation: 45 values, without the base's velocity."""
ISAAC_FUNCTIONS = {
    "base_lin_vel": "base_velocity",
    "imu_lin_vel": "base_velocity",
    "base_ang_vel": "angular_velocity",
    "imu_ang_vel": "angular_velocity",
    "imu_lin_acc": "acceleration",
    "projected_gravity": "gravity",
    "imu_projected_gravity": "gravity",
    "projected_gravity_from_sensor": "gravity",
    "generated_commands": "command",
    "joint_pos_rel": "joint_position",
    "joint_pos": "absolute_joint_position",
    "joint_vel_rel": "joint_velocity",
    "joint_vel": "joint_velocity",
    "joint_effort": "joint_torque",
    "last_action": "last_action",
    "gait_phase": "gait_phase",
    "phase": "gait_phase",
    "height_scan": "height_scan",
    "base_pos_z": "base_height",
}
"""Our term for each observation function of Isaac Lab and mjlab."""

# Isaac Lab's `height_scan` and legged_gym's observation both subtract this, m.
STOCK_OFFSET = 0.5


def scaled_terms(names: Sequence[str], scales: Mapping[str, Any]) -> list[Any]:
    return [{"name": name, "scale": scales.get(name, 1)} for name in names]


def gym_scales(obs_scales: Any) -> dict[str, Any]:
    """The scale of each term, from the ``obs_scales`` of legged_gym's family."""
    linear, angular, position, velocity = (
        lookup(obs_scales, key, None)
        for key in ("lin_vel", "ang_vel", "dof_pos", "dof_vel")
    )
    return {
        "base_velocity": linear,
        "angular_velocity": angular,
        "command": linear and angular and (linear, linear, angular),
        "joint_position": position,
        "joint_velocity": velocity,
    }


GYM_SCALES = gym_scales({"lin_vel": 2, "ang_vel": 0.25, "dof_pos": 1, "dof_vel": 0.05})


def velocity_ranges(command: Any, curriculum: Any = None) -> list[Any] | None:
    """Of a velocity command of Isaac Lab or mjlab.

    unitree_rl_lab widens `ranges` to `limit_ranges`, but only by a term of its
    `curriculum`: lin_vel_cmd_levels, or ang_vel_cmd_levels.
    """
    functions = [str(lookup(term, "func", "")) for term in (curriculum or {}).values()]
    names = [re.split("[.:]", function)[-1] for function in functions]
    widening = [name for name in names if re.search("cmd|command", name)]
    found = []
    for axis, other in (
        ("lin_vel_x", "ang"),
        ("lin_vel_y", "ang"),
        ("ang_vel_z", "lin"),
    ):
        is_widened = any(other not in name or axis[:3] in name for name in widening)
        limit = lookup(command, f"limit_ranges.{axis}", None) if is_widened else None
        found.append(limit or lookup(command, f"ranges.{axis}", None))
    return None if None in found else found


def with_history(
    terms: list[dict[str, Any]], lengths: list[Any], layout: str = "term"
) -> dict[str, Any]:
    """The observation and history of Isaac Lab's family, where 0 steps means one."""
    steps = [
        max(1, int(number("history_length", length or 0, low=0))) for length in lengths
    ]
    if len(set(steps)) > 1:
        terms = [{**term, "history": length} for term, length in zip(terms, steps)]
    history = {
        "length": max(steps),
        "layout": layout,
        "order": "oldest_first",
        "fill": "first",
    }
    return {"observation": terms, "history": history if max(steps) > 1 else {}}


def grid(
    size: Any, resolution: Any, fastest: str = "x", centre: Sequence[float] = (0, 0)
) -> dict[str, Any]:
    """The fields of a `Grid`, laid out as by Isaac Lab's `grid_pattern`."""
    spacing = number("the height scan's resolution", resolution, low=1e-3)
    sides = numbers("the height scan's size", size, 2, low=0, high=20)
    counts = [int(side / spacing + 1e-6) + 1 for side in sides]
    if counts[0] * counts[1] > LARGEST_TERM:
        raise InputError(
            f"the height scan has more than {LARGEST_TERM} points; check its size and "
            "resolution"
        )
    x, y = (
        [round(middle - side / 2 + spacing * index, 6) + 0.0 for index in range(count)]
        for middle, side, count in zip(centre, sides, counts)
    )
    return {"x": x, "y": y, "fastest": fastest}


# Both span 1.6 m by 1 m. Isaac Lab calls torch.meshgrid with indexing="xy", and
# legged_gym's `_init_height_points` with the default, "ij".
STOCK_GRIDS = {
    "isaaclab": grid((1.6, 1.0), 0.1, "x"),
    "legged-gym": grid((1.6, 1.0), 0.1, "y"),
}
