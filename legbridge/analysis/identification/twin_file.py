"""Put a twin into words, and into a parameter file."""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import Sequence

import numpy as np

from legbridge import yaml_files
from legbridge.analysis.identification.excerpt import Excerpt
from legbridge.analysis.identification.twin import Fitted, RecordingFit, Twin
from legbridge.analysis.wording import aligned, joint_label, wrapped
from legbridge.parameter_files import FORMAT_VERSION
from legbridge.parameters import declarations
from legbridge.robot import Robot
from legbridge.sim.joints import PER_JOINT, JointParameters

_NODES = ("sim", "check", "trainer")
_DECIMALS = (4, 3, 3)  # of each of PER_JOINT
_DIRECTIONS = ("forwards", "leftwards", "upwards")
_SWEEP = "record the controller sweep on the hanging robot"


def describe(excerpts: Sequence[Excerpt], twin: Twin) -> str:
    """The values and their uncertainties, what is unknown, and what the fit gains."""
    robot = excerpts[0].robot
    paragraphs = []
    for excerpt, result in zip(excerpts, twin.recordings):
        paragraphs += [_recording(excerpt, result), *excerpt.incidents]
        paragraphs += gain_note(excerpt)
    paragraphs += ["", *_body_table(twin), "", *_joint_table(robot, twin), ""]
    paragraphs.append(
        "+- is a 95 % interval, if the gains are right, and the model's masses within "
        "5 %."
    )
    return "\n".join(wrapped([*paragraphs, *_undetermined(excerpts, twin)]))


def gain_note(excerpt: Excerpt) -> list[str]:
    """A sentence on the gains if they had to be read from the torques, or none."""
    if not (excerpt.gains_fitted and excerpt.commands):
        return []
    kp = np.median(excerpt.commands.kp)
    kd = np.median(excerpt.commands.kd)
    return [
        f"The recording has no gains; its torques suggest kp {kp:.1f} and kd {kd:.2f}. "
        "--kp and --kd set them."
    ]


def parameter_file(excerpts: Sequence[Excerpt], twin: Twin) -> str:
    """ROS parameter YAML for every node that simulates, under the description."""
    description = f"From legbridge identify.\n{describe(excerpts, twin)}"
    values = {
        "joints": dataclasses.asdict(twin.joint_parameters()),
        "world": dataclasses.asdict(twin.body_parameters()),
    }
    section = {"ros__parameters": {"format_version": FORMAT_VERSION, **values}}
    return yaml_files.dump(dict.fromkeys(_NODES, section), {"": description})


def _recording(excerpt: Excerpt, result: RecordingFit) -> str:
    motion = f"{result.walking_seconds:.1f} s of walking"
    if excerpt.in_air:
        motion = f"{result.free_seconds:.1f} s with the legs in the air"
    text = (
        f"{json.dumps(Path(excerpt.path).name)}: {excerpt.duration:.1f} s of the robot "
        f"{excerpt.robot.name} at {1 / excerpt.period:.0f} Hz, of which {motion} are "
        "fitted."
    )
    if not result.free_seconds:
        return f"{text} Its feet hardly leave the ground."
    return (
        f"{text} The error of a free joint's torque is {result.error_before:.2f} N m "
        f"with the model's own values, and {result.error_after:.2f} N m with these."
    )


def _cell(fitted: Fitted, decimals: int, factor: float = 1.0) -> str:
    """The interval is rounded outwards."""
    value = round(factor * fitted.value, decimals) + 0.0
    spread = factor * fitted.uncertainty + abs(value - factor * fitted.value)
    spread = np.ceil(spread * 10**decimals) / 10**decimals
    mark = "" if fitted.is_determined else " ?"
    return f"{value:.{decimals}f} +- {spread:.{decimals}f}{mark}"


def _body_table(twin: Twin) -> list[str]:
    return aligned(
        [
            ["motor strength, %", _cell(twin.strength, 1, 100)],
            ["payload, kg", _cell(twin.payload, 2)],
            ["weight over strength, times the model's", _cell(twin.load, 3)],
            *(
                [f"trunk's centre of mass moved {direction}, mm", _cell(shift, 0, 1000)]
                for direction, shift in zip(_DIRECTIONS, twin.centre_shift)
            ),
            ["delay, ms", _cell(twin.delay, 1, 1000)],
        ]
    )


def _joint_table(robot: Robot, twin: Twin) -> list[str]:
    declared = declarations(JointParameters)
    titles = [f"{name.replace('_', ' ')}, {declared[name].unit}" for name in PER_JOINT]
    rows = [["", *titles]]
    for joint, values in enumerate(zip(*twin.joints.values())):
        rows.append([joint_label(robot, joint), *map(_cell, values, _DECIMALS)])
    return aligned(rows)


def _undetermined(excerpts: Sequence[Excerpt], twin: Twin) -> list[str]:
    has_sweep = any(excerpt.in_air for excerpt in excerpts)
    has_walk = not all(excerpt.in_air for excerpt in excerpts)
    remedy = "sweep each joint, both slowly and fast" if has_sweep else _SWEEP
    lines = []
    if not twin.load.is_determined:
        length = "more walking, at 200 Hz or more" if has_walk else "a walk too"
        lines.append(f"- the weight over the strength: record {length}.")
    elif not (twin.strength.is_determined and twin.payload.is_determined):
        lines.append(
            "- strength and payload. Only the ratio of weight to strength is known, "
            "and the joints' values scale with both. The file keeps that ratio, so it "
            f"behaves like the robot. To tell them apart, {remedy}."
        )
    if has_walk and not all(one.is_determined for one in twin.centre_shift):
        lines.append("- the centre of mass: record starts, stops and sideways steps.")
    for name, values in twin.joints.items():
        unknown = [
            joint_label(excerpts[0].robot, joint)
            for joint, value in enumerate(values)
            if not value.is_determined
        ]
        if unknown:
            joints = ", ".join(unknown) if len(unknown) < 12 else "any joint"
            lines.append(f"- {name.replace('_', ' ')} of {joints}: {remedy}.")
    if not twin.delay.is_determined:
        lines.append("- the delay: record at 500 Hz, with the torques.")
    if not lines:
        return ["Every value is determined."]
    return [
        "The values marked ? are not determined:",
        *lines,
        "These are estimated from the other legs and from the model's values.",
    ]
