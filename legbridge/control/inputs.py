"""What policies observe beyond the robot's own sensors, and whether it is sound."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Iterable, Mapping, NamedTuple

import numpy as np

from legbridge.control.alarms import Alarm, Reaction
from legbridge.control.height_scan import Place, check_footing, check_path, scan
from legbridge.control.limits import STILL, Velocity
from legbridge.errors import InputError, unknown_name
from legbridge.estimation.odometry import Odometry
from legbridge.parameters import assignments, parameter
from legbridge.policy.contract import Contract
from legbridge.policy.user_code import Answer, Host
from legbridge.robot import Robot
from legbridge.rotations import heading
from legbridge.state import ElevationMap, Estimate, RobotState
from legbridge.validation import number

_IDLE_TERM_TIME = 0.06  # s; a policy that runs asks its terms more often


@dataclass(frozen=True)
class InputParameters:
    timeout: float = parameter(
        0.2,
        "Age at which an input from a topic or from a term of your own ends a walk. "
        "With more, the policy acts on old values for longer.",
        "s",
        0.02,
        10.0,
        live=True,
    )
    terms: tuple[str, ...] = parameter(
        (),
        "Inputs that your own code supplies, each as NAME=FILE.py:CLASS. The file is "
        "run. Any other input is read from the topic inputs/NAME.",
    )
    map_topic: str = parameter(
        "elevation_map",
        "The topic of the elevation map, for policies with a height scan. If no map "
        "arrives on it, such a policy may not walk.",
    )
    map_type: str = parameter(
        "grid_map",
        "grid_map for grid_map_msgs/GridMap, or height_map for the Go2's own "
        "unitree_go/HeightMap. With the wrong one, no map arrives.",
        choices=("grid_map", "height_map"),
    )
    map_layer: str = parameter(
        "elevation",
        "The layer of a GridMap that has the heights. With a layer of anything else, "
        "the robot steps for ground that is not there.",
    )
    map_timeout: float = parameter(
        1.0,
        "Age at which the map, or the pose in it, ends a walk. With more, the robot "
        "walks further on ground that it saw earlier.",
        "s",
        0.05,
        30.0,
        live=True,
    )
    pose_topic: str = parameter(
        "elevation_map/pose",
        "nav_msgs/Odometry of the base in the map's frame, unless that is our odom or "
        "base_footprint. With another frame's pose the scan is in the wrong place.",
    )
    max_holes: float = parameter(
        0.5,
        "Share of the scan that may be unknown. Holes take the nearest known height, "
        "so with a high value the robot steps for ground that is not there.",
        "",
        0.0,
        1.0,
        live=True,
    )
    max_gap: float = parameter(
        0.3,
        "Longest stretch of unknown ground that the robot walks onto. With more, it "
        "may walk over an edge that the map has not seen.",
        "m",
        0.05,
        5.0,
        live=True,
    )


def command_values(
    entries: Iterable[str], contracts: Iterable[Contract]
) -> dict[str, float]:
    """The parameter ``commands``. Some contract must declare each name."""
    known = {command.name for one in contracts for command in one.commands}
    values = {}
    for name, value in assignments("commands", entries).items():
        if name not in known:
            raise unknown_name("extra command of these policies,", name, known)
        values[name] = number(f"{name} in commands", value)
    return values


class InputValues(NamedTuple):
    values: dict[str, Any]
    """The sound inputs, as arguments of `Policy.step`."""
    problem: str
    """What is wrong with the first of the others, if there are any."""
    traceback: str = ""


class _Heard(NamedTuple):
    time: float
    value: Any
    place: Place = Place()
    """The odometry's, at that time."""


class Inputs:
    def __init__(
        self,
        robot: Robot,
        parameters: InputParameters,
        odometry: Odometry,
        terms: Mapping[str, Host],
    ) -> None:
        self.parameters = parameters
        self.extra_commands: dict[str, float] = {}
        """What the operator has asked for. Each holds until it is changed."""
        self._robot = robot
        self._odom_frame = "odom"
        self._footprint_frame = "base_footprint"
        self._odometry = odometry
        self._terms = terms
        self._asked_at = dict.fromkeys(terms, -math.inf)
        self._failures: dict[str, Answer] = {}
        self._heard: dict[str, _Heard] = {}
        self._map: _Heard | None = None
        self._pose: _Heard | None = None

    def name_frames(self, odom: str, footprint: str) -> None:
        """As the node publishes them, with its namespace."""
        self._odom_frame = odom
        self._footprint_frame = footprint

    def on_extra_command(self, name: str, value: float) -> list[Alarm]:
        if not math.isfinite(value):
            problem = f"a non-finite {name} is ignored"
            return [Alarm("invalid_command", Reaction.WARN, problem)]
        self.extra_commands[name] = value
        return []

    def on_values(self, now: float, name: str, values: Any) -> None:
        self._heard[name] = _Heard(now, values)

    def on_map(self, now: float, elevation: ElevationMap | InputError) -> None:
        """A map that could not be read is given as its error."""
        self._map = _Heard(now, elevation, self._place())

    def on_pose(self, now: float, frame: str, base: Place) -> None:
        self._pose = _Heard(now, (frame, base), self._place())

    def ask_terms(
        self,
        now: float,
        names: Iterable[str],
        state: RobotState,
        estimate: Estimate,
        command: Velocity,
    ) -> None:
        """Call the users' terms among `names`, unless they are still at work."""
        for name in names:
            if name in self._terms and not self._is_at_work(name):
                self._asked_at[name] = now
                self._terms[name].call(state, estimate, command)

    def ask_idle_terms(self, now: float, state: RobotState, estimate: Estimate) -> None:
        asked = self._asked_at.items()
        names = [name for name, time in asked if now - time > _IDLE_TERM_TIME]
        self.ask_terms(now, names, state, estimate, STILL)

    def awaits_term(self, names: Iterable[str]) -> bool:
        return any(self._is_at_work(name) for name in names if name in self._terms)

    def _is_at_work(self, name: str) -> bool:
        """It first takes the answer, if one has come."""
        host = self._terms[name]
        answer = host.take() if host.is_busy else None
        if answer and answer.problem:
            self._failures[name] = answer
        elif answer:
            self._failures.pop(name, None)
            self.on_values(self._asked_at[name], name, answer.value)
        return host.is_busy

    def read(
        self,
        now: float,
        contract: Contract,
        state: RobotState,
        estimate: Estimate,
        command: Velocity,
    ) -> InputValues:
        values: dict[str, Any] = {}
        problems = []
        traceback = ""
        if contract.uses_ground:
            values.update(base_height=estimate.height, foot_contacts=estimate.contacts)
        for name, size in contract.external_inputs.items():
            try:
                if name in self._terms:
                    self._is_at_work(name)
                if name in self._failures:
                    traceback = traceback or self._failures[name].traceback
                    raise InputError(self._failures[name].problem)
                values[name] = self._external(now, name, size)
            except InputError as error:
                problems.append(f"the input {name} {error}")
        if contract.scan_points is not None:
            try:
                elevation, base = self._map_and_place(now, estimate)
                parameters = self.parameters
                heights = scan(
                    elevation, base, contract.scan_points, parameters.max_holes
                )
                check_footing(elevation, base, self._robot, state, estimate)
                check_path(elevation, base, self._robot, command, parameters.max_gap)
                values["height_scan"] = heights
            except InputError as error:
                problems.append(f"the input height_scan fails: {error}")
        if state.tau is None and contract.terms("joint_torque"):
            problems.append("the input joint_torque is not reported by this robot")
        return InputValues(values, problems[0] if problems else "", traceback)

    def _external(self, now: float, name: str, size: int) -> np.ndarray:
        heard = self._heard.get(name)
        if heard is None or now - heard.time > self.parameters.timeout:
            if name in self._terms:
                raise InputError("runs late; make its term faster")
            problem = "is stale" if heard else "is missing"
            raise InputError(f"{problem}; publish it on inputs/{name}")
        values = np.ravel(heard.value)
        if len(values) != size:
            raise InputError(f"has {len(values)} values, but the policy takes {size}")
        if not np.isfinite(values).all():
            raise InputError("has values that are not finite")
        return values

    def _map_and_place(
        self, now: float, estimate: Estimate
    ) -> tuple[ElevationMap, Place]:
        parameters = self.parameters
        heard = self._map
        if heard is None or now - heard.time > parameters.map_timeout:
            problem = "is stale" if heard else "is missing"
            raise InputError(f"the map on {parameters.map_topic} {problem}")
        if isinstance(heard.value, InputError):
            raise InputError(str(heard.value))
        return heard.value, self._place_in_map(now, heard, estimate)

    def _place_in_map(self, now: float, heard: _Heard, estimate: Estimate) -> Place:
        """Our odometry carries the last known place on."""
        parameters = self.parameters
        frame = heard.value.frame
        pose = self._pose
        if pose and pose.value[0] == frame:
            if now - pose.time > parameters.map_timeout:
                raise InputError(f"the pose on {parameters.pose_topic} is stale")
            return pose.value[1].moved(pose.place, self._place())
        # The Go2's own map is in a frame of the robot's, which is also called odom.
        if frame == self._odom_frame and parameters.map_type == "grid_map":
            return self._place()
        if frame == self._footprint_frame:
            base = Place().moved(heard.place, self._place())
            return base._replace(z=estimate.height)
        raise InputError(
            f"the map is in the frame {frame!r:.60}; publish the base's pose in that "
            f"frame on {parameters.pose_topic}"
        )

    def _place(self) -> Place:
        x, y, z = self._odometry.position.tolist()
        return Place(x, y, z, heading(self._odometry.quaternion))
