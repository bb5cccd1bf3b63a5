"""Move smoothly between fixed poses: standing up, standing and lying down."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterable, Tuple

import numpy as np

from legbridge.control.limits import GainParameters, clamp
from legbridge.parameters import parameter
from legbridge.robot import Robot
from legbridge.state import MotorCommand

_NEARLY_STANDING = 0.6  # rad; from further away, a straight push can tip the robot over
_SHORTEST_MOVE = 0.3  # s
_CATCH_TIME = 0.05  # s
_RELAX_TIME = 0.5  # s to let the stiffness go, once folded
_REST_TIME = 0.3  # s to settle after that
_LEAN = 1.3  # times the shift that would do if the downhill legs did not sag

Stage = Tuple[float, MotorCommand]
"""The time in which a command is reached, s, and that command."""


@dataclass(frozen=True)
class MotionParameters:
    stand_time: float = parameter(
        2.4,
        "Longest time to stand up. Short moves take less. With a low value the robot "
        "jumps up and its feet can slip.",
        "s",
        1.0,
        10.0,
    )
    lie_time: float = parameter(
        1.5,
        "Time to sink from standing to lying. With a low value the trunk hits the "
        "ground.",
        "s",
        0.5,
        10.0,
    )
    blend_time: float = parameter(
        0.4,
        "Time to fade the policy in or out. With a low value the robot jerks, and with "
        "a high one its first steps drag.",
        "s",
        0.1,
        2.0,
    )
    switch_time: float = parameter(
        0.2,
        "Time to fade from one walking policy to another. With a low value the robot "
        "jerks, and with a high one the two gaits cancel and the feet drag.",
        "s",
        0.05,
        2.0,
    )
    creep_speed: float = parameter(
        0.4,
        "Top speed at which a robot that a guard has stopped on stairs or a slope may "
        "be walked to level ground. With too little it cannot climb a step.",
        "m/s",
        0.1,
        1.0,
        live=True,
    )
    creep_time: float = parameter(
        20.0,
        "Time for which a robot that must lie down waits on stairs or a slope, before "
        "it sinks in place. With more, a motor or the battery may cut out first.",
        "s",
        0.0,
        120.0,
    )


def damping(robot: Robot, kd: float) -> MotorCommand:
    # With kp zero the targets have no effect, but they stay within the joints' range.
    return MotorCommand(robot.folded_pose, np.zeros(12), np.full(12, kd))


def mixed(first: MotorCommand, last: MotorCommand, progress: float) -> MotorCommand:
    """`first` at progress 0 and `last` at 1, with no kink at either end."""
    share = _eased(progress)
    return MotorCommand(
        first.q + share * (last.q - first.q),
        first.kp + share * (last.kp - first.kp),
        first.kd + share * (last.kd - first.kd),
        first.dq + share * (last.dq - first.dq),
        first.tau + share * (last.tau - first.tau),
    )


def faded(first: MotorCommand, last: MotorCommand, progress: float) -> MotorCommand:
    """As `mixed`, but it is the torques that are mixed, in any state.

    A soft policy aims far off, and a stiff posture's gain must not reach for that.
    """
    mix = mixed(first, last, progress)
    share = _eased(progress)
    pull = (1 - share) * first.kp * (first.q - mix.q)
    pull += share * last.kp * (last.q - mix.q)
    mix.q += pull / np.maximum(mix.kp, 1e-9)
    return mix


def _eased(progress: float) -> float:
    return progress * progress * (3 - 2 * progress)


class Trajectory:
    """From `first` through each stage in turn. It holds the last.

    A stage is only drawn when it begins, so it can depend on how the others went.
    """

    def __init__(
        self, start: float, first: MotorCommand, stages: Iterable[Stage] = ()
    ) -> None:
        self._stage_start = start
        self._from = first
        self._stages = iter(stages)
        self._stage = next(self._stages, None)

    @property
    def is_finished(self) -> bool:
        return self._stage is None

    def at(self, time: float) -> MotorCommand:
        while self._stage:
            duration, goal = self._stage
            if time < self._stage_start + duration:
                progress = max(time - self._stage_start, 0.0) / duration
                return mixed(self._from, goal, progress)
            self._stage_start += duration
            self._from = goal
            self._stage = next(self._stages, None)
        return self._from


class Postures:
    """Plans a robot's trajectories, by default with the gains in its file."""

    def __init__(
        self,
        robot: Robot,
        motion: MotionParameters | None = None,
        gains: GainParameters | None = None,
    ) -> None:
        self._robot = robot
        self._motion = motion or MotionParameters()
        self._gains = gains or robot.gains
        self.damping = damping(robot, self._gains.damping_kd)

    def hold(self, pose: np.ndarray, stiffness: float = 1.0) -> MotorCommand:
        kp = np.full(12, self._gains.stand_kp * stiffness)
        return MotorCommand(pose, kp, np.full(12, self._gains.stand_kd))

    def at_rest(self, q: np.ndarray) -> MotorCommand:
        """A first command that moves nothing.

        A lying robot can begin limp, but an upright one must be caught at once.
        """
        robot = self._robot
        pose = np.clip(q, robot.q_min + 1e-3, robot.q_max - 1e-3)
        return self.hold(pose, stiffness=0.0 if robot.is_lying(q) else 1.0)

    def fold(self, start: np.ndarray, pose: np.ndarray) -> list[Stage]:
        """A robot that lies, or has half collapsed, draws its feet in before rising."""
        robot = self._robot
        if not robot.is_lying(start) and _distance(start, pose) <= _NEARLY_STANDING:
            return []
        longest = self._motion.stand_time / 3
        folded = robot.folded_pose
        return [(_duration(start, folded, longest, 0.5), self.hold(folded))]

    def lift(self, start: np.ndarray, pose: np.ndarray) -> Stage:
        longest = 2 * self._motion.stand_time / 3
        return _duration(start, pose, longest, 1.0), self.hold(pose)

    def rise(self, start: np.ndarray, pose: np.ndarray) -> list[Stage]:
        stages = self.fold(start, pose)
        return [*stages, self.lift(self._robot.folded_pose if stages else start, pose)]

    def catch(self, pose: np.ndarray) -> list[Stage]:
        """From the middle of a stride to standing, before the robot can tip."""
        return [(_CATCH_TIME, self.hold(pose))]

    def lower(self, start: np.ndarray) -> list[Stage]:
        folded = self._robot.folded_pose
        return [
            (_duration(start, folded, self._motion.lie_time, 0.5), self.hold(folded)),
            (_RELAX_TIME, self.damping),
            (_REST_TIME, self.damping),
        ]

    def leaning(self, pose: np.ndarray, gradient: tuple[float, float]) -> np.ndarray:
        """`pose` with the trunk moved uphill, to where it is above the feet again."""
        kinematics = self._robot.kinematics
        feet = kinematics.feet(pose)
        feet[:, :2] += _LEAN * feet[:, 2:] * gradient
        return kinematics.inverse(feet, pose, iterations=4)

    def crouched(self, pose: np.ndarray) -> np.ndarray:
        """Halfway from the folded pose to `pose`."""
        return (self._robot.folded_pose + pose) / 2

    def pitched(self, pose: np.ndarray, angle: float) -> np.ndarray:
        """`pose` with the nose lowered by a small `angle`, rad."""
        kinematics = self._robot.kinematics
        feet = kinematics.feet(pose)
        feet[:, 2] += angle * feet[:, 0]
        return kinematics.inverse(feet, pose, iterations=4)


def _distance(start: np.ndarray, goal: np.ndarray) -> float:
    return float(np.abs(goal - start).max())


def _duration(start: np.ndarray, goal: np.ndarray, longest: float, far: float) -> float:
    """`longest` if any joint has `far` rad or more to go, and less in proportion."""
    return clamp(longest * _distance(start, goal) / far, _SHORTEST_MOVE, longest)
