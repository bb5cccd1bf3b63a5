"""Play the operator of a simulated walk or of a fall, and note what happens."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from typing import Iterable, NamedTuple, Sequence

import numpy as np

from legbridge.control.limits import STILL, Velocity, allowed_velocity
from legbridge.control.modes import Action, Mode
from legbridge.events import Level
from legbridge.policy.bundle import named_defaults
from legbridge.robot.conventions import Scale
from legbridge.rotations import heading
from legbridge.sim.scoring.trace import SAMPLE_PERIOD, Trace, Tracer
from legbridge.sim.simulation import Simulation

_STRIDE = 0.4  # s on a Go2
_AFTERMATH = 3.0  # s on a Go2, in which the bridge brings it to rest
# On the way to a goal:
_STEERING = 1.5  # rad/s per rad
_LOOK_AHEAD = 1.5  # m
_STUCK_TIME = 3.0  # s in which the robot must get further than ever before
_LEAST_GAIN = 0.05  # m

_LEAST_ROLL = math.pi / 2
_POSE_SPREAD = 0.6  # rad, each way
_REST_TIME = 1.0  # s on a Go2
_MOST_DROPS = 10
_PATIENCE = 3.0  # s for the bridge to accept the request
_STANDING_TIME = 0.5  # s
_ON_THE_WAY = (Mode.TAKING_OVER, Mode.GETTING_UP, Mode.RISING)


class Segment(NamedTuple):
    seconds: float
    command: Velocity
    """It is held to the policy's trained range and to the bridge's limits."""
    push: Velocity = STILL
    """A kick at a random moment of the first stride, m/s in the base frame."""
    scored_after: float = 1.0
    """Tracking counts from this time in the segment on, s. Infinite for never."""
    goal: float | None = None
    """If given, the operator steers along the world's x axis until x is this, m."""

    def scaled(self, scale: Scale) -> Segment:
        """A Go2's segment for a robot of another size. Push and goal stay the same."""
        vx, vy, yaw_rate = self.command
        return self._replace(
            seconds=self.seconds * scale.time,
            command=(vx * scale.speed, vy * scale.speed, yaw_rate / scale.time),
            scored_after=self.scored_after * scale.time,
        )


@dataclass(frozen=True)
class Failure:
    what: str
    """Completes "the robot ..."."""
    when: str = ""
    time: float | None = None
    """Since the simulation began, s."""
    detail: str = ""
    """What the bridge said, which names the joint or the input at fault."""
    is_harmful: bool = True
    """False if the robot merely stops short, and stays on its feet."""

    def __str__(self) -> str:
        return f"{self.what} {self.when}".rstrip()


class Walk:
    """Call `start`, and then `follow`. Each returns False once the walk has failed.

    Commands are held to `ranges`, which by default are the policy's.
    """

    def __init__(self, sim: Simulation, ranges: Sequence[Sequence[float]] = ()) -> None:
        assert sim.policy
        self.sim = sim
        self.plant = sim.plant
        self.failure: Failure | None = None
        self._robot = sim.robot
        self._ranges = ranges or sim.policy.command_ranges
        self._tracer = Tracer(sim)
        self._rng = np.random.default_rng(sim.simulated.parameters.seed)
        self._commands: list[Velocity] = []

    def start(self) -> bool:
        """Take the robot over, stand up and start the policy."""
        self.sim.command = STILL
        _hold_inputs_at_defaults(self.sim)
        if not _stands_up(self.sim):
            self._tracer.advance()
            return self._fail("while standing up")
        reply = self.sim.act(Action.WALK)
        if not reply.success:
            self._tracer.advance()
            self.failure = Failure(
                "may not walk", "", self.sim.time, reply.message, is_harmful=False
            )
        return reply.success

    def play(self, segments: Iterable[Segment]) -> bool:
        """`start`, and `follow` each segment."""
        return self.start() and all(map(self.follow, segments))

    def follow(self, segment: Segment) -> bool:
        self._commands.append(self.allowed(segment.command))
        self.sim.command = self._commands[-1]
        index = len(self._commands) - 1
        push_at = self._push_sample(segment)
        distances = []
        for sample in range(round(segment.seconds / SAMPLE_PERIOD)):
            if sample == push_at:
                self.plant.push(segment.push)
            if segment.goal is not None:
                distances.append(self.plant.position[0])
                if distances[-1] >= segment.goal:
                    return True
                if _is_stuck(distances):
                    break
                self.sim.command = self.allowed(self._steered(segment.command))
            self._tracer.advance(index, sample * SAMPLE_PERIOD >= segment.scored_after)
            if self.plant.fallen or self.sim.mode is not Mode.WALKING:
                is_pushed = push_at is not None and push_at <= sample
                return self._fail(_kicked(segment.push) if is_pushed else self._doing())
        if segment.goal is not None:
            self.failure = Failure(
                "gets stuck", self._doing(), self.sim.time, is_harmful=False
            )
        return self.failure is None

    def lie_down(self) -> bool:
        """Lie down, and hand the robot back."""
        is_accepted = self.sim.act(Action.LIE_DOWN).success
        if is_accepted and self.sim.wait_for(Action.LIE_DOWN).success:
            return True
        return self._fail("while lying down", may_lie=True)

    def allowed(self, command: Velocity) -> Velocity:
        """`command` as the bridge will limit it."""
        caps = self.sim.bridge.resolved.limits.velocity
        return allowed_velocity(command, self._ranges, caps)

    def trace(self) -> Trace:
        """All that has happened since the policy started."""
        return self._tracer.trace()

    def _push_sample(self, segment: Segment) -> int | None:
        if not any(segment.push):
            return None
        stride = _STRIDE * self._robot.scale.time
        return int(self._rng.uniform(0, stride) / SAMPLE_PERIOD)

    def _steered(self, command: Velocity) -> Velocity:
        wanted = np.arctan2(-self.plant.position[1], _LOOK_AHEAD)
        travel = heading(self.plant.quaternion) + math.pi * (command[0] < 0)
        error = math.remainder(wanted - travel, math.tau)
        return command[0], command[1], _STEERING * error

    def _doing(self) -> str:
        previous, command = [STILL, *self._commands][-2:]
        if any(previous) and not any(command):
            return "in a sudden stop"
        return describe_command(command)

    def _fail(self, when: str, may_lie: bool = False) -> bool:
        failure = _explain_stop(self.sim, self.plant.fallen and not may_lie)
        if not self._is_down:  # a guard has ended the walk, which may yet end badly
            self.sim.run(_AFTERMATH * self._robot.scale.time)
        self.failure = dataclasses.replace(failure, when=when, is_harmful=self._is_down)
        return False

    @property
    def _is_down(self) -> bool:
        return self.plant.fallen or self.sim.mode is Mode.DAMPING


def _hold_inputs_at_defaults(sim: Simulation) -> None:
    """Stand in for the programs that feed a policy through topics."""
    for contract in sim.bridge.slots.contracts:
        defaults = named_defaults(contract)
        names = contract.external_inputs.keys() - sim.models.terms.keys()
        sim.set_inputs(**{name: defaults[name] for name in names})


def _ask_to_stand(sim: Simulation) -> bool:
    """Until it is accepted, since a fault of the link may refuse it for a moment."""
    end = sim.time + _PATIENCE
    while not sim.act(Action.STAND).success:
        if sim.time >= end:
            return False
        sim.run(SAMPLE_PERIOD)
    return True


def _stands_up(sim: Simulation) -> bool:
    return _ask_to_stand(sim) and sim.wait_for(Action.STAND).success


def _explain_stop(sim: Simulation, is_fallen: bool) -> Failure:
    """Why the robot in `sim` is no longer doing what it was asked to."""
    fault = sim.fault
    if fault == "tilt" or (is_fallen and not fault):
        return Failure("falls", time=sim.time)
    alarms = [event for event in sim.events if event.level is not Level.OK]
    if not fault and not alarms:
        return Failure("makes no headway", time=sim.time)
    name = fault or alarms[-1].name
    messages = {event.name: event.message for event in alarms}
    detail = messages.get(name, "").partition("\n")[0]
    return Failure(f"is stopped by the guard {name}", time=sim.time, detail=detail)


def _is_stuck(distances: list[float]) -> bool:
    recent = round(_STUCK_TIME / SAMPLE_PERIOD)
    if len(distances) <= recent:
        return False
    return max(distances[-recent:]) < max(distances[:-recent]) + _LEAST_GAIN


def _kicked(push: Velocity) -> str:
    if abs(push[1]) >= abs(push[0]):
        return "when kicked sideways"
    return f"when kicked {'forwards' if push[0] > 0 else 'backwards'}"


def get_up(sim: Simulation, roll: float | None = None) -> tuple[Failure | None, Trace]:
    """Drop a limp robot at `roll`, or at random, and let the get-up policy raise it.

    The attempt succeeds if the robot ends up standing in the bridge's own pose.
    """
    plant = sim.plant
    _hold_inputs_at_defaults(sim)
    _drop(sim, roll)
    posture = "from its back" if plant.tilt > 3 * math.pi / 4 else "from its side"
    _ask_to_stand(sim)

    tracer = Tracer(sim)
    tracer.advance()
    while sim.mode in _ON_THE_WAY:
        tracer.advance()
    if sim.mode is Mode.STANDING:
        for _ in range(round(_STANDING_TIME / SAMPLE_PERIOD)):
            tracer.advance()
    if sim.mode is Mode.STANDING and not plant.fallen:
        return None, tracer.trace()
    failure = _explain_stop(sim, plant.fallen)
    when = f"while getting up {posture}"
    return dataclasses.replace(failure, when=when), tracer.trace()


def _drop(sim: Simulation, given_roll: float | None) -> None:
    """Onto a side or the back, and again if the robot rolls upright by itself."""
    plant = sim.plant
    robot = plant.robot
    rng = np.random.default_rng(sim.simulated.parameters.seed)
    middle = (robot.standing_pose + robot.folded_pose) / 2
    for _ in range(_MOST_DROPS):
        roll = given_roll or rng.choice([-1, 1]) * rng.uniform(_LEAST_ROLL, math.pi)
        q = middle + rng.uniform(-_POSE_SPREAD, _POSE_SPREAD, 12)
        plant.place(q.clip(robot.q_min, robot.q_max), roll)
        sim.run(_REST_TIME * robot.scale.time)
        if plant.tilt > robot.limits.fallen_tilt:
            return


def describe_command(command: Velocity) -> str:
    """Such as "at vx 0.5 m/s, yaw rate 0.6 rad/s"."""
    parts = [
        f"{name} {round(value, 2):g} {unit}"
        for name, value, unit in zip(
            ("vx", "vy", "yaw rate"), command, ("m/s", "m/s", "rad/s")
        )
        if round(value, 2)
    ]
    return f"at {', '.join(parts)}" if parts else "at zero command"
