"""Put an identification into words, and into a parameter file."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np

from legbridge import yaml_files
from legbridge.analysis.identification.excerpt import Excerpt
from legbridge.analysis.identification.identify import Identification
from legbridge.analysis.wording import aligned, joint_label, wrapped
from legbridge.parameter_files import FORMAT_VERSION
from legbridge.parameters import declarations
from legbridge.sim.joints import PER_JOINT, JointParameters

_NODES = ("sim", "check", "trainer")
_DECIMALS = (4, 3, 3)  # of each of PER_JOINT


def describe(excerpt: Excerpt, result: Identification) -> str:
    """The values and their uncertainties, what is unknown, and what the fit gains."""
    name = json.dumps(Path(excerpt.path).name)
    motion = "walking, so only legs in swing are used"
    if excerpt.in_air:
        motion = "legs in the air"
    paragraphs = [
        f"{name}: {excerpt.duration:.1f} s of the robot {excerpt.robot.name} at "
        f"{1 / excerpt.period:.0f} Hz; {motion}; {result.seconds:.1f} s of each joint "
        "fitted.",
        *excerpt.incidents,
        *gain_note(excerpt),
        "",
        *_table(excerpt, result),
        "",
        "+- is a 95 % interval, if the model's masses and the gains are right.",
        *_undetermined(excerpt, result),
        f"Joint error on the part held back: {result.error_before:.4f} rad with the "
        f"starting values, {result.error_after:.4f} rad with these.",
    ]
    return "\n".join(wrapped(paragraphs))


def gain_note(excerpt: Excerpt) -> list[str]:
    """A sentence on the gains if they had to be read from the torques, or none."""
    if not excerpt.gains_fitted:
        return []
    kp = np.median(excerpt.signals.kp)
    kd = np.median(excerpt.signals.kd)
    return [
        f"The recording has no gains; its torques suggest kp {kp:.1f} and kd {kd:.2f}. "
        "--kp and --kd set them."
    ]


def parameter_file(excerpt: Excerpt, result: Identification) -> str:
    """ROS parameter YAML for every node that simulates, under the description."""
    description = f"From legbridge identify.\n{describe(excerpt, result)}"
    rows = result.values[:-1].reshape(3, 12).round(5).tolist()
    joints = {**dict(zip(PER_JOINT, rows)), "delay": round(result.values[-1].item(), 4)}
    section = {"ros__parameters": {"format_version": FORMAT_VERSION, "joints": joints}}
    return yaml_files.dump(dict.fromkeys(_NODES, section), {"": description})


def _table(excerpt: Excerpt, result: Identification) -> list[str]:
    def cell(index: int, decimals: int, factor: float = 1.0) -> str:
        value = factor * result.values[index]
        spread = factor * result.uncertainty[index]
        mark = "" if result.determined[index] else " ?"
        return f"{value:.{decimals}f} +- {spread:.{decimals}f}{mark}"

    declared = declarations(JointParameters)
    titles = [f"{name.replace('_', ' ')}, {declared[name].unit}" for name in PER_JOINT]
    rows = [["", *titles]]
    for joint in range(12):
        cells = [cell(12 * i + joint, decimals) for i, decimals in enumerate(_DECIMALS)]
        rows.append([joint_label(excerpt.robot, joint), *cells])
    rows.append(["delay, ms", cell(-1, 1, 1000), "", ""])
    return aligned(rows)


def _undetermined(excerpt: Excerpt, result: Identification) -> list[str]:
    remedies = ["the legs in the air"] * 3
    if excerpt.in_air:
        sweeps = "slow and fast sweeps of each joint"
        remedies = ["faster motion, such as a sweep up to 4 Hz", sweeps, sweeps]
    determined = result.determined[:-1].reshape(3, 12)
    lines = []
    for name, is_known, remedy in zip(PER_JOINT, determined, remedies):
        unknown = [joint_label(excerpt.robot, i) for i in range(12) if not is_known[i]]
        if unknown:
            joints = ", ".join(unknown) if is_known.any() else "any joint"
            lines.append(f"- {name.replace('_', ' ')} of {joints}: record {remedy}.")
    if not result.determined[-1] and excerpt.is_thinned:
        lines.append("- the delay: record at 200 Hz or more.")
    elif not result.determined[-1]:
        lines.append("- the delay: record targets that change in steps.")
    if not lines:
        return ["The recording determines every value."]
    return [
        "This recording cannot determine the values marked ?:",
        *lines,
        "These are estimated from the other legs and from the model's values.",
    ]
