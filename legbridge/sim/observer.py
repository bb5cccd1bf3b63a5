"""The node inside `legbridge sim`. It watches the run, and may play the operator."""

from __future__ import annotations

import time
from typing import Any, Sequence

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.context import Context
from std_srvs.srv import Trigger

from legbridge import topics
from legbridge.control.modes import ARRIVALS, ON_POLICY, Action, Mode
from legbridge.drivers.wire import cdr
from legbridge.drivers.wire.standard import decode_odometry, decode_string, encode_twist
from legbridge.ros.inputs import VelocityInput
from legbridge.ros.node import Node

_UPRIGHT = [mode.value for mode in (Mode.STANDING, *ON_POLICY)]
_SETTLING = 2.0  # s of each walk that the means leave out, unless it was no longer
_COMMAND_LIFE = 0.5  # s for which someone else's cmd_vel is shown
_PATIENCE = 10.0  # s from the first state until the robot should walk
_START_WITHIN = 60.0  # s
_UNHEARD = "starting"
_ROWS = ("commanded", "true", "estimated")
_COMMANDED, _TRUE, _ESTIMATED = range(3)
_SMOOTHING = 0.08  # of each new sample, which averages over about one stride


def _planar(odometry: bytes) -> tuple[float, float, float]:
    motion = decode_odometry(odometry)
    return motion.velocity[0], motion.velocity[1], motion.angular_velocity[2]


class Observer(Node):
    def __init__(
        self,
        context: Context,
        namespace: str,
        command: Sequence[float] | None,
    ) -> None:
        super().__init__(
            "observer",
            context,
            namespace=f"/{namespace.strip('/')}",
            start_parameter_services=False,
        )
        self._command = command
        self._started: float | None = None
        self._mode = _UNHEARD
        self._mode_since = time.monotonic()
        self._commanded_at = 0.0
        self._is_down = False
        self._trouble = ""
        self._refusal = ""
        # vx, vy and the yaw rate, with a row for each of _ROWS.
        self._newest = np.zeros((3, 3))
        self._smooth = np.zeros((3, 3))
        # The same while walking: first for the time of settling, then for the rest.
        self._sums = np.zeros((2, 3, 3))
        self._counts = [0, 0]
        self.subscribe(topics.BRIDGE_MODE, self._on_mode)
        self.subscribe(topics.FALLEN, self._on_fallen)
        self.subscribe(topics.TRUTH, self._on_truth)
        self.subscribe(topics.ODOM, self._on_odom)
        self.create_subscription(
            DiagnosticArray, topics.DIAGNOSTICS.name, self._on_diagnostics, 10
        )
        self._plan: list[tuple[Action, tuple[Mode, ...]]] = []
        """What is still to be asked for, each in one of the modes given."""
        if command is None:
            VelocityInput(self, self._on_velocity, is_simulated=True)
        else:
            self._plan = [
                (Action.STAND, (Mode.IDLE,)),
                (Action.WALK, ARRIVALS[Action.STAND]),
            ]
            self._callers = {
                action: self.create_client(Trigger, f"sim/bridge/{action.value}")
                for action, _ in self._plan
            }
            self._call: Any = None
            self._send_velocity = self.publisher(topics.CMD_VEL.in_simulation())
            self.every(0.05, self._drive)
            self.every(0.2, self._operate)

    @property
    def elapsed(self) -> float:
        """Since the bridge and the simulator were both first heard, s."""
        return 0.0 if self._started is None else time.monotonic() - self._started

    def is_over(self, duration: float) -> bool:
        waited = time.monotonic() - self._mode_since
        if self._started is None and waited > _START_WITHIN:
            self._trouble = (
                "The nodes did not find each other; let UDP on 127.0.0.1 through the "
                "firewall."
            )
            return True
        return self.elapsed >= duration

    def status_line(self, columns: int = 120) -> str:
        """Each row's vx, vy and yaw rate, in fewer than `columns` characters."""
        commanded, true, estimated = (
            " ".join(f"{value:+.2f}" for value in row) for row in self._smooth
        )
        line = (
            f"{self.elapsed:5.1f} s  {self._mode:<12} commanded {commanded}  "
            f"true {true}  estimated {estimated}"
        )
        if len(line) >= columns:
            commanded = " ".join(f"{value:+.1f}" for value in self._smooth[_COMMANDED])
            line = (
                f"{self.elapsed:3.0f}s {self._mode:<8} cmd {commanded}  true {true}  "
                f"est {estimated}"
            )
        return line[: columns - 1]

    def trouble(self) -> str:
        """What went wrong, or nothing."""
        if not self._trouble and self._plan and self.elapsed > _PATIENCE:
            reason = self._refusal or f"the bridge is {self._mode}; see its log above"
            return f"The robot never walked: {reason}."
        return self._trouble

    def summary(self) -> str:
        lines = []
        part = 1 if self._counts[1] else 0
        if self._counts[part]:
            header = f"{'vx, m/s':>10}{'vy, m/s':>10}{'wz, rad/s':>11}"
            lines.append(f"{'Mean while walking':<20}{header}")
            for name, (vx, vy, wz) in zip(_ROWS, self._sums[part] / self._counts[part]):
                lines.append(f"  {name:<18}{vx:10.3f}{vy:10.3f}{wz:11.3f}")
        walked = "" if self._counts[part] else ", with no walking"
        ending = f"The run of {self.elapsed:.1f} s ended well{walked}."
        return "\n".join([*lines, self.trouble() or ending])

    def _note_trouble(self, trouble: str) -> None:
        """Only the first is kept, since it is the cause."""
        self._trouble = self._trouble or trouble

    def _on_mode(self, data: bytes) -> None:
        mode = decode_string(data)
        if mode == self._mode:
            return
        was_taking_over = self._mode == Mode.TAKING_OVER.value
        if self._plan and was_taking_over and mode == Mode.IDLE.value:
            self._note_trouble("The takeover failed; the bridge's log above says why.")
        self._mode = mode
        self._mode_since = time.monotonic()

    def _on_fallen(self, data: bytes) -> None:
        self._is_down = cdr.decode(topics.FALLEN.kind, data)["data"]

    def _on_velocity(self, command: Sequence[float]) -> None:
        self._newest[_COMMANDED] = command
        self._commanded_at = time.monotonic()

    def _on_odom(self, data: bytes) -> None:
        self._newest[_ESTIMATED] = _planar(data)

    def _on_truth(self, data: bytes) -> None:
        now = time.monotonic()
        is_walking = self._mode == Mode.WALKING.value
        if self._started is None and self._mode != _UNHEARD:
            self._started = now
        if not is_walking or now - self._commanded_at > _COMMAND_LIFE:
            self._newest[_COMMANDED] = 0.0
        self._newest[_TRUE] = _planar(data)
        self._smooth += _SMOOTHING * (self._newest - self._smooth)
        if is_walking:
            part = 1 if now - self._mode_since > _SETTLING else 0
            self._sums[part] += self._newest
            self._counts[part] += 1
        if self._is_down and self._mode in _UPRIGHT:
            self._note_trouble(f"The robot fell after {self.elapsed:.1f} s.")

    def _on_diagnostics(self, array: DiagnosticArray) -> None:
        bridge = self.full_name("bridge")[1:]
        for status in array.status:
            values = {pair.key: pair.value for pair in status.values}
            fault = values.get("fault", "")
            if status.hardware_id == bridge and fault not in ("", "stop"):
                self._note_trouble(
                    f"The guard '{fault}' stopped the robot after {self.elapsed:.1f} s."
                )
            interruption = values.get("interrupted by", "")
            if status.hardware_id == bridge and interruption:
                self._note_trouble(
                    f"The walk ended after {self.elapsed:.1f} s: {interruption}."
                )

    def _drive(self) -> None:
        assert self._command is not None
        self._send_velocity(encode_twist(self._command))
        self._on_velocity(self._command)

    def _operate(self) -> None:
        """Each step is taken once, so whoever then stops the robot is not overruled."""
        if self._mode == Mode.WALKING.value:
            self._plan.clear()
        if self._call is not None and self._call.done():
            reply = self._call.result()
            self._refusal = "" if reply.success else reply.message
        has_left_idle = self._mode not in (_UNHEARD, Mode.IDLE.value)
        if self._plan and self._plan[0][0] is Action.STAND and has_left_idle:
            self._plan.pop(0)
        if not self._plan:
            return
        action, modes = self._plan[0]
        if self._mode in modes and self.elapsed > 0.2:
            self._call = self._callers[action].call_async(Trigger.Request())
