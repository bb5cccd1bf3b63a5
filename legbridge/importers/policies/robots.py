"""Decide which robot a policy is for. Many robots share Unitree's joint names."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple, Sequence

from legbridge.errors import InputError
from legbridge.importers.policies.joints import not_twelve_joints
from legbridge.robot import Robot, shipped_names
from legbridge.robot.names import words

_OTHER_QUADRUPEDS = (
    *("a2", "aliengo", "b1", "laikago", "anymal", "barkour", "cheetah", "cyberdog"),
    *("lite2", "lite3", "magicdog", "pupper", "solo12", "spot", "x20", "x30"),
)
_OTHER_KINDS = ("go2w", "b2w", "m20", "g1", "h1", "cassie", "tita")
_PATH_PARTS = 4  # as in rough_a1/exported/policies/policy_1.pt


class Mention(NamedTuple):
    """What a file says about its robot."""

    source: Path
    text: str
    is_name: bool = False
    """Whether `text` is a robot's name for certain."""
    is_task: bool = False
    """Whether it is only the name of a task, which is often copied from another."""


class RobotChoice(NamedTuple):
    robot: Robot
    reason: str
    warnings: tuple[str, ...] = ()
    source: Path | None = None


def model_in(text: str) -> str | None:
    """The known robot that a name or path mentions. A path's end counts most."""
    known = {*shipped_names(), *_OTHER_QUADRUPEDS, *_OTHER_KINDS}
    for part in reversed(re.split(r"[/\\]", text)):
        joined = " ".join(words(part)).replace("unitree", "")
        joined = re.sub(r"\b(go2|b2) (w|wheel\w*)\b", r"\1w", joined)
        joined = re.sub(r"\b(go[12])(?=[a-vx-z])", r"\1 ", joined)  # as in go2rough
        found = known.intersection(joined.split())
        if len(found) == 1:
            return found.pop()
    return None


def choose_robot(
    stated: RobotChoice | None, mentions: Sequence[Mention], weights: Path
) -> RobotChoice:
    """The robot that the user has `stated`, or the one that the files name."""
    firm = [mention for mention in mentions if not mention.is_task]
    if stated or any(mention.is_name or model_in(mention.text) for mention in firm):
        mentions = firm
    for mention in mentions:
        model = model_in(mention.text)
        if model in _OTHER_KINDS:
            raise not_twelve_joints(f"{mention.source}: it names the robot {model}")
    choice = stated or _named(mentions) or _assumed(mentions, weights)
    for mention in mentions:
        _require_agreement(choice, mention)
    return choice


def _named(mentions: Sequence[Mention]) -> RobotChoice | None:
    for mention in mentions:
        name = model_in(mention.text)
        if name in shipped_names():
            return RobotChoice(Robot.load(name), f"named in {mention.source}")
        if name or mention.is_name:
            raise InputError(
                f"{mention.source}: the policy is for the robot "
                f"{name or mention.text!r:.60}, which is not one of "
                f"{', '.join(shipped_names())}; give its YAML, URDF or MJCF file with "
                "--robot"
            )
    return None


def _assumed(mentions: Sequence[Mention], weights: Path) -> RobotChoice:
    robot = Robot.load()
    remedy = f"The bundle is for a {robot.name}; if that is wrong, give --robot"
    warnings = [
        f"{mention.source.name} has {mention.text!r:.100}, which names no known "
        f"robot. {remedy}"
        for mention in mentions
        if not mention.is_task
    ]
    model = model_in("/".join(weights.absolute().parts[-_PATH_PARTS:]))
    if model not in (None, robot.name):
        warnings = [f"the path of the weights mentions the robot {model}. {remedy}"]
    reason = "assumed, since no file names one; --robot chooses another"
    return RobotChoice(robot, reason, tuple(warnings))


def _require_agreement(choice: RobotChoice, mention: Mention) -> None:
    robot = choice.robot
    model = model_in(mention.text)
    if model in shipped_names():
        robot.require_same_legs(Robot.load(model), str(mention.source))
    elif model and model_in(robot.name) not in (None, model):
        raise InputError(
            f"{mention.source} is for the robot {model}, not {robot.name} "
            f"({choice.reason}); give that robot's file with --robot"
        )
