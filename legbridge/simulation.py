"""The whole bridge on a simulated robot, stepped from a script with no ROS or clock."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

import numpy as np

from legbridge.config.parameters import updated
from legbridge.config.reader import load_parameters
from legbridge.control.bridge import Bridge
from legbridge.control.bridge_parameters import BridgeParameters
from legbridge.control.modes import Action, Mode
from legbridge.control.pads import CHORDS
from legbridge.errors import InputError, LegbridgeError, unknown_name
from legbridge.estimation.loading import Estimator
from legbridge.events import Event, Status
from legbridge.policy.bundle import BundlePolicy
from legbridge.policy.loading import Policy
from legbridge.robot import Robot
from legbridge.sim.lockstep import Lockstep, filled_in
from legbridge.sim.parameters import SimParameters
from legbridge.sim.picture import Camera
from legbridge.sim.simulated_robot import SimulatedRobot
from legbridge.sim.taping import Tape
from legbridge.state import Estimate, RobotState
from legbridge.teleop.simulated import drive

_PATIENCE = 30.0  # s; longer than the slowest takeover and rise
_WARM_UP = 0.2  # s, in which the bridge hears its robot, its watchdog and its map
_PRESS_TIME = 0.1  # s


class Simulation:
    """Guards, limits, estimator and sensor noise all act as they do on a robot.

    Args:
        policy: A policy, a bundle's path or a shipped name; or a list, one per slot.
        robot: By default the policy's own.
        estimator: An estimator or its file; by default the shipped one.
        parameters: The bridge's, by dotted name, such as ``guards.max_tilt``.
        sim: The simulator's, such as ``world.stair_height``, ``model`` or ``seed``.
        params: A parameter file for both, over which the two mappings are laid.
        record: An MCAP file to write. It is complete after `close`.
    """

    def __init__(
        self,
        policy: BundlePolicy | str | Path | Sequence[Any] | None = None,
        robot: Robot | str | Path | None = None,
        estimator: Estimator | str | Path | None = None,
        parameters: Mapping[str, Any] | None = None,
        sim: Mapping[str, Any] | None = None,
        params: str | Path | None = None,
        record: str | Path | None = None,
    ) -> None:
        own = load_parameters(BridgeParameters, "bridge", [params], parameters)
        world = load_parameters(SimParameters, "sim", [params], sim)
        if policy is None:
            policy = own.policy_files or [None]
        sources: Any = policy if isinstance(policy, (list, tuple)) else [policy]
        policies = [
            one if isinstance(one, BundlePolicy) else Policy.load(one)
            for one in sources
        ]
        self.robot = Robot.load(robot or own.robot or world.robot or policies[0].robot)
        if not isinstance(estimator, Estimator):
            estimator = Estimator.load(estimator or own.estimator, self.robot)
        self.robot.require_same_legs(estimator.robot, "the estimator")
        if own.driver and not world.driver:
            world = updated(world, {"driver": own.driver})
        world = replace(
            world, joint_state=filled_in(world.joint_state, own.joint_state)
        )
        self._simulated = SimulatedRobot(self.robot, world)
        self._loop = Lockstep(self._simulated, policies, estimator, own)
        self._tape = Tape(self._loop, record) if record else None
        self._inputs: dict[str, Any] = {}
        self._camera: Camera | None = None
        self.on_step: Callable[[], object] | None = None
        """It is called after each step of the simulator, also while a request waits."""
        self.run(_WARM_UP)

    def stand(self, wait: bool = True) -> None:
        """Stand up, or stop walking. With `wait`, it returns once the robot stands."""
        self._loop.command = None
        if wait:
            self._complete(Action.STAND)
        else:
            self._request(Action.STAND)

    def walk(self, command: Sequence[float] = (0, 0, 0), **extra: float) -> None:
        """Walk at vx, vy and a yaw rate from now on, with any extra commands.

        A robot that does not stand yet stands up first. Then call `run`.
        """
        velocity = np.asarray(command, float)
        if velocity.shape != (3,):
            raise InputError(f"command must be three numbers, not {command!r:.80}")
        self.set_commands(**extra)
        if self._bridge.mode in (Mode.IDLE, Mode.READY, Mode.LOWERING):
            self.stand()
        self._loop.command = velocity.tolist()
        if self._bridge.mode is not Mode.WALKING:
            self._complete(Action.WALK)

    def lie_down(self, wait: bool = True) -> None:
        """Lie down and hand back. With `wait`, it returns once that is done."""
        self._loop.command = None
        if wait:
            self._complete(Action.LIE_DOWN)
        else:
            self._request(Action.LIE_DOWN)

    def press(self, *buttons: str) -> None:
        """Hold buttons of the remote or the gamepad for a moment, such as L2 and B."""
        known = {button for chord in CHORDS.values() for button in chord}
        for button in set(buttons) - known:
            raise unknown_name("button", button, known)
        self._simulated.firmware.buttons = frozenset(buttons)
        try:
            self.run(_PRESS_TIME)
        finally:
            self._simulated.firmware.buttons = frozenset()

    def stop(self) -> None:
        """The emergency stop: damping, until `reset`."""
        self._request(Action.STOP)

    def reset(self) -> None:
        """Clear a latched fault. The robot stays where it is."""
        self._request(Action.RESET)

    def run(self, duration: float) -> None:
        """Advance by `duration` seconds."""
        for _ in range(round(duration / self._simulated.period)):
            self._step()

    def drive(self, script: str | Path | Sequence[str]) -> list[str]:
        """Carry out the moves of `legbridge drive`, and return a line on each.

        `script` is text such as ``"stand; forward 1; turn 90"``, a list of moves, or
        the `Path` of a file of them. A move that fails raises `LegbridgeError`.
        """
        return drive(self._loop, self.run, script)

    def push(self, kick: Sequence[float]) -> None:
        """Add `kick`, in m/s along the base's axes, to its velocity."""
        self._simulated.plant.push(kick)

    def switch(self, policy: str | int) -> None:
        """Use another slot, by its policy's name or by its number."""
        self._bridge.choose_policy(str(policy), self.time)

    def set_commands(self, **values: float) -> None:
        """Set extra commands, such as ``body_height=0.05``."""
        contracts = [policy.contract for policy in self._bridge.slots.loaded]
        known = {command.name for one in contracts for command in one.commands}
        for name, value in values.items():
            if name not in known:
                raise unknown_name("extra command of these policies,", name, known)
            self._bridge.on_extra_command(name, float(value))

    def set_inputs(self, **values: Any) -> None:
        """Publish external inputs at each step from now on. None stops one."""
        merged = {**self._inputs, **values}
        self._inputs = {name: one for name, one in merged.items() if one is not None}
        self._publish_inputs()

    def set_faults(self, **values: Any) -> None:
        """Change the simulator's ``faults``, such as ``delay=0.05``."""
        self._change_simulator("faults", values)

    def set_world(self, **values: float) -> None:
        """Change the simulator's ``world``, such as ``harness=0.2``."""
        self._change_simulator("world", values)

    def set_parameters(self, changes: Mapping[str, Any]) -> None:
        """Change the bridge's live parameters, by dotted name."""
        self._bridge.set_parameters(
            self.time, updated(self._bridge.parameters, changes)
        )
        if self._tape:
            self._tape.on_parameters(changes)

    def pause_bridge(self, duration: float) -> None:
        """Let the robot run on while the bridge hangs."""
        was_paused = self._loop.is_bridge_paused
        self._loop.is_bridge_paused = True
        try:
            self.run(duration)
        finally:
            self._loop.is_bridge_paused = was_paused

    def interrupt(self) -> None:
        """Press Ctrl-C, and run until the nodes have ended. The robot runs on."""
        if not self._loop.is_bridge_paused:
            self._loop.exit(self._step)

    def restart_bridge(self) -> None:
        """Start a new bridge. One that still runs is killed first."""
        self._loop.restart_bridge()

    def render(self) -> np.ndarray:
        """A picture, as red, green and blue bytes of shape (height, width, 3)."""
        self._camera = self._camera or Camera(self.robot)
        plant = self._simulated.plant
        return self._camera.picture(
            plant.position, plant.quaternion, plant.q, plant.terrain
        )

    def close(self) -> None:
        if self._tape:
            self._tape.close()
            self._tape = None

    def __enter__(self) -> Simulation:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def time(self) -> float:
        return self._loop.time

    @property
    def mode(self) -> Mode:
        """It equals its name, such as ``"walking"``."""
        return self._bridge.mode

    @property
    def fault(self) -> str:
        """The guard that has latched damping, if any."""
        return self._bridge.fault

    @property
    def events(self) -> list[Event]:
        self._loop.events += self._bridge.take_events()
        return self._loop.events

    @property
    def diagnostics(self) -> dict[str, Status]:
        """What the bridge would publish on ``/diagnostics``, by name."""
        return {status.name: status for status in self._bridge.diagnostics(self.time)}

    @property
    def policy(self) -> BundlePolicy | None:
        """The one in use, with its last ``observation`` and ``action``."""
        return self._bridge.policy

    @property
    def state(self) -> RobotState | None:
        """What the robot last reported, with its noise."""
        return self._bridge.state

    @property
    def estimate(self) -> Estimate | None:
        return self._bridge.estimate

    @property
    def odometry(self) -> tuple[np.ndarray, np.ndarray]:
        """The estimated position and quaternion."""
        odometry = self._bridge.estimation.odometry
        return odometry.position, odometry.quaternion

    @property
    def true_velocity(self) -> np.ndarray:
        """Of the base origin, in the base frame, m/s."""
        return self._simulated.plant.velocity

    @property
    def true_position(self) -> np.ndarray:
        return self._simulated.plant.position

    @property
    def true_quaternion(self) -> np.ndarray:
        return self._simulated.plant.quaternion

    @property
    def true_q(self) -> np.ndarray:
        return self._simulated.plant.q

    @property
    def true_torque(self) -> np.ndarray:
        """What the motors give, N m."""
        return self._simulated.plant.torque

    @property
    def fallen(self) -> bool:
        """It is also true of a robot that lies down on purpose."""
        return self._simulated.plant.fallen

    @property
    def _bridge(self) -> Bridge:
        return self._loop.bridge

    def _change_simulator(self, group: str, values: Mapping[str, Any]) -> None:
        changes = {f"{group}.{name}": value for name, value in values.items()}
        self._simulated.set_parameters(updated(self._simulated.parameters, changes))

    def _step(self) -> None:
        self._publish_inputs()
        self._loop.step()
        if self._tape:
            self._tape.on_step()
        if self.on_step:
            self.on_step()

    def _publish_inputs(self) -> None:
        for name, values in self._inputs.items():
            self._bridge.inputs.on_values(self.time, name, values)

    def _request(self, action: Action) -> None:
        reply = self._loop.act(action)
        if not reply.success:
            raise LegbridgeError(reply.message)

    def _complete(self, action: Action) -> None:
        self._request(action)
        end = self.time + _PATIENCE
        while (
            outcome := self._bridge.outcome(action, self.time)
        ) is None and self.time < end:
            self._step()
        if outcome is None or not outcome.success:
            raise LegbridgeError(
                outcome.message if outcome else f"{action.value} hangs"
            )
