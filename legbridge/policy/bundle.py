"""A policy: load its bundle, and turn a state and a command into joint targets."""

from __future__ import annotations

import copy
import re
from pathlib import Path
from typing import Any, Sequence

import numpy as np

from legbridge.arrays import frozen
from legbridge.errors import InputError, unknown_name
from legbridge.files import shipped
from legbridge.policy.contract import Contract
from legbridge.policy.network import ActionDecoder, Network
from legbridge.policy.observations import ObservationBuilder, Signals
from legbridge.policy.onnx_model import Model, OpenedModel, load_model
from legbridge.robot import Robot
from legbridge.rotations import gravity_direction
from legbridge.state import MotorCommand, RobotState

FORMAT_VERSION = 3
_RECURRENT_WARM_UP = 10  # steps
_CONTACT_LIFT = 0.04  # leg lengths; without an estimator, a lower foot bears load

DEFAULT_POLICY = "trot"
SHIPPED_POLICIES = {
    "trot": "models/go2_policy.onnx",
    "stairs": "models/go2_stairs.onnx",
    "get-up": "models/go2_get_up.onnx",
    "a1-trot": "models/a1_trot.onnx",
    "go1-trot": "models/go1_trot.onnx",
    "b2-trot": "models/b2_trot.onnx",
}
_TROTS = {"go2": DEFAULT_POLICY, "a1": "a1-trot", "go1": "go1-trot", "b2": "b2-trot"}
SHIPPED_CONTROLLERS = ("sweep",)


class Policy:
    """A bare policy, with no limits or guards. Call `step` every `period` seconds."""

    hangs = False
    """Only a controller can be for a robot whose feet are off the ground."""

    def __init__(self, content: bytes | OpenedModel) -> None:
        model = Model(content, "policy", FORMAT_VERSION)
        self.sha256 = model.sha256
        self.name = model.sha256[:12]
        self._network = Network(model.session)
        try:
            contract = Contract.from_dict(model.description)
        except InputError as error:
            raise InputError(
                f"its contract is damaged: {error}. Import or export the policy again"
            ) from None
        self._adopt(contract)

    @classmethod
    def load(cls, path: str | Path | None = None) -> Policy:
        """The bundle at `path`, or a shipped one, such as stairs.

        It is the trot by default. A missing or damaged one raises `LegbridgeError`.
        """
        if is_controller(path):
            raise InputError(f"{path}: is a controller; give a bundle here")
        policy = load_model(policy_path(path), cls)
        policy.name = Path(path or DEFAULT_POLICY).stem
        return policy

    def with_contract(self, contract: Contract) -> Policy:
        """A fresh policy with this one's network, and another contract of its size."""
        other = copy.copy(self)
        other._network = Network(self._network.session)
        other._adopt(contract)
        return other

    def _adopt(self, contract: Contract) -> None:
        if contract.observation_size != self._network.input_size:
            raise InputError(
                f"its network takes {self._network.input_size} values, but its "
                f"contract's observation has {contract.observation_size}; "
                "import or export the policy again"
            )
        self.contract = contract
        self.robot = contract.robot
        self.period = contract.period
        """Between calls of `step`, s."""
        self.purpose = contract.purpose
        self.command_ranges = contract.command_ranges
        self.uses_estimate = contract.uses_estimate
        self._builder = ObservationBuilder(contract)
        self._decoder = ActionDecoder(contract)
        to_motors = self._decoder.to_motors
        self.default_pose = frozen(np.array(contract.default_pose)[to_motors])
        self.kp = frozen(np.array(contract.kp)[to_motors])
        self.kd = frozen(np.array(contract.kd)[to_motors])
        self._defaults = named_defaults(contract)
        self._needs_torque = bool(contract.terms("joint_torque"))
        self._sizes = {name: one.size for name, one in self._defaults.items()}
        self._sizes.update(base_height=1, foot_contacts=4)
        self._sizes.update(
            {one.name: one.size for one in contract.terms("height_scan")}
        )
        self.reset()

    @property
    def warm_up_steps(self) -> int:
        """How many steps fill the policy's history."""
        recurrent = _RECURRENT_WARM_UP if self.is_recurrent else 0
        return max(self._builder.depth, recurrent)

    @property
    def is_recurrent(self) -> bool:
        return bool(self._network.state)

    def reset(self) -> None:
        """Forget all earlier steps."""
        self.observation = np.zeros(self._network.input_size)
        """What the network saw in the last step."""
        self.action = np.zeros(12)
        """What it gave, in the policy's own joint order and before any clip."""
        self._steps = 0
        self._decoder.reset()
        self._network.reset()

    def act(self, observation: np.ndarray) -> np.ndarray:
        """The network's action for a ready-made observation, such as a recorded one."""
        return self._network.step(observation[None])[0]

    def follow(self, targets: np.ndarray) -> None:
        """The motors got `targets` from another policy, so take them as our own."""
        self._decoder.follow(targets[None])

    def step(
        self,
        state: RobotState,
        velocity: Sequence[float] | np.ndarray,
        command: Sequence[float] | np.ndarray,
        **inputs: Any,
    ) -> MotorCommand:
        """The motor command for one policy step.

        Args:
            velocity: Of the base, in the base frame, m/s.
            command: vx and vy in m/s, and the yaw rate in rad/s.
            inputs: The contract's extra commands and external inputs, which otherwise
                have its defaults. Also ``height_scan``, ``base_height`` and
                ``foot_contacts``, which otherwise come from the legs on flat ground.
        """
        if self._needs_torque and state.tau is None:
            raise InputError("this policy observes joint torques, but tau is None")
        given = {name: self._checked(name, values) for name, values in inputs.items()}
        signals = Signals(
            velocity=_row("velocity", velocity, 3),
            gyro=state.gyro[None],
            gravity=gravity_direction(state.quaternion)[None],
            accel=state.accel[None],
            command=_row("command", command, 3),
            q=state.q[None],
            dq=state.dq[None],
            last_action=self._decoder.last_action,
            time=np.array([[self._steps * self.period]]),
            tau=None if state.tau is None else state.tau[None],
            quaternion=state.quaternion[None],
            named={**self._defaults, **given},
        )
        if self.contract.uses_ground:
            self._add_ground(signals, given)
        observation = self._builder.build(signals)
        action = self._network.step(observation)
        self.observation = observation[0]
        self.action = action[0]
        self._steps += 1
        return MotorCommand(self._decoder.targets(action)[0], self.kp, self.kd)

    def _checked(self, name: str, values: Any) -> np.ndarray:
        if name not in self._sizes:
            raise unknown_name("input of this policy,", name, self._sizes)
        return _row(name, values, self._sizes[name])

    def _add_ground(self, signals: Signals, given: dict[str, np.ndarray]) -> None:
        depths = (self.robot.kinematics.feet(signals.q[0]) @ signals.gravity[0])[None]
        lowest = depths.max(-1, keepdims=True)
        planted = lowest - depths < _CONTACT_LIFT * self.robot.leg_length
        signals.height = given.get("base_height", lowest + self.robot.foot_radius)
        signals.contacts = given.get("foot_contacts", planted)
        signals.scan = given.get("height_scan")


def named_defaults(contract: Contract) -> dict[str, np.ndarray]:
    """Each extra command and external input at its default, shape (1, size)."""
    defaults = {one.name: np.array([[one.default]]) for one in contract.commands}
    for term in contract.terms("external"):
        defaults[term.source] = np.zeros((1, term.size)) + (term.values or 0.0)
    return defaults


def _row(name: str, values: Any, size: int) -> np.ndarray:
    try:
        return np.asarray(values, float).reshape(1, size)
    except (TypeError, ValueError):
        amount = {1: "a number", 3: "three numbers"}.get(size, f"{size} numbers")
        raise InputError(f"{name} must be {amount}, not {values!r:.80}") from None


def policy_path(source: str | Path | None) -> Path:
    """A shipped name wins over a file of the same name, which ``./`` selects."""
    source = source or DEFAULT_POLICY
    if isinstance(source, str) and source in SHIPPED_POLICIES:
        return shipped(SHIPPED_POLICIES[source])
    return Path(source)


def shipped_trots(robot: Robot) -> list[str]:
    """The name of the shipped trot for a robot with these legs, if there is one."""
    return [
        trot for name, trot in _TROTS.items() if robot.has_same_legs(Robot.load(name))
    ]


def is_controller(source: object) -> bool:
    """Whether `source` names code, as ``mine.py:Mine`` does, and not a bundle."""
    text = str(source)
    return text in SHIPPED_CONTROLLERS or bool(re.search(r"\.py(:[^/]*)?$", text))


def robot_of(source: str) -> Robot:
    """A robot by name or file, or the one that a bundle is for."""
    is_bundle = source in SHIPPED_POLICIES or source.lower().endswith(".onnx")
    return Policy.load(source).robot if is_bundle else Robot.load(source)
