"""Carry out the moves of ``legbridge drive`` on a simulated robot."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Callable, Sequence

from legbridge.control.modes import Action, Mode
from legbridge.errors import InputError, LegbridgeError
from legbridge.files.text import decode_text
from legbridge.rotations import heading
from legbridge.teleop.pilot import DriveFailure, Pose, Sight
from legbridge.teleop.script import parse
from legbridge.teleop.script_pilot import ScriptPilot

if TYPE_CHECKING:
    from legbridge.sim.lockstep import Lockstep

_PERIOD = 0.02  # s


def drive(
    loop: Lockstep, run: Callable[[float], None], script: str | Path | Sequence[str]
) -> list[str]:
    """A line on each finished move. `run` advances `loop` by some seconds.

    As with the command, a robot that began to walk for the script stands after it.
    """
    pilot = ScriptPilot(parse(_text(script)))
    try:
        return _obey(pilot, loop, run)
    except DriveFailure as failure:
        raise LegbridgeError(str(failure)) from None
    finally:
        loop.command = None
        loop.bridge.on_cmd_vel((0.0, 0.0, 0.0), loop.time)
        if pilot.began_walk and loop.bridge.mode is Mode.WALKING:
            loop.act(Action.STAND)
            while loop.bridge.mode is Mode.STOPPING:
                run(_PERIOD)


def _obey(
    pilot: ScriptPilot, loop: Lockstep, run: Callable[[float], None]
) -> list[str]:
    notes = []
    reply = None
    while True:
        odometry = loop.bridge.estimation.odometry
        x, y, _ = odometry.position.tolist()
        pose = Pose(x, y, heading(odometry.quaternion))
        orders = pilot.tick(Sight(loop.time, loop.bridge.mode, pose, reply))
        if orders.note:
            notes.append(orders.note)
        if orders.finished:
            return notes
        loop.command = orders.velocity
        reply = loop.act(orders.action) if orders.action else None
        run(_PERIOD)


def _text(script: str | Path | Sequence[str]) -> str:
    if isinstance(script, str):
        return script
    if not isinstance(script, Path):
        return "\n".join(map(str, script))
    try:
        return decode_text(script.expanduser().read_bytes())
    except OSError as error:
        raise InputError(
            f"{script}: cannot be read ({error.strerror}); give a file of moves"
        ) from None
