"""Choose which topics of a bag are the robot's states, its commands and so on."""

from __future__ import annotations

import logging
from typing import Mapping, NamedTuple

from legbridge.analysis.logs import sources as unitree
from legbridge.analysis.logs.bags import Topic
from legbridge.analysis.logs.layout import ReadOptions
from legbridge.analysis.logs.sources import POSE_PATHS
from legbridge.drivers.joint_state.readings import IMU, JOINT_STATE
from legbridge.errors import InputError, unknown_name
from legbridge.recording import format

TRUTH = "sim/truth"
"""The simulator's true motion, in the robot's namespace."""
_HARDWARE = "hardware/"
_TWISTS = ("geometry_msgs/Twist", "geometry_msgs/TwistStamped")
_log = logging.getLogger(__name__)


class TopicChoice(NamedTuple):
    states: str
    imu: str | None
    """Only beside JointState."""
    motor_commands: str | None
    velocity_commands: str | None
    steps: str | None
    events: str | None
    modes: str | None
    reference: str | None


def choose(topics: Mapping[str, Topic], options: ReadOptions) -> TopicChoice:
    """The busiest topic of states, and what belongs with it."""
    states, imu = _states(topics, options)
    namespace = states[: states.rfind("/") + 1]
    for folder in ("lf/", _HARDWARE):
        if namespace.endswith("/" + folder):
            namespace = namespace[: -len(folder)]

    def own(*kinds: str, ending: str = "") -> str | None:
        for name in _of(topics, *kinds):
            if name.startswith(namespace) and name.endswith(ending):
                return name
        return None

    events = own("std_msgs/String", ending="/events")
    mode = own("std_msgs/String", ending="bridge/mode")
    return TopicChoice(
        states,
        imu,
        motor_commands=own(unitree.COMMAND) or own(format.MOTOR_COMMAND),
        velocity_commands=own(*_TWISTS, ending="cmd_vel"),
        steps=own(format.POLICY_STEP),
        events=events,
        modes=mode if events or own(format.POLICY_STEP) else None,
        reference=_reference(topics, namespace, options.reference),
    )


def _of(topics: Mapping[str, Topic], *kinds: str) -> list[str]:
    """The topics of these types, with the busiest first."""
    names = [name for name in topics if topics[name].kind in kinds]
    return sorted(names, key=lambda name: -topics[name].messages)


def _states(
    topics: Mapping[str, Topic], options: ReadOptions
) -> tuple[str, str | None]:
    joint_states = _hardware_topics(topics, JOINT_STATE) if _of(topics, IMU) else []
    candidates = _of(topics, unitree.STATE) or joint_states
    if options.state_topic:
        names = _of(topics, unitree.STATE, JOINT_STATE)
        candidates = [_named("--state-topic", options.state_topic, names)]
    if not candidates:
        found = ", ".join(sorted(topics)[:10]) or "none that can be read"
        raise InputError(
            f"has no {unitree.STATE} messages, nor both {JOINT_STATE} and {IMU} (its "
            f"topics: {found}); record /lowstate, or the joint states and the IMU"
        )
    states, *others = candidates
    # Unitree repeats its topics at a low rate under lf/.
    if any("lf/" not in name for name in others):
        _log.warning(
            "warning: several topics carry states; reading %s, unless --state-topic "
            "names another",
            states,
        )
    if topics[states].kind == JOINT_STATE:
        return states, _imu(topics, options.imu_topic)
    if options.imu_topic:
        raise InputError(f"{states} has the IMU in it; leave out --imu-topic")
    return states, None


def _imu(topics: Mapping[str, Topic], wanted: str | None) -> str:
    """A lidar's or a camera's IMU gives sound readings too, so we never guess."""
    if wanted:
        return _named("--imu-topic", wanted, _of(topics, IMU))
    names = _hardware_topics(topics, IMU)
    if not names:
        raise InputError(f"has no {IMU} messages; record the IMU too")
    if len(names) > 1:
        flags = " or ".join(f"--imu-topic {name}" for name in sorted(names))
        raise InputError(f"has several IMUs; name the trunk's with {flags}")
    return names[0]


def _hardware_topics(topics: Mapping[str, Topic], kind: str) -> list[str]:
    """The driver's input, in preference to the copy that the bridge publishes."""
    names = _of(topics, kind)
    return [name for name in names if _HARDWARE in name] or names


def _reference(
    topics: Mapping[str, Topic], namespace: str, wanted: str | None
) -> str | None:
    candidates = _of(topics, unitree.SPORT_STATE, *POSE_PATHS)
    if wanted is not None:
        if not candidates:
            raise InputError(
                "has no odometry, pose or sport-mode topic; leave out --reference"
            )
        return _named("reference topic", wanted, candidates)
    if namespace + TRUTH in candidates:
        return namespace + TRUTH
    # The bridge publishes its own estimate on odom, and that proves nothing.
    outside = [name for name in _of(topics, *POSE_PATHS) if name != f"{namespace}odom"]
    sport = _of(topics, unitree.SPORT_STATE)
    usable = [name for name in sport if name.startswith(namespace)]
    if not usable and len(outside) == 1:
        return outside[0]
    if outside:
        _log.warning("note: --reference can choose %s", " or ".join(outside))
    return usable[0] if usable else None


def _named(what: str, wanted: str, candidates: list[str]) -> str:
    for name in candidates:
        if name.lstrip("/") == wanted.lstrip("/"):
            return name
    raise unknown_name(what, wanted, candidates)
