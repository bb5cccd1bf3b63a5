"""Generate the reference pages and parameter files: python test/reference_pages.py"""

import json
from pathlib import Path

import numpy as np

from legbridge import topics as t
from legbridge import yaml_files
from legbridge.analysis.check.parameters import CheckParameters
from legbridge.control.modes import Mode
from legbridge.control.parameters import BridgeParameters, own_values
from legbridge.control.watchdog import WatchdogParameters
from legbridge.drivers.unitree import topics as u
from legbridge.parameter_files import FORMAT_VERSION
from legbridge.parameters import declarations
from legbridge.robot import Robot
from legbridge.ros import telemetry
from legbridge.sim.parameters import SimParameters
from legbridge.train.parameters import TrainParameters

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"
TEMPLATES = ROOT / "test/reference"
SETS = {
    "bridge": (BridgeParameters, "config/bridge.yaml"),
    "watchdog": (WatchdogParameters, "config/bridge.yaml"),
    "sim": (SimParameters, "config/sim.yaml"),
    "trainer": (TrainParameters, "config/train.yaml"),
    "check": (CheckParameters, "config/check.yaml"),
}
_FROM_ROBOT = (u.LOWSTATE, u.LOWCMD, u.SPORT_STATE, *u.RESPONSES.values())
_TO_ROBOT = (u.LOWCMD, *u.REQUESTS.values())
_TELEMETRY = (
    *(t.ODOM, t.TF, t.TF_STATIC, t.JOINT_STATES, t.IMU, t.CONTACTS, t.BATTERY),
    *(t.DESCRIPTION, t.DIAGNOSTICS, t.MODE, t.FAULT, t.ACTIVE_POLICY, t.POLICIES),
    *telemetry.ENCODERS,
)
TOPICS = {
    "bridge": (
        (*_FROM_ROBOT, t.CMD_VEL, t.JOY, t.BUNDLE, t.WATCHDOG_STATUS, t.TRUTH),
        (*_TO_ROBOT, *_TELEMETRY, t.HEARTBEAT),
    ),
    "watchdog": ((t.HEARTBEAT,), (u.LOWCMD, t.WATCHDOG_STATUS)),
    "sim": (
        (*_TO_ROBOT, t.PRESS, u.LOWSTATE),
        (*_FROM_ROBOT, t.TRUTH, t.FALLEN, t.CLOCK, t.MAP, t.MAP_POSE),
    ),
    "trainer": ((), (t.BUNDLE, t.DIAGNOSTICS)),
}
"""What each node reads and writes on a Go2. A test holds the running nodes to this."""
SERVICES = {
    "stand": "Take the robot over and stand up; or stop walking, and stand or balance.",
    "walk": "Start the policy. During a takeover or a rise, it starts after that.",
    "lie_down": "Lie down, and hand the robot back to its built-in controller.",
    "stop": "Emergency stop: damping, latched.",
    "reset": "Clear the latch.",
    "stand_and_wait": "As `stand`, but it answers once the robot stands, or fails to.",
    "walk_and_wait": "As `walk`, but it answers once the policy runs.",
    "lie_down_and_wait": "As `lie_down`, but it answers once the robot is handed back.",
    "start_recording": "Record to a new file, whose path is the answer.",
    "stop_recording": "Finish the recording.",
}
_NOTICE = (
    "<!-- Generated from the declarations by `python test/reference_pages.py`. -->"
)


def _table(heads, rows):
    lines = [heads, ["---"] * len(heads), *rows]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |"
        for line in lines
    )


def _on_a_go2(name, declaration):
    if not declaration.shares:
        return ""
    go2 = Robot.load()
    own = np.ravel({**own_values(go2), "kd": go2.gains.damping_kd}[name])
    low, high = declaration.shares
    ranges = dict.fromkeys(f"{low * one:.3g} to {high * one:.3g}" for one in own)
    return f": {', '.join(ranges)} on a Go2"


def parameters_page():
    parts = [f"{_NOTICE}\n{(TEMPLATES / 'parameters.md').read_text()}"]
    for node in ("bridge", "watchdog", "sim"):
        kind, config = SETS[node]
        rows = [
            (
                f"`{name}`",
                f"`{json.dumps(one.default)}` {one.unit}".strip(),
                one.bounds + _on_a_go2(name, one),
                one.meaning + " Live." * one.live,
            )
            for name, one in declarations(kind).items()
        ]
        table = _table(("Name", "Default", "Bounds", "Meaning"), rows)
        parts.append(f"## {node}\n\nShipped in [{config}](../{config}).\n\n{table}\n")
    return "\n".join(parts)


def topics_page():
    def users(topic, side):
        return ", ".join(node for node, sides in TOPICS.items() if topic in sides[side])

    every = dict.fromkeys(
        topic for sides in TOPICS.values() for side in sides for topic in side
    )
    rows = [
        (
            f"`{one.name}`",
            one.kind,
            users(one, 1),
            users(one, 0),
            one.meaning + " Latched." * one.latched,
        )
        for one in every
    ]
    table = _table(("Topic", "Type", "Written by", "Read by", "Meaning"), rows)
    services = _table(
        ("Bridge service", "Effect"),
        [(f"`~/{one}`", text) for one, text in SERVICES.items()],
    )
    modes = ", ".join(f"`{mode.value}`" for mode in Mode)
    template = (TEMPLATES / "topics.md").read_text()
    page = template.format(topics=table, services=services, modes=modes)
    return f"{_NOTICE}\n{page}"


def parameter_file(*nodes):
    header = (
        f"Every parameter of the {' and the '.join(nodes)}, at its default. Your own "
        "file needs only those that you change. `ros2 param set` can change those "
        "marked live. `python test/reference_pages.py` writes this file."
    )
    document, comments = {}, {"": header}
    for node in nodes:
        values = {"format_version": FORMAT_VERSION}
        document[node] = {"ros__parameters": values}
        for name, declared in declarations(SETS[node][0]).items():
            group, _, last = name.rpartition(".")
            (values.setdefault(group, {}) if group else values)[last] = declared.default
            notes = [
                f"In {declared.unit}." * bool(declared.unit),
                "Live." * declared.live,
            ]
            meaning = " ".join(filter(None, [declared.meaning, *notes]))
            comments[f"{node}.ros__parameters.{name}"] = meaning
    return yaml_files.dump(document, comments)


PAGES = {
    DOCS / "parameters.md": parameters_page,
    DOCS / "topics.md": topics_page,
    ROOT / "config/bridge.yaml": lambda: parameter_file("bridge", "watchdog"),
    ROOT / "config/sim.yaml": lambda: parameter_file("sim"),
    ROOT / "config/train.yaml": lambda: parameter_file("trainer"),
}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page(), encoding="utf-8")
