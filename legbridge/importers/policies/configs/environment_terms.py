"""The observation terms in the env.yaml of a manager-based task."""

from __future__ import annotations

from typing import Any, Sequence

from legbridge.errors import InputError
from legbridge.importers.policies.configs import conventions
from legbridge.importers.policies.configs.agent import observation_groups
from legbridge.importers.policies.configs.conventions import (
    ISAAC_FUNCTIONS,
    MJLAB_STANDS_BELOW,
    velocity_ranges,
    with_history,
)
from legbridge.importers.policies.configs.format import Beside
from legbridge.importers.policies.draft import Entry, finite, first_of, lookup
from legbridge.importers.policies.joints import matching, picked
from legbridge.robot import Robot
from legbridge.validation import numbers

_PARAMETERS = {
    *("asset_cfg", "sensor_cfg", "sensor_name", "command_name", "action_name"),
    *("biased", "period", "cycle_time", "offset", "miss_value"),
}
_STOCK_PACKAGES = ("isaaclab.", "omni.isaac.", "mjlab.")


def scanner_grid(sensor: Entry) -> dict[str, Any]:
    """The grid of a ray caster of Isaac Lab or mjlab."""
    pattern = first_of(sensor, "pattern_cfg", "pattern")
    fastest = "y" if lookup(pattern, "ordering", "xy") == "yx" else "x"
    centre = numbers("offset.pos", lookup(sensor, "offset.pos", (0, 0, 0)), 3)
    size = lookup(pattern, "size")
    return conventions.grid(size, lookup(pattern, "resolution"), fastest, centre[:2])


class TermReader:
    """`native` is the simulator's joint order, and `joints` that of the actions."""

    def __init__(
        self,
        data: Entry,
        native: Sequence[str] | None,
        joints: Sequence[str] | None,
        robot: Robot,
    ) -> None:
        self._data = data
        self._native = native
        self._joints = joints
        self._robot = robot
        self._ranges: list[Any] | None = None
        self.warnings: list[str] = []

    def read(self, beside: Beside) -> dict[str, Any]:
        usual = "actor" if "actor" in self._data["observations"] else "policy"
        names = observation_groups(beside) or [usual]
        terms = []
        lengths = []
        layouts = set()
        for name in names:
            group = lookup(self._data, f"observations.{name}")
            for label, entry in lookup(group, "terms", group).items():
                if not lookup(entry, "func", None):
                    continue
                term = self._term(label, entry)
                term["label"] = label
                term["scale"] = lookup(entry, "scale", 1)
                term["clip"] = finite(entry.get("clip"))
                terms.append(term)
                holder = entry if group.get("history_length") is None else group
                lengths.append(holder.get("history_length"))
                # Histories that are not flattened are joined into whole frames.
                is_flat = holder.get("flatten_history_dim", True)
                if lengths[-1]:
                    layouts.add("term" if is_flat else "frame")
        if not terms or len(layouts) > 1 or (layouts == {"frame"} and len(names) > 1):
            raise InputError(
                f"observations.{names[0]} has no terms, or mixes layouts of history; "
                "write a --config"
            )
        values = with_history(terms, lengths, *layouts)
        return {**values, "command_ranges": self._ranges}

    def _term(self, label: str, entry: Entry) -> dict[str, Any]:
        path = str(entry["func"])
        parameters = lookup(entry, "params", {})
        function = path.replace(":", ".").rpartition(".")[2]
        if function == "builtin_sensor":
            function = str(parameters.get("sensor_name")).rpartition("/")[2]
        strange = sorted(set(parameters) - _PARAMETERS)
        if entry.get("modifiers"):
            strange.append("modifiers")
        if strange:
            return {"problem": f"comes from {path} with {', '.join(strange)}"}
        if function not in ISAAC_FUNCTIONS:
            return {"problem": f"comes from {path}"}
        if not path.startswith(_STOCK_PACKAGES):
            self.warnings.append(
                f"{path} is the task's own code; it is read as the usual {function}"
            )
        name = ISAAC_FUNCTIONS[function]
        if name == "command":
            return self._command(parameters)
        if name == "gait_phase":
            return _clock(parameters)
        if name == "height_scan":
            return self._scan(parameters)
        if "joint" in name:
            return self._joint_term(name, label, parameters)
        return {"name": name}

    def _command(self, parameters: Entry) -> dict[str, Any]:
        path = f"commands.{parameters.get('command_name')}"
        command = lookup(self._data, path, None)
        ranges = velocity_ranges(command, self._data.get("curriculum"))
        if not ranges:
            return {"problem": "is not a command of vx, vy and yaw rate"}
        self._ranges = ranges
        return {"name": "command"}

    def _scan(self, parameters: Entry) -> dict[str, Any]:
        if "sensor_name" in parameters:  # mjlab
            sensors = {one["name"]: one for one in lookup(self._data, "scene.sensors")}
            sensor = sensors[parameters["sensor_name"]]
            usual_offset = 0.0
        else:
            name = lookup(parameters, "sensor_cfg.name")
            sensor = lookup(self._data, f"scene.{name}")
            usual_offset = conventions.STOCK_OFFSET
        alignment = lookup(sensor, "ray_alignment", "yaw")
        if alignment != "yaw" and not sensor.get("attach_yaw_only"):
            self.warnings.append(
                f"the height scanner's ray_alignment is {alignment}, but the bridge's "
                "scan stays level and turns with the robot's heading"
            )
        return {
            "name": "height_scan",
            "grid": scanner_grid(sensor),
            "offset": lookup(parameters, "offset", usual_offset),
        }

    def _joint_term(self, name: str, label: str, parameters: Entry) -> dict[str, Any]:
        selection = lookup(parameters, "asset_cfg", {})
        where = f"observations.{label}"
        order = selection_order(where, selection, self._native, self._robot)
        if order is None and self._joints:
            problem = "is in the simulator's joint order, which is not in this file"
            return {"problem": problem}
        return {"name": name, "joints": None if order == self._joints else order}


def _clock(parameters: Entry) -> dict[str, Any]:
    return {
        "name": "gait_phase",
        "period": first_of(parameters, "period", "cycle_time"),
        "stand_below": MJLAB_STANDS_BELOW if "command_name" in parameters else 0,
    }


def as_list(patterns: Any) -> list[Any]:
    return [patterns] if isinstance(patterns, str) else list(patterns)


def selected(name: str, patterns: Any, order: Sequence[str], robot: Robot) -> list[str]:
    """The joints that match one of `patterns`: pattern by pattern, each in `order`."""
    matches = [matching(name, pattern, robot) for pattern in as_list(patterns)]
    return [joint for found in matches for joint in order if joint in found]


def selection_order(
    name: str, selection: Any, native: Sequence[str] | None, robot: Robot
) -> list[str] | None:
    """The joints of a term. `native` is the simulator's order, if that is known.

    None means all twelve in the simulator's unknown order.
    """
    patterns = lookup(selection, "joint_names", None)
    keeps_order = bool(patterns and selection.get("preserve_order"))
    patterns = patterns or lookup(selection, "actuator_names", None)
    joints = selected(name, patterns or ".*", native or robot.joint_names, robot)
    if native:
        indices = lookup(selection, "joint_ids", None)
        if indices and not patterns:
            return picked(name, indices, native)
        return joints if keeps_order else [one for one in native if one in joints]
    if keeps_order and len(joints) == len(patterns):
        return joints
    if len(set(joints)) == 12 and not keeps_order:
        return None
    raise InputError(
        f"{name} depends on the simulator's joint order, which is not in this file; "
        "write a --config"
    )
