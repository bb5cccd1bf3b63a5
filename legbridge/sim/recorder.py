"""Record a simulation as the bridge node would, with the truth beside it."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping, Sequence

import numpy as np

from legbridge.control.bridge import Bridge, Output
from legbridge.control.schedule import Schedule
from legbridge.drivers.wire.standard import OdometryEncoder, encode_twist
from legbridge.errors import InputError
from legbridge.events import Event, Level
from legbridge.recording.journal import Journal, describe_run
from legbridge.recording.recorder import Recorder
from legbridge.sim.mapping import WORLD_FRAME
from legbridge.sim.plant import Plant
from legbridge.topics import CMD_VEL, TRUTH, Message

_PERIOD = 0.02  # s, of the truth and of cmd_vel
_EXACT = np.zeros((6, 6))


def encode_truth(encoder: OdometryEncoder, time: float, plant: Plant) -> bytes:
    motion = (plant.position, plant.quaternion, plant.velocity, plant.angular_velocity)
    return encoder.encode(time, *motion, _EXACT, _EXACT)


class SimRecorder:
    """The node's recorder, in simulated time. Trouble raises `InputError`."""

    def __init__(self, bridge: Bridge, estimator: object, path: str | Path) -> None:
        self._estimator = estimator
        metadata = {**describe_run(bridge, estimator), "time_ns": 0}
        self._recorder = Recorder(path, None, metadata, _refuse, in_background=False)
        self._journal = Journal(bridge, self._recorder, _full_name)
        self._add_truth = self._journal.channel(TRUTH)
        self._add_velocity = self._journal.channel(CMD_VEL)
        self._encoder = OdometryEncoder(WORLD_FRAME, "true_base")
        self._schedule = Schedule(_PERIOD)
        self._journal.on_mode(0, bridge.mode.value)

    def on_messages(self, now: float, messages: Sequence[Message]) -> None:
        for topic, data in messages:
            if topic in self._journal.messages:
                self._journal.messages[topic](_nanoseconds(now), data)

    def on_output(self, now: float, output: Output) -> None:
        self._journal.on_step(_nanoseconds(now), output)

    def on_events(self, now: float, events: Sequence[Event]) -> None:
        for event in events:
            self._journal.on_event(_nanoseconds(now), event)

    def on_step(
        self, now: float, plant: Plant, command: Sequence[float] | None
    ) -> None:
        if self._schedule.is_due(now):
            self._add_truth(_nanoseconds(now), encode_truth(self._encoder, now, plant))
            if command is not None:
                self._add_velocity(_nanoseconds(now), encode_twist(command))
            self._recorder.write()

    def on_parameters(
        self, now: float, bridge: Bridge, changes: Mapping[str, Any]
    ) -> None:
        description = describe_run(bridge, self._estimator)
        self._recorder.describe(time_ns=_nanoseconds(now), **description)
        for name, value in changes.items():
            event = Event(now, Level.OK, "parameter", f"{name} is now {value}")
            self.on_events(now, [event])

    def close(self) -> None:
        self._recorder.close()


def _refuse(problem: str) -> None:
    raise InputError(problem)


def _nanoseconds(time: float) -> int:
    return round(time * 1e9)


def _full_name(name: str) -> str:
    return "/" + name.replace("~", "bridge").lstrip("/")
