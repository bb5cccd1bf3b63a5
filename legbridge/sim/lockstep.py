"""The bridge, its watchdog and a simulated robot in one loop, with no ROS or clock."""

from __future__ import annotations

import dataclasses
from typing import Callable, Sequence

from legbridge.config.parameters import flatten, updated
from legbridge.control.bridge import Output
from legbridge.control.bridge_parameters import BridgeParameters
from legbridge.control.driver_parameters import JointStateParameters
from legbridge.control.height_scan import Place
from legbridge.control.modes import ARRIVALS, Action, Mode, Reply
from legbridge.control.situation import StateEstimator
from legbridge.control.slots import Slot
from legbridge.control.watchdog import WatchdogParameters
from legbridge.events import Event
from legbridge.policy.bundle import BundlePolicy
from legbridge.rotations import heading
from legbridge.runtime.loading import create_bridge, load_models
from legbridge.runtime.watchdog import Watchdog
from legbridge.sim.simulated_robot import SimulatedRobot
from legbridge.wire.standard import decode_joy
from legbridge.wire.topics import JOY, Message

_PATIENCE = 30.0  # s; longer than the slowest takeover and rise
_RETRY = 0.02  # s
_ON_THE_WAY_UP = (Mode.TAKING_OVER, Mode.GETTING_UP, Mode.RISING, Mode.STOPPING)


def filled_in(
    own: JointStateParameters, other: JointStateParameters
) -> JointStateParameters:
    """What only one of bridge and simulator is told of the topics holds for both."""
    defaults = flatten(JointStateParameters())
    given = {name: one for name, one in flatten(own).items() if one != defaults[name]}
    return updated(other, given)


class Lockstep:
    """The three exchange only the bytes that would pass over DDS.

    The same seed gives the same run. `policy` may be several, one for each slot.
    """

    def __init__(
        self,
        simulated: SimulatedRobot,
        policy: BundlePolicy | Sequence[BundlePolicy] | None,
        estimator: StateEstimator | None = None,
        parameters: BridgeParameters | None = None,
    ) -> None:
        self.simulated = simulated
        parameters = parameters or BridgeParameters()
        self._parameters = parameters = dataclasses.replace(
            parameters,
            driver=simulated.driver,
            joint_state=filled_in(
                parameters.joint_state, simulated.parameters.joint_state
            ),
        )
        policies = policy if isinstance(policy, Sequence) else [policy]
        self.models = load_models(
            parameters,
            slots=[Slot(one) for one in policies if one],
            estimator=estimator,
            robot=simulated.robot,
        )
        self.bridge = bridge = create_bridge(parameters, self.models, session=1)
        self.output: Output | None = None
        """The bridge's in the last step, unless it was paused."""
        self.watchdog = Watchdog(WatchdogParameters())
        self.events: list[Event] = []
        """All of the bridge's so far."""
        self.command: Sequence[float] | None = None
        """It is sent as ``cmd_vel`` at each step."""
        self.is_bridge_paused = False
        """While it is true, the bridge hangs and the robot runs on."""
        self.listener: Callable[[str, bytes], None] | None = None
        """It hears each message to and from the robot."""
        self._state_topics = {topic.name for topic in bridge.driver.state_topics}
        self._command_topics = {topic.name for topic in bridge.driver.command_topics}
        contracts = [one.contract for one in bridge.slots.loaded]
        self._session = 1
        self._from_watchdog: list[Message] = []
        self._needs_map = any(one.scan_points is not None for one in contracts)

    @property
    def time(self) -> float:
        return self.simulated.time

    def step(self) -> None:
        """Advance by the robot's period."""
        watchdog = self.watchdog
        sends_torques = self.bridge.driver.sends_torques
        messages = self.simulated.step()
        now = self.time
        self.output = None
        if not self.is_bridge_paused:
            self._step_bridge(now, messages)
        if sends_torques:
            for topic, data in messages:
                if topic in self._state_topics:
                    watchdog.on_state(topic, data, now)
        self._from_watchdog = []
        if now >= watchdog.deadline or sends_torques:
            self._from_watchdog += watchdog.tick(now)
            self._send(self._from_watchdog)
        while watchdog.statuses:
            self.bridge.on_watchdog(watchdog.statuses.pop(0))

    def _step_bridge(self, now: float, messages: list[Message]) -> None:
        bridge = self.bridge
        states = []
        for topic, data in self._from_watchdog:
            bridge.on_command(topic, data, now)
        for topic, data in messages:
            if self.listener:
                self.listener(topic, data)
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
        self.output = output = bridge.step(now, states)
        self._send([*output.commands, *output.requests])
        self.events += output.events
        for text in output.heartbeats:
            self.watchdog.on_heartbeat(text, now)
        if self._needs_map:
            self._send_map(now)

    def _send(self, messages: Sequence[Message]) -> None:
        for topic, data in messages:
            self.simulated.on_message(topic, data)
            if self.listener:
                self.listener(topic, data)

    def _send_map(self, now: float) -> None:
        elevation = self.simulated.poll_map()
        if elevation:
            plant = self.simulated.plant
            x, y, z = plant.position.tolist()
            base = Place(x, y, z, heading(plant.quaternion))
            self.bridge.inputs.on_map(now, elevation)
            self.bridge.inputs.on_pose(now, elevation.frame, base)

    def exit(self, step: Callable[[], None]) -> None:
        """End the bridge and the watchdog as Ctrl-C does. `step` advances the loop."""
        self.bridge.shut_down(self.time)
        step()
        while not self.bridge.is_finished(self.time):
            step()
        self._send(self.bridge.last_messages(self.time))
        self.is_bridge_paused = True
        self.watchdog = Watchdog(WatchdogParameters())

    def restart_bridge(self) -> None:
        """Replace the bridge without warning, as after a crash."""
        self._session += 1
        self.bridge = create_bridge(self._parameters, self.models, self._session)
        self.is_bridge_paused = False

    def run(self, duration: float) -> None:
        for _ in range(round(duration / self.simulated.period)):
            self.step()

    def act(self, action: Action) -> Reply:
        reply = self.bridge.act(action, self.time, "script")
        self.events += self.bridge.take_events()
        return reply

    def run_until(self, mode: Mode, timeout: float = _PATIENCE) -> bool:
        """Whether `mode` was reached. It gives up early if damping latches."""
        end = self.time + timeout
        while self.bridge.mode not in (mode, Mode.DAMPING) and self.time < end:
            self.step()
        return self.bridge.mode is mode

    def stand_up(self) -> bool:
        """Take over and stand once the bridge has heard the robot, if that works."""
        end = self.time + 1.0
        self.run(2 * self.simulated.period)  # one to be heard, and one for the answer
        while not self.act(Action.STAND).success and self.time < end:
            self.run(_RETRY)
        end = self.time + _PATIENCE
        while self.bridge.mode in _ON_THE_WAY_UP and self.time < end:
            self.step()
        return self.bridge.mode in ARRIVALS[Action.STAND]

    def start_walking(self) -> bool:
        return self.stand_up() and self.act(Action.WALK).success
