"""Run a script step by step. What does not go to plan ends it with `DriveFailure`.

Each move is closed on odometry. Points and directions in the plane are complex numbers.
"""

from __future__ import annotations

import cmath
import math
from typing import Generator, Iterator, NamedTuple, Sequence

from legbridge.control.limits import STILL, Velocity, clamp
from legbridge.control.modes import ARRIVALS, Action, Mode
from legbridge.errors import InputError
from legbridge.ros.teleop.pilot import DriveFailure, PilotInput, PilotOutput, Pose
from legbridge.ros.teleop.script import ACTIONS, DIRECTIONS, ScriptStep

_UPRIGHT = (Mode.STANDING, Mode.BALANCING, Mode.WALKING)
_RESTING = (*_UPRIGHT, Mode.IDLE, Mode.DAMPING, Mode.READY)
_REPLY_WITHIN = 5.0  # s
_RETRY_FOR = 2.0  # s; a bridge that has just started may not have heard its watchdog
_RETRY_PERIOD = 0.5  # s
_LEAVE_WITHIN = 1.0  # s for an accepted action to change the mode
_ARRIVE_WITHIN = 60.0  # s for it to complete
_PAUSE = 0.6  # s of zero velocity, before the first move and after each

_GAIN = 2.0  # 1/s, from an error to the speed that removes it
# The largest corrections, across the move:
_SIDEWAYS_CORRECTION = 0.2  # m/s
_TURNING_CORRECTION = 0.5  # rad/s
# Further off the plan than this, something else must be moving the robot.
_MOST_ASIDE = 0.5  # m
_MOST_ASKEW = math.radians(45)
_PATIENCE = 4.0  # s without progress


class ScriptPilot:
    def __init__(self, steps: Sequence[ScriptStep], passive: bool = False) -> None:
        """With `passive`, another controller follows ``cmd_vel``.

        The bridge then only supplies odometry.
        """
        for step in steps:
            if passive and step.verb in ACTIONS:
                raise InputError(
                    f"{step.text!r} needs a bridge that holds the robot; leave out "
                    "that or --passive"
                )
        self.began_walk = False
        self._passive = passive
        self._orders = self._run(steps)
        self._plan: Pose | None = None
        self._label = ""

    def tick(self, seen: PilotInput) -> PilotOutput:
        self._seen = seen
        try:
            return next(self._orders, PilotOutput(finished=True))
        except DriveFailure as failure:
            raise DriveFailure(f"{self._label}: {failure}") from None

    # Each of the generators below yields once a tick.

    def _run(self, steps: Sequence[ScriptStep]) -> Iterator[PilotOutput]:
        for number, step in enumerate(steps, 1):
            self._label = f"step {number} of {len(steps)}, {step.text}"
            start = self._seen.now
            result = ""
            if step.verb in ACTIONS:
                self.began_walk = False
                self._plan = None
                yield from self._reach(ACTIONS[step.verb])
            elif step.verb == "wait":
                yield from self._wait(step.amount)
            else:
                result = yield from self._move(step)
            seconds = self._seen.now - start
            yield PilotOutput(note=f"{self._label}: done in {seconds:.1f} s{result}")

    def _reach(self, action: Action) -> Iterator[PilotOutput]:
        # Only the bridge knows whether a robot that it does not hold is lying.
        if self._seen.mode in ARRIVALS[action] and action is not Action.LIE_DOWN:
            return
        yield from self._ask(action)
        start = self._seen.now
        busy_at = start
        while self._seen.mode not in ARRIVALS[action]:
            now = self._seen.now
            mode = self._seen.mode
            if mode not in _RESTING:
                busy_at = now
            if now - busy_at > _LEAVE_WITHIN or now - start > _ARRIVE_WITHIN:
                raise DriveFailure(
                    f"the bridge ended up {mode and mode.value}; its log says why"
                )
            self._pose()
            yield PilotOutput(STILL)

    def _ask(self, action: Action) -> Iterator[PilotOutput]:
        start = self._seen.now
        while True:
            yield PilotOutput(STILL, action)
            while self._seen.reply is None:
                if self._seen.now - start > _REPLY_WITHIN:
                    raise DriveFailure(f"the bridge does not answer {action.value}")
                yield PilotOutput(STILL)
            if self._seen.reply.success:
                return
            if self._seen.now - start > _RETRY_FOR or self._seen.mode is Mode.DAMPING:
                raise DriveFailure(self._seen.reply.message)
            yield from self._wait(_RETRY_PERIOD)

    def _wait(self, seconds: float) -> Iterator[PilotOutput]:
        end = self._seen.now + seconds
        mode = self._seen.mode
        while self._seen.now < end:
            self._pose(mode if mode in _UPRIGHT else None)
            yield PilotOutput(STILL)

    def _move(self, step: ScriptStep) -> Generator[PilotOutput, None, str]:
        is_first = self._plan is None
        if is_first and not self._passive and self._seen.mode is not Mode.WALKING:
            self.began_walk = True
            yield from self._reach(Action.WALK)
            yield from self._wait(_PAUSE)
        mode = None if self._passive else Mode.WALKING
        move = Move(step, self._plan or self._pose(mode), self._seen.now)
        while velocity := move.velocity(self._seen.now, self._pose(mode)):
            yield PilotOutput(velocity)
        yield from self._wait(_PAUSE)
        self._plan = move.goal
        distance, angle = move.miss(self._pose(mode))
        return f", {distance:.2f} m and {math.degrees(angle):.1f} degrees from the plan"

    def _pose(self, expected: Mode | None = None) -> Pose:
        """The robot's pose. It must be known, and the mode must be as `expected`."""
        _, mode, pose, _ = self._seen
        if expected and mode is not expected:
            raise DriveFailure(
                f"the bridge went from {expected.value} to {mode and mode.value}; "
                "its log says why"
            )
        if pose is None:
            raise DriveFailure("odometry has stopped")
        return pose


class _Approach(NamedTuple):
    """In m or rad."""

    slowest: float
    """Per second. Many policies stand still when asked for less."""
    coast: float
    """How far the robot goes on after it is told to stop from that speed."""
    progress: float
    """The least gain that counts as progress."""


_LINE = _Approach(slowest=0.2, coast=0.03, progress=0.03)
_TURN = _Approach(slowest=0.3, coast=0.04, progress=0.05)


class Move:
    def __init__(self, step: ScriptStep, start: Pose, now: float) -> None:
        """`start` is the last move's goal and not the pose, so errors do not add up."""
        self._start = start
        self._turned = 0.0
        self._least_remaining = math.inf
        self._progressed_at = now
        sign = math.copysign(1, step.amount)
        if step.verb == "turn":
            self._approach = _TURN
            self._length = abs(math.radians(step.amount))
            self._speed = math.radians(step.speed)
            self._direction = 0j
            self._turn_sign = sign
        else:
            self._approach = _LINE
            self._length = abs(step.amount)
            self._speed = step.speed
            ahead = cmath.rect(1, start.heading)
            self._direction = sign * complex(*DIRECTIONS[step.verb]) * ahead
            self._turn_sign = 0.0
        shift = self._length * self._direction
        heading = start.heading + self._turn_sign * self._length
        self.goal = Pose(start.x + shift.real, start.y + shift.imag, heading)

    def velocity(self, now: float, pose: Pose) -> Velocity | None:
        """What to ask for, or None on arrival.

        Raises `DriveFailure` if the robot is stuck or has left the plan.
        """
        offset = complex(pose.x - self._start.x, pose.y - self._start.y)
        self._turned += _wrapped(pose.heading - self._start.heading - self._turned)
        along = (offset * self._direction.conjugate()).real
        remaining = self._length - along - self._turn_sign * self._turned
        aside = offset - along * self._direction
        askew = 0.0 if self._turn_sign else self._turned
        if abs(aside) > _MOST_ASIDE or abs(askew) > _MOST_ASKEW:
            raise DriveFailure(
                f"the robot is {abs(aside):.2f} m and {abs(math.degrees(askew)):.0f} "
                "degrees off course"
            )
        if remaining <= self._approach.coast:
            return None
        self._require_progress(now, remaining)

        speed = min(max(_GAIN * remaining, self._approach.slowest), self._speed)
        back_to_line = -_GAIN * aside
        if abs(back_to_line) > _SIDEWAYS_CORRECTION:
            back_to_line *= _SIDEWAYS_CORRECTION / abs(back_to_line)
        in_world = speed * self._direction + back_to_line
        in_base = in_world * cmath.rect(1, -pose.heading)
        turn_back = clamp(-_GAIN * askew, -_TURNING_CORRECTION, _TURNING_CORRECTION)
        return in_base.real, in_base.imag, speed * self._turn_sign + turn_back

    def miss(self, pose: Pose) -> tuple[float, float]:
        """How far `pose` is from the goal, in m and rad."""
        distance = math.hypot(pose.x - self.goal.x, pose.y - self.goal.y)
        return distance, abs(_wrapped(pose.heading - self.goal.heading))

    def _require_progress(self, now: float, remaining: float) -> None:
        if remaining < self._least_remaining - self._approach.progress:
            self._least_remaining = remaining
            self._progressed_at = now
        elif now - self._progressed_at > _PATIENCE:
            raise DriveFailure(
                f"no progress in {_PATIENCE:g} s; is the robot blocked, or the speed "
                "too low for it?"
            )


def _wrapped(angle: float) -> float:
    return math.remainder(angle, math.tau)
