"""The config.json that MuJoCo Playground writes beside its checkpoints."""

from __future__ import annotations

from legbridge.importers.policies.configs.format import Beside, Format
from legbridge.importers.policies.draft import Draft, Entry, lookup, stated
from legbridge.robot import Robot
from legbridge.validation import numbers

NAME = "config.json"


def _read(data: Entry, beside: Beside, robot: Robot) -> Draft:
    """It holds no pose or observation, so it only corrects the preset."""
    values = {
        "period": data["ctrl_dt"],
        "kp": data.get("Kp"),
        "kd": data.get("Kd"),
        "action_scale": data["action_scale"],
    }
    amplitudes = lookup(data, "command_config.a", None)
    if amplitudes:
        limits = numbers("command_config.a", amplitudes, 3, low=0)
        values["command_ranges"] = [(-limit, limit) for limit in limits]
    return Draft("MuJoCo Playground", stated(values))


FORMAT = Format(lambda data: "ctrl_dt" in data and "action_scale" in data, _read)
