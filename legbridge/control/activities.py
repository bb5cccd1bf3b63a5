"""What each mode keeps, and what it asks of the motors.

An activity is made when its mode is entered, and dropped when it is left. None of them
changes the mode: that is for `machine.py` alone.
"""

from __future__ import annotations

import math
from typing import Iterable, Iterator

import numpy as np

from legbridge.control.alarms import Alarm, Persistence, Reaction
from legbridge.control.driver import Driver
from legbridge.control.gait import Gait
from legbridge.control.ground import ground_under
from legbridge.control.guards.motors import not_following
from legbridge.control.handover import Handover, HandoverError
from legbridge.control.limits import STILL, Velocity, allowed_velocity
from legbridge.control.modes import Mode
from legbridge.control.operator import Operator
from legbridge.control.postures import Postures, Stage, Trajectory
from legbridge.control.running import MotorRequest
from legbridge.control.situation import Situation
from legbridge.control.wiring import NOD, JointProbe, Nudge, imu_misalignment
from legbridge.robot import Robot
from legbridge.rotations import tilt
from legbridge.state import MotorCommand, RobotState

_DAMPED = MotorRequest()
_LONGEST_STEP = 0.03  # s; a trajectory waits out a longer pause, so that it never jumps
_RUNAWAY = 0.06  # leg lengths, by which a leg that is to fold may stretch
_NOD_TIME = 0.4  # s
_WEAK = 0.05  # share of the stiffness, with which wrong targets only move it slowly
_WEAK_TIME = 0.4  # s
_REST_SPEED = 0.3  # rad/s
_REST_TIME = 0.1  # s
_LONGEST_SINKING = 3.0  # s; a damped robot is down by then
_UNSURE_STAGES = ((3, Reaction.STAND), (1, Reaction.SLOW))  # times unsure_time
_LEVEL_TIME = 1.0  # s of level ground, which takes the rear feet away from an edge
_UPRIGHT_TILT = 0.35  # rad
_UPRIGHT_TIME = 0.5  # s


def is_at_rest(state: RobotState) -> bool:
    return max(map(abs, state.dq.tolist())) < _REST_SPEED


class _Sinking:
    """Tells when a damped robot has come down."""

    def __init__(self) -> None:
        self._resting = Persistence(_REST_TIME)
        self._waiting = Persistence(_LONGEST_SINKING)

    def is_over(self, seen: Situation) -> bool:
        has_rested = self._resting.lasts(seen.now, is_at_rest(seen.state))
        return self._waiting.lasts(seen.now, True) or has_rested


class Activity:
    mode: Mode
    has_control = True
    """Whether the motors are ours. They are damped unless `step` gives a command."""
    is_finished = False
    failure = ""
    """Why a handover has failed."""
    gets_up = False
    """Whether the robot may lie on its side or its back."""
    torque_share = 1.0
    """Of each motor's peak torque, on top of the limits."""
    nudge: Nudge | None = None
    """What the motors get in place of damping."""
    gait: Gait | None = None
    command: MotorCommand | None = None
    """The last that `step` gave, from which the next mode goes on."""

    def step(self, seen: Situation) -> MotorRequest:
        return _DAMPED


class Idle(Activity):
    """`stop_asked_at` is the time of a stop that waits to learn who has the robot."""

    mode = Mode.IDLE
    has_control = False

    def __init__(self, stop_asked_at: float = math.inf) -> None:
        self.stop_asked_at = stop_asked_at


class TakingOver(Activity):
    """The driver acquires the robot, and its joints are probed if it wants that.

    A robot that was ours goes on being damped meanwhile.
    """

    mode = Mode.TAKING_OVER

    def __init__(
        self, robot: Robot, driver: Driver, has_control: bool, gets_up: bool
    ) -> None:
        self.has_control = has_control
        self.gets_up = gets_up
        self._robot = robot
        self._driver = driver
        self._probe: JointProbe | None = None
        self._probed_at = -math.inf
        driver.handover.acquire()

    def step(self, seen: Situation) -> MotorRequest:
        probe = self._probe
        if probe is None:
            self._acquire(seen)
        elif seen.is_new:
            self._probed_at = seen.now
            self.nudge = probe.update(seen.state)
            self.is_finished = probe.is_finished
            self.failure = probe.problem() if probe.is_finished else ""
        elif self.nudge and seen.now - self._probed_at > _LONGEST_STEP:
            # Without states the shaking would become a steady push.
            self.nudge = self.nudge._replace(speeds=np.zeros(12))
        return _DAMPED

    def _acquire(self, seen: Situation) -> None:
        handover = self._driver.handover
        try:
            is_acquired = handover.poll(seen.now, seen.state)
        except HandoverError as error:
            self.failure = str(error)
            return
        if handover.builtin_found:  # even damping would fight it
            self.has_control = False
        if is_acquired and self._driver.can_nudge(seen.state):
            kd = seen.parameters.gains.damping_kd
            sends_torques = self._driver.sends_torques
            self._probe = JointProbe(self._robot, kd, seen.state, sends_torques)
            self.nudge = self._probe.update(seen.state)
            self.has_control = True
        else:
            self.is_finished = is_acquired


class HandingBack(Activity):
    mode = Mode.HANDING_BACK
    has_control = False

    def __init__(self, handover: Handover) -> None:
        self._handover = handover
        handover.release()

    def step(self, seen: Situation) -> MotorRequest:
        try:
            self.is_finished = self._handover.poll(seen.now, seen.state)
        except HandoverError as error:
            self.failure = str(error)
        return _DAMPED


class Damping(Activity):
    """`stops_builtin` passes the stop on, if the built-in controller is back."""

    mode = Mode.DAMPING

    def __init__(self, stops_builtin: bool = False) -> None:
        self.stops_builtin = stops_builtin


class Ready(Activity):
    """It is finished, and so fit for a hand-back, once the robot has come to rest."""

    mode = Mode.READY

    def __init__(self) -> None:
        self._sinking = _Sinking()

    def step(self, seen: Situation) -> MotorRequest:
        self.is_finished = self._sinking.is_over(seen)
        return _DAMPED


class _FixedPose(Activity):
    """Follows a trajectory, whose clock runs only while states arrive."""

    def __init__(self, first: MotorCommand, stages: Iterable[Stage]) -> None:
        self.command = first
        self._trajectory = Trajectory(0.0, first, stages)
        self._time = 0.0
        self._stepped_at = math.inf

    def step(self, seen: Situation) -> MotorRequest:
        if seen.is_new:
            self._time += min(max(seen.now - self._stepped_at, 0.0), _LONGEST_STEP)
            self._stepped_at = seen.now
            self.command = self._trajectory.at(self._time)
        return MotorRequest(self.command)


class Standing(_FixedPose):
    mode = Mode.STANDING


class Catching(Standing):
    """Ends a stride at once. The states are too few or too old to wait for."""

    def __init__(
        self, now: float, first: MotorCommand, stages: Iterable[Stage]
    ) -> None:
        super().__init__(first, stages)
        self._start = now

    def step(self, seen: Situation) -> MotorRequest:
        self.command = self._trajectory.at(seen.now - self._start)
        return MotorRequest(self.command)


class Rising(_FixedPose):
    """Folds the legs if need be, and lifts the trunk to `pose` above the feet.

    With `verifies_wiring`, it also watches that the legs fold when they are told to,
    and the trunk nods once, which shows how the IMU is mounted.
    """

    mode = Mode.RISING

    def __init__(
        self,
        robot: Robot,
        postures: Postures,
        seen: Situation,
        first: MotorCommand,
        pose: np.ndarray,
        verifies_wiring: bool,
    ) -> None:
        self.has_verified_imu = False
        self._robot = robot
        self._postures = postures
        self._seen = seen
        self._alarm: Alarm | None = None
        self._folding_from: np.ndarray | None = None
        super().__init__(first, self._stages(first.q, pose, verifies_wiring))

    def step(self, seen: Situation) -> MotorRequest:
        self._seen = seen
        super().step(seen)
        alarm = self._alarm or self._runaway(seen.state)
        self.is_finished = self._trajectory.is_finished and not alarm
        return MotorRequest(self.command, [alarm] if alarm else ())

    def _stages(
        self, start: np.ndarray, pose: np.ndarray, verifies_wiring: bool
    ) -> Iterator[Stage]:
        robot = self._robot
        postures = self._postures
        folding = postures.fold(start, pose)
        if folding:
            if verifies_wiring and robot.is_lying(self._seen.state.q):
                self._folding_from = self._seen.state.q
                yield from [(_WEAK_TIME / 2, postures.hold(start, _WEAK))] * 2
            yield from folding
            self._folding_from = None
            start = robot.folded_pose

        ground = ground_under(robot, self._seen.state)
        if folding and not ground.allows_rising:
            problem = "the ground is too steep to rise on; carry the robot off it"
            self._alarm = Alarm("steep_ground", Reaction.DAMP, problem)
            return
        must_lean = not ground.is_level and (folding or self._seen.footholds.bear_load)
        if verifies_wiring:
            # A turned IMU would lean it the wrong way, and a crouch needs no lean.
            nodding = postures.crouched(pose) if must_lean else pose
            yield postures.lift(start, postures.pitched(nodding, NOD))
            before = self._seen.state
            start = postures.pitched(nodding, -NOD)
            yield _NOD_TIME, postures.hold(start)
            self._verify_imu(before)
        if must_lean:
            pose = postures.leaning(pose, ground.gradient)
        yield postures.lift(start, pose)
        if robot.is_lying(self._seen.state.q) and not robot.is_lying(pose):
            self._alarm = not_following("the robot has not risen; lighten its load")

    def _verify_imu(self, before: RobotState) -> None:
        problem = imu_misalignment(self._robot, before, self._seen.state)
        self.has_verified_imu = problem == ""
        if problem:
            self._alarm = Alarm("imu_mounting", Reaction.LIE_DOWN, problem)

    def _runaway(self, state: RobotState) -> Alarm | None:
        """Stiffness with the wrong targets would make a lying robot leap."""
        if self._folding_from is None:
            return None
        robot = self._robot
        poses = np.array([state.q, self._folding_from, robot.folded_pose])
        feet = robot.kinematics.feet(poses)
        lengths = np.linalg.norm(feet - robot.hip_positions, axis=-1)
        stretch = lengths[0] - lengths[1:].max(0)
        if np.count_nonzero(stretch > _RUNAWAY * robot.leg_length) < 2:
            return None
        return not_following("the joints move away from their targets")


class Lowering(_FixedPose):
    """It is finished once the damped robot has come to rest."""

    mode = Mode.LOWERING

    def __init__(self, first: MotorCommand, stages: Iterable[Stage]) -> None:
        super().__init__(first, stages)
        self._sinking = _Sinking()

    def step(self, seen: Situation) -> MotorRequest:
        wanted = super().step(seen)
        if not self._trajectory.is_finished:
            return wanted
        self.is_finished = self._sinking.is_over(seen)
        return _DAMPED


class OnPolicy(Activity):
    """Steps a gait, which by default is asked to stay where it is."""

    gait: Gait

    def __init__(self, gait: Gait, command: MotorCommand | None) -> None:
        self.gait = gait
        self.command = command
        self._fade_to: MotorCommand | None = None

    def step(self, seen: Situation) -> MotorRequest:
        gait = self.gait
        alarms: list[Alarm] = []
        if gait.is_due(seen):
            alarms += self._check(seen)
            alarms += gait.ask_policy(seen, self._wanted(seen))
        news = gait.poll(seen)
        alarms += news.alarms
        self.command = gait.blended(seen, self._fade_to)
        return MotorRequest(self.command, alarms, news.policy_step)

    def _check(self, seen: Situation) -> list[Alarm]:
        """This mode's own guards, before each step of the policy."""
        return []

    def _wanted(self, seen: Situation) -> Velocity:
        return STILL


class Balancing(OnPolicy):
    mode = Mode.BALANCING


class Stopping(OnPolicy):
    """It is finished at rest, and on level ground once the policy is faded out."""

    mode = Mode.STOPPING

    def __init__(
        self, gait: Gait, command: MotorCommand | None, postures: Postures
    ) -> None:
        super().__init__(gait, command)
        self._postures = postures

    @property
    def has_left_policy(self) -> bool:
        return self._fade_to is not None and self.gait.weight == 0

    def step(self, seen: Situation) -> MotorRequest:
        gait = self.gait
        if self._fade_to is None and gait.is_at_rest:
            if seen.footholds.ground().is_level_with_margin:
                self._fade_to = self._postures.hold(gait.policy.default_pose)
            else:
                self.is_finished = True
        wanted = super().step(seen)
        self.is_finished |= self.has_left_policy
        return wanted


class Walking(OnPolicy):
    """Follows the operator. A creeping walk is slow, and finishes on level ground."""

    mode = Mode.WALKING

    def __init__(
        self,
        gait: Gait,
        command: MotorCommand | None,
        operator: Operator,
        is_creeping: bool = False,
    ) -> None:
        super().__init__(gait, command)
        self.is_creeping = is_creeping
        self._operator = operator
        self._time_unsure = 0.0
        self._on_level_ground = Persistence(_LEVEL_TIME)

    def _check(self, seen: Situation) -> list[Alarm]:
        if self.is_creeping:
            is_level = seen.footholds.ground().is_level
            self.is_finished = self._on_level_ground.lasts(seen.now, is_level)
        return self._operator.check(seen.now) + self._check_estimate(seen)

    def _check_estimate(self, seen: Situation) -> list[Alarm]:
        """Sure moments only count back, so that a flicker does not hide the problem."""
        policy = self.gait.policy
        guards = seen.parameters.guards
        x, y, _ = seen.estimate.std.tolist()
        is_unsure = policy.uses_estimate and max(x, y) > guards.max_velocity_std
        change = policy.period if is_unsure else -policy.period
        self._time_unsure = max(self._time_unsure + change, 0.0)
        for multiple, reaction in _UNSURE_STAGES:
            if self._time_unsure >= multiple * guards.unsure_time:
                problem = "the feet may be slipping or off the ground"
                return [Alarm("estimator_unsure", reaction, problem)]
        return []

    def _wanted(self, seen: Situation) -> Velocity:
        ranges = self.gait.policy.command_ranges
        wanted = self._operator.velocity(seen.now, ranges)
        if not self.is_creeping:
            return wanted
        speed = seen.parameters.motion.creep_speed
        return allowed_velocity(wanted, ranges, (speed, speed, math.inf))


class Shadowing(Walking):
    """Runs the policy as a walk would, while the robot is someone else's."""

    mode = Mode.IDLE
    has_control = False

    def _check(self, seen: Situation) -> list[Alarm]:
        return self._check_estimate(seen)


class GettingUp(OnPolicy):
    """It is finished once the trunk has stayed upright for a moment."""

    mode = Mode.GETTING_UP
    gets_up = True

    def __init__(self, gait: Gait, operator: Operator, seen: Situation) -> None:
        super().__init__(gait, None)
        self.torque_share = seen.parameters.get_up.torque
        self._operator = operator
        self._end = seen.now + seen.parameters.get_up.timeout
        self._upright = Persistence(_UPRIGHT_TIME)

    def _check(self, seen: Situation) -> list[Alarm]:
        is_upright = tilt(seen.state.quaternion) < _UPRIGHT_TILT
        is_upright &= "tilt" not in seen.alarms.active
        self.is_finished = self._upright.lasts(seen.now, is_upright)
        if seen.now < self._end:
            return self._operator.check(seen.now)
        problem = "the robot has not got up in time; set it upright by hand"
        return [Alarm("get_up_timeout", Reaction.DAMP, problem)]
