"""Notice states that stop, grow old or come seldom, and a loop that pauses."""

from __future__ import annotations

import math
from collections import deque

from legbridge.control.alarms import Alarm, Persistence, Reaction
from legbridge.control.guard_parameters import GuardParameters

_DEADLINE_WINDOW = 2.0  # s
_LAG_TIME = 0.06  # s that a lag must last; a backlog after a stall drains sooner
_SEVERE_LAG = 2.0  # times max_lag, beyond which a policy can no longer stop the robot
_TORQUE_LAG = 0.5  # times max_lag; with torques a trot begins to rock at 30 ms
# Times max_lag. With torques, the gains that suit a longer lag than 34 ms are too soft
# to hold a Go2 up, and it buckles over its feet. Damped, it sinks between them.
_BUCKLING_LAG = 0.85
_SPARSE_TIME = 0.13  # s of long gaps in a row; healthy links show shorter runs of them
_SPARSE_HOLD = 0.5  # s; the alarm must outlast the gaps that it is about


def blindness(
    name: str, problem: str, age: float, parameters: GuardParameters, is_held: bool
) -> Alarm:
    """The alarm for a robot that has not been seen, in whole or part, for `age` s.

    `is_held` says that the motors hold a fixed pose by themselves. That needs no
    states, but the stop chord travels in them and a fall shows in them.
    """
    if is_held and age <= parameters.hold_timeout:
        return Alarm(name, Reaction.STAND, f"{problem}; the pose is held meanwhile")
    return Alarm(name, Reaction.DAMP, f"{problem}; run `legbridge doctor`")


class TimingGuards:
    """`sends_torques` says that the motors' PD law runs over the link too."""

    def __init__(self, sends_torques: bool) -> None:
        self._sends_torques = sends_torques
        self.fresh_at = -math.inf
        """When the robot last showed that it is alive."""
        self.missed_deadlines = 0
        self._misses: deque[float] = deque()
        self._ticked_at = math.inf
        self._lagging = Persistence(_LAG_TIME)
        self._buckling = Persistence(_LAG_TIME)
        self._sparse_since = math.inf
        self._long_gap_ended_at = -math.inf

    def check_silence(
        self, now: float, parameters: GuardParameters, is_held: bool
    ) -> list[Alarm]:
        silence = now - self.fresh_at
        if silence <= parameters.state_timeout:
            return []
        never_heard = self.fresh_at == -math.inf
        problem = "the robot's state is missing or frozen"
        if never_heard:
            problem = "no state has arrived"
        alarm = blindness("stale_state", problem, silence, parameters, is_held)
        return [alarm._replace(hold=0.0, awaiting_peer=never_heard)]

    def check_loop(
        self, now: float, parameters: GuardParameters, is_stiff: bool
    ) -> list[Alarm]:
        """Call at each step. Only a pause that stiff motors waited on counts."""
        pause = now - self._ticked_at
        self._ticked_at = now
        if pause <= parameters.deadline or not is_stiff:
            return []
        self.missed_deadlines += 1
        self._misses.append(now)
        while now - self._misses[0] > _DEADLINE_WINDOW:
            self._misses.popleft()
        limit = parameters.max_missed_deadlines
        if len(self._misses) < limit / 2 and pause <= parameters.state_timeout:
            return []
        reaction = Reaction.STAND if len(self._misses) >= limit else Reaction.WARN
        problem = "the control loop pauses; free the processor or set realtime.priority"
        return [Alarm("missed_deadlines", reaction, problem, allows_creeping=True)]

    def on_fresh_state(
        self, now: float, lag: float, parameters: GuardParameters
    ) -> list[Alarm]:
        """`lag` is how much later than usual the state has come, s."""
        alarms = []
        gap = now - self.fresh_at
        if parameters.max_state_gap < gap < math.inf:
            alarms += self._on_long_gap(now, gap, parameters.max_state_gap)
        self.fresh_at = now
        return alarms + self._check_lag(now, lag, parameters.max_lag)

    def _check_lag(self, now: float, lag: float, max_lag: float) -> list[Alarm]:
        share = lag / max_lag if max_lag else 0.0
        has_torques = self._sends_torques
        buckles = self._buckling.lasts(now, has_torques and share > _BUCKLING_LAG)
        if not self._lagging.lasts(now, share > (_TORQUE_LAG if has_torques else 1)):
            return []
        problem = (
            f"states lag by {lag * 1e3:.0f} ms; check the link, "
            "or for a slow simulator set guards.max_lag to 0"
        )
        if buckles:
            return [Alarm("state_lag", Reaction.DAMP, problem)]
        is_severe = share > _SEVERE_LAG
        return [
            Alarm(
                "state_lag",
                Reaction.HOLD if is_severe else Reaction.STAND,
                problem,
                allows_creeping=not is_severe,
                allows_braking=True,
            )
        ]

    def _on_long_gap(self, now: float, gap: float, max_gap: float) -> list[Alarm]:
        """One long gap is a stall. Several in a row starve the policy."""
        follows_another = self.fresh_at - self._long_gap_ended_at < max_gap
        self._long_gap_ended_at = now
        if not follows_another:
            self._sparse_since = self.fresh_at
        if not follows_another or now - self._sparse_since < _SPARSE_TIME:
            return []
        problem = (
            f"states come only every {gap * 1e3:.0f} ms; "
            "check the link and the processor's load"
        )
        return [
            Alarm(
                "sparse_state",
                Reaction.HOLD,
                problem,
                _SPARSE_HOLD,
                allows_braking=True,
            )
        ]
