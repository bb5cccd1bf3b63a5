"""Record a run in lockstep as the bridge node would, with the truth beside it."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

import numpy as np

from legbridge.control.schedule import Schedule
from legbridge.events import Event, Level
from legbridge.logs.channels import DirectRecorder
from legbridge.logs.journal import Journal, describe_run
from legbridge.sim.lockstep import Lockstep
from legbridge.sim.mapping import WORLD_FRAME
from legbridge.sim.plant import Plant
from legbridge.wire.standard import OdometryEncoder, encode_twist
from legbridge.wire.topics import CMD_VEL, TRUTH

_PERIOD = 0.02  # s, of the truth and of cmd_vel
_EXACT = np.zeros((6, 6))


def encode_truth(encoder: OdometryEncoder, time: float, plant: Plant) -> bytes:
    motion = (plant.position, plant.quaternion, plant.velocity, plant.angular_velocity)
    return encoder.encode(time, *motion, _EXACT, _EXACT)


class Tape:
    def __init__(self, loop: Lockstep, path: str | Path) -> None:
        self._loop = loop
        self._recorder = DirectRecorder(path, self._description())
        self._journal = Journal(loop.bridge, self._recorder, _full_name)
        self._add_truth = self._journal.channel(TRUTH)
        self._add_velocity = self._journal.channel(CMD_VEL)
        self._encoder = OdometryEncoder(WORLD_FRAME, "true_base")
        self._schedule = Schedule(_PERIOD)
        self._events = 0
        self._journal.on_mode(self._time, loop.bridge.mode.value)
        loop.listener = self._on_message

    def on_step(self) -> None:
        loop = self._loop
        time = self._time
        if loop.output:
            self._journal.on_step(time, loop.output)
        for event in loop.events[self._events :]:
            self._journal.on_event(time, event)
        self._events = len(loop.events)
        if self._schedule.is_due(loop.time):
            truth = encode_truth(self._encoder, loop.time, loop.simulated.plant)
            self._add_truth(time, truth)
            if loop.command is not None:
                self._add_velocity(time, encode_twist(loop.command))

    def on_parameters(self, changes: Mapping[str, Any]) -> None:
        self._recorder.describe(time_ns=self._time, **self._description())
        for name, value in changes.items():
            message = f"{name} is now {value}"
            event = Event(self._loop.time, Level.OK, "parameter", message)
            self._journal.on_event(self._time, event)

    def close(self) -> None:
        self._loop.listener = None
        self._recorder.close()

    @property
    def _time(self) -> int:
        return round(self._loop.time * 1e9)

    def _description(self) -> dict[str, Any]:
        return describe_run(self._loop.bridge, self._loop.models.estimator)

    def _on_message(self, topic: str, data: bytes) -> None:
        if topic in self._journal.messages:
            self._journal.messages[topic](self._time, data)


def _full_name(name: str) -> str:
    return "/" + name.replace("~", "bridge").lstrip("/")
