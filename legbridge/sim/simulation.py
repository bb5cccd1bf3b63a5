"""The whole bridge on a simulated robot, stepped from a script with no ROS or clock.

The same seed gives the same run. The check and the importer's trials run here too.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

import numpy as np

from legbridge.control.chords import read_chord
from legbridge.control.height_scan import Place
from legbridge.control.limits import STILL, Velocity
from legbridge.control.loading import SIMULATED_FALLBACK, load_models
from legbridge.control.modes import Action, Mode, Reply
from legbridge.control.parameters import BridgeParameters, JointStateParameters
from legbridge.control.situation import StateEstimator
from legbridge.control.slots import Slot
from legbridge.control.watchdog import Watchdog, WatchdogParameters
from legbridge.drivers.registry import create_bridge, create_driver
from legbridge.drivers.wire.standard import decode_joy
from legbridge.errors import InputError, LegbridgeError, unknown_name
from legbridge.estimation.estimator import Estimator
from legbridge.events import Event, Status
from legbridge.parameter_files import load_parameters, read_values
from legbridge.parameters import flatten, updated
from legbridge.policy.bundle import shipped_trots
from legbridge.policy.controller import AnyPolicy
from legbridge.robot import Robot
from legbridge.ros.teleop.pilot import DriveFailure, PilotInput, Pose
from legbridge.ros.teleop.script import parse, script_text
from legbridge.ros.teleop.script_pilot import ScriptPilot
from legbridge.rotations import heading
from legbridge.sim.drawing import Drawing
from legbridge.sim.parameters import SimParameters
from legbridge.sim.picture import picture
from legbridge.sim.plant import Plant
from legbridge.sim.policies import DelayedHost, load_policies
from legbridge.sim.recorder import SimRecorder
from legbridge.sim.simulated_robot import SimulatedRobot
from legbridge.state import Estimate, MotorCommand, RobotState
from legbridge.topics import JOY, Message

_PATIENCE = 30.0  # s; longer than the slowest takeover and rise
_WARM_UP = 0.2  # s, in which the bridge hears its robot, its watchdog and its map
_PRESS_TIME = 0.1  # s
_PILOT_PERIOD = 0.02  # s


class Simulation:
    """Guards, limits, estimator and sensor noise all act as they do on a robot.

    Args:
        policy: A policy or a controller, or its path or shipped name; or a list, one
            per slot.
        robot: By default the policy's own.
        estimator: An estimator or its file; by default the shipped one.
        parameters: The bridge's, by dotted name, such as ``guards.max_tilt``.
        sim: The simulator's, such as ``world.stair_height``, ``model`` or ``seed``.
        params: A parameter file for both, over which the two mappings are laid.
        record: An MCAP file to write. It is complete after `close`.
    """

    def __init__(
        self,
        policy: Any = None,
        robot: Robot | str | Path | None = None,
        estimator: StateEstimator | str | Path | None = None,
        parameters: Mapping[str, Any] | None = None,
        sim: Mapping[str, Any] | None = None,
        params: str | Path | None = None,
        record: str | Path | None = None,
    ) -> None:
        own = load_parameters(BridgeParameters, "bridge", [params], parameters)
        world = load_parameters(SimParameters, "sim", [params], sim)
        robot = robot or own.robot or world.robot
        if policy is None:
            policy = own.policy_files or shipped_trots(Robot.load(robot))
        sources = policy if isinstance(policy, (list, tuple)) else [policy]
        self.robot, policies = load_policies(sources, robot)
        given = {
            *read_values(BridgeParameters, "bridge", [params]),
            *(parameters or {}),
        }
        if "fallback_policy" not in given and self.robot.has_same_legs(Robot.load()):
            own = replace(own, fallback_policy=SIMULATED_FALLBACK)
        if estimator is None or isinstance(estimator, (str, Path)):
            estimator = Estimator.load(estimator or own.estimator, self.robot)
        if isinstance(estimator, Estimator):
            self.robot.require_same_legs(estimator.robot, "the estimator")
        topics = _laid_over(world.joint_state, own.joint_state)
        world = replace(world, driver=world.driver or own.driver, joint_state=topics)

        self.on_step: Callable[[], object] | None = None
        """It is called after each step of the simulator, also while a request waits."""
        self.command: Sequence[float] | None = None
        """It is sent as ``cmd_vel`` at each step."""
        self.simulated = SimulatedRobot(self.robot, world)
        own = replace(
            own,
            driver=self.simulated.driver,
            joint_state=_laid_over(own.joint_state, topics),
        )
        self._hosts = DelayedHost.insert(policies, lambda: self.time)
        slots = [Slot(one) for one in policies]
        self.models = load_models(
            own, slots=slots, estimator=estimator, robot=self.robot
        )
        if "allow_failed_trial" not in given:  # no harm comes to a simulated robot
            loaded = [
                *policies,
                *filter(None, [self.models.get_up, self.models.fallback]),
            ]
            own = replace(own, allow_failed_trial=tuple(one.name for one in loaded))
        self._parameters = own
        self._session = 0
        self._is_bridge_paused = False
        self.restart_bridge()
        self._watchdog = Watchdog(WatchdogParameters(), create_driver)
        self._from_watchdog: Sequence[Message] = ()
        driver = self.bridge.driver
        self._state_topics = {topic.name for topic in driver.state_topics}
        self._command_topics = {topic.name for topic in driver.command_topics}
        contracts = self.bridge.slots.contracts
        self._needs_map = any(one.scan_points is not None for one in contracts)
        self._events: list[Event] = []
        self._inputs: dict[str, Any] = {}
        self._recorder: SimRecorder | None = None
        if record:
            self._recorder = SimRecorder(self.bridge, self.models.estimator, record)
        self.run(_WARM_UP)

    # The loop. Robot, bridge and watchdog exchange only the bytes that DDS would carry.

    def step(self) -> None:
        """Advance by one period of the robot's states."""
        messages = self.simulated.step()
        now = self.time
        if not self._is_bridge_paused:
            self._step_bridge(now, messages)
        self._step_watchdog(now, messages)
        if self._recorder:
            self._recorder.on_step(now, self.plant, self.command)
        if self.on_step:
            self.on_step()

    def _step_bridge(self, now: float, messages: list[Message]) -> None:
        bridge = self.bridge
        states = []
        for topic, data in (*self._from_watchdog, *messages):
            if topic in self._state_topics:
                states.append((topic, data))
            elif topic in self._command_topics:
                bridge.on_command(topic, data, now)
            elif topic == JOY.name:
                bridge.on_joy(*decode_joy(data), now)
            else:
                bridge.on_report(topic, data, now)
        if self.command is not None:
            bridge.on_cmd_vel(self.command, now)
        self._publish_inputs()
        output = bridge.step(now, states)
        if self._recorder:
            self._recorder.on_messages(now, messages)
            self._recorder.on_output(now, output)
        self._send([*output.commands, *output.requests])
        self._log(output.events)
        for text in output.heartbeats:
            self._watchdog.on_heartbeat(text, now)
        if self._needs_map:
            self._send_map(now)

    def _step_watchdog(self, now: float, messages: list[Message]) -> None:
        for topic, data in messages if self.bridge.driver.sends_torques else ():
            if topic in self._state_topics:
                self._watchdog.on_state(topic, data, now)
        output = self._watchdog.step(now)
        self._from_watchdog = output.commands
        self._send(output.commands)
        for status in output.statuses:
            self.bridge.on_watchdog(status)

    def _send(self, messages: Sequence[Message]) -> None:
        for topic, data in messages:
            self.simulated.on_message(topic, data)
        if self._recorder:
            self._recorder.on_messages(self.time, messages)

    def _send_map(self, now: float) -> None:
        elevation = self.simulated.poll_map()
        if elevation:
            x, y, z = self.true_position.tolist()
            base = Place(x, y, z, heading(self.true_quaternion))
            self.bridge.inputs.on_map(now, elevation)
            self.bridge.inputs.on_pose(now, elevation.frame, base)

    def _publish_inputs(self) -> None:
        for name, values in self._inputs.items():
            self.bridge.inputs.on_values(self.time, name, values)

    def _log(self, events: Sequence[Event]) -> None:
        self._events += events
        if self._recorder:
            self._recorder.on_events(self.time, events)

    def run(self, duration: float) -> None:
        """Advance by `duration` seconds."""
        for _ in range(round(duration / self.simulated.period)):
            self.step()

    # What an operator does.

    def act(self, action: Action) -> Reply:
        """Call one of the bridge's services."""
        reply = self.bridge.act(action, self.time, "script")
        self._log(self.bridge.take_events())
        return reply

    def wait_for(self, action: Action) -> Reply:
        """Run until an accepted `action` has ended, and say how."""
        end = self.time + _PATIENCE
        while self.time < end:
            if outcome := self.bridge.outcome(action, self.time):
                return outcome
            self.step()
        return Reply(False, f"{action.value} hangs")

    def _request(self, action: Action, wait: bool = False) -> None:
        reply = self.act(action)
        if reply.success and wait:
            reply = self.wait_for(action)
        if not reply.success:
            raise LegbridgeError(reply.message)

    def stand(self, wait: bool = True) -> None:
        """Stand up, or stop walking. With `wait`, it returns once the robot stands."""
        self.command = None
        self._request(Action.STAND, wait)

    def walk(self, command: Sequence[float] = (0, 0, 0), **extra: float) -> None:
        """Walk at vx, vy and a yaw rate from now on, with any extra commands.

        A robot that does not stand yet stands up first. Then call `run`.
        """
        velocity = np.asarray(command, float)
        if velocity.shape != (3,):
            raise InputError(f"command must be three numbers, not {command!r:.80}")
        self.set_commands(**extra)
        if self.bridge.mode in (Mode.IDLE, Mode.READY, Mode.LOWERING):
            self.stand()
        self.command = velocity.tolist()
        if self.bridge.mode is not Mode.WALKING:
            self._request(Action.WALK, wait=True)

    def lie_down(self, wait: bool = True) -> None:
        """Lie down and hand back. With `wait`, it returns once that is done."""
        self.command = None
        self._request(Action.LIE_DOWN, wait)

    def press(self, *buttons: str) -> None:
        """Hold buttons of the remote or the gamepad for a moment, such as L2 and B."""
        self.simulated.firmware.buttons = read_chord("+".join(buttons))
        try:
            self.run(_PRESS_TIME)
        finally:
            self.simulated.firmware.buttons = frozenset()

    def stop(self) -> None:
        """The emergency stop: damping, until `reset`."""
        self._request(Action.STOP)

    def reset(self) -> None:
        """Clear a latched fault. The robot stays where it is."""
        self._request(Action.RESET)

    def drive(self, script: str | Path | Sequence[str]) -> list[str]:
        """Carry out the moves of `legbridge drive`, and return a line on each.

        `script` is text such as ``"stand; forward 1; turn 90"``, a list of moves, or
        the `Path` of a file of them. A move that fails raises `LegbridgeError`.
        """
        pilot = ScriptPilot(parse(script_text(script)))
        try:
            return _obey(pilot, self)
        except DriveFailure as failure:
            raise LegbridgeError(str(failure)) from None
        finally:
            self.command = None
            self.bridge.on_cmd_vel(STILL, self.time)
            if pilot.began_walk and self.mode is Mode.WALKING:
                self.act(Action.STAND)
                self.wait_for(Action.STAND)

    # What happens to the robot and to the programs.

    def push(self, kick: Sequence[float]) -> None:
        """Add `kick`, in m/s along the base's axes, to its velocity."""
        self.plant.push(kick)

    def switch(self, policy: str | int) -> None:
        """Use another slot, by its policy's name or by its number."""
        self.bridge.choose_policy(str(policy), self.time)

    def set_commands(self, **values: float) -> None:
        """Set extra commands, such as ``body_height=0.05``."""
        contracts = self.bridge.slots.contracts
        known = {command.name for one in contracts for command in one.commands}
        for name, value in values.items():
            if name not in known:
                raise unknown_name("extra command of these policies,", name, known)
            self.bridge.on_extra_command(name, float(value))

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
        self.bridge.set_parameters(self.time, updated(self.bridge.parameters, changes))
        if self._recorder:
            self._recorder.on_parameters(self.time, self.bridge, changes)

    def pause_bridge(self, duration: float) -> None:
        """Let the robot run on while the bridge hangs."""
        was_paused = self._is_bridge_paused
        self._is_bridge_paused = True
        try:
            self.run(duration)
        finally:
            self._is_bridge_paused = was_paused

    def delay_controller(self, seconds: float) -> None:
        """Let each step of a controller take that long. Infinity is a hang."""
        for host in self._hosts:
            host.delay = seconds

    def interrupt(self) -> None:
        """Press Ctrl-C, and run until the nodes have ended. The robot runs on."""
        if self._is_bridge_paused:
            return
        self.bridge.shut_down(self.time)
        self.step()
        while not self.bridge.is_finished(self.time):
            self.step()
        self._send(self.bridge.last_messages(self.time))
        self._is_bridge_paused = True
        self._watchdog = Watchdog(WatchdogParameters(), create_driver)

    def restart_bridge(self) -> None:
        """Start a new bridge. One that still runs is killed first."""
        self._session += 1
        self.bridge = create_bridge(self._parameters, self.models, self._session)
        self._is_bridge_paused = False

    # What it shows.

    def render(self) -> np.ndarray:
        """A picture, as red, green and blue bytes of shape (height, width, 3)."""
        plant = self.plant
        return picture(Drawing.of(plant), plant.position, plant.quaternion, plant.q)

    def close(self) -> None:
        if self._recorder:
            self._recorder.close()
            self._recorder = None

    def __enter__(self) -> Simulation:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def time(self) -> float:
        return self.simulated.time

    @property
    def mode(self) -> Mode:
        """It equals its name, such as ``"walking"``."""
        return self.bridge.mode

    @property
    def fault(self) -> str:
        """The guard that has latched damping, if any."""
        return self.bridge.fault

    @property
    def events(self) -> list[Event]:
        self._log(self.bridge.take_events())
        return self._events

    @property
    def diagnostics(self) -> dict[str, Status]:
        """What the bridge would publish on ``/diagnostics``, by name."""
        return {status.name: status for status in self.bridge.diagnostics(self.time)}

    @property
    def policy(self) -> AnyPolicy | None:
        """The one in use. A bundle has its last ``observation`` and ``action``."""
        return self.bridge.policy

    @property
    def state(self) -> RobotState | None:
        """What the robot last reported, with its noise."""
        return self.bridge.state

    @property
    def estimate(self) -> Estimate | None:
        return self.bridge.estimate

    @property
    def limited_command(self) -> Velocity:
        """What the policy is asked for, after the bridge's limits."""
        return self.bridge.command

    @property
    def motors(self) -> MotorCommand | None:
        """The bridge's last command."""
        return self.bridge.motors

    @property
    def odometry(self) -> tuple[np.ndarray, np.ndarray]:
        """The estimated position and quaternion."""
        odometry = self.bridge.estimation.odometry
        return odometry.position, odometry.quaternion

    @property
    def true_velocity(self) -> np.ndarray:
        """Of the base origin, in the base frame, m/s."""
        return self.plant.velocity

    @property
    def true_position(self) -> np.ndarray:
        return self.plant.position

    @property
    def true_quaternion(self) -> np.ndarray:
        return self.plant.quaternion

    @property
    def true_q(self) -> np.ndarray:
        return self.plant.q

    @property
    def true_torque(self) -> np.ndarray:
        """What the motors give, N m."""
        return self.plant.torque

    @property
    def fallen(self) -> bool:
        """It is also true of a robot that lies down on purpose."""
        return self.plant.fallen

    @property
    def plant(self) -> Plant:
        return self.simulated.plant

    def _change_simulator(self, group: str, values: Mapping[str, Any]) -> None:
        changes = {f"{group}.{name}": value for name, value in values.items()}
        self.simulated.set_parameters(updated(self.simulated.parameters, changes))


def _laid_over(
    given: JointStateParameters, other: JointStateParameters
) -> JointStateParameters:
    """What only one of bridge and simulator is told of the topics holds for both."""
    defaults = flatten(JointStateParameters())
    changes = {
        name: one for name, one in flatten(given).items() if one != defaults[name]
    }
    return updated(other, changes)


def _obey(pilot: ScriptPilot, sim: Simulation) -> list[str]:
    notes = []
    reply = None
    while True:
        (x, y, _), quaternion = sim.odometry
        pose = Pose(float(x), float(y), heading(quaternion))
        orders = pilot.tick(PilotInput(sim.time, sim.mode, pose, reply))
        if orders.note:
            notes.append(orders.note)
        if orders.finished:
            return notes
        sim.command = orders.velocity
        reply = sim.act(orders.action) if orders.action else None
        sim.run(_PILOT_PERIOD)
