"""The flags of ``legbridge import`` that state what a policy's files do not."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from legbridge.errors import InputError, unknown_name
from legbridge.importers.policies.configs.conventions import STOCK_GRIDS
from legbridge.importers.policies.draft import Overrides, stated
from legbridge.importers.policies.hips import FLIPS
from legbridge.importers.policies.joints import ORDERS
from legbridge.policy.terms import History
from legbridge.robot import Robot
from legbridge.validation import number

_PER_JOINT = {
    "default_pose": "the default pose, rad",
    "kp": "the stiffness, N m/rad",
    "kd": "the damping, N m s/rad",
    "action_scale": "rad per unit of action",
    "action_offset": "the targets at zero action if they are not the default pose, rad",
}
_NETWORK = ("activation", "distribution", "action_output", "latent")


def path(text: str) -> Path:
    return Path(text).expanduser()


def add_overrides(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--robot",
        metavar="NAME|FILE",
        help="a shipped robot, or a YAML, URDF or MJCF file (default: the one that "
        "the policy's files name, or else go2)",
    )
    parser.add_argument(
        "--get-up",
        action="store_true",
        help="mark the bundle as a policy that gets a fallen robot up",
    )
    precedence = "These win over every file and preset."
    _add_action(parser.add_argument_group("the action", precedence))
    _add_observation(parser.add_argument_group("the observation", precedence))
    _add_network(parser.add_argument_group("the network"))


def _add_action(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--joint-order",
        metavar="ORDER",
        help=f"{', '.join(ORDERS)}, or twelve names with commas between",
    )
    group.add_argument("--rate", type=float, metavar="HZ", help="policy steps a second")
    for key, meaning in _PER_JOINT.items():
        group.add_argument(
            f"--{key.replace('_', '-')}",
            type=float,
            nargs="+",
            metavar="X",
            help=f"{meaning}: one value, three (hip, thigh, calf), or twelve in the "
            "policy's joint order",
        )
    group.add_argument(
        "--flip-hips",
        choices=FLIPS,
        help="mirror the hips' default angles, mirror them in the observation only, "
        "or reverse the hips' axes",
    )
    group.add_argument(
        "--command-ranges",
        type=float,
        nargs=6,
        metavar="X",
        help="the lowest and highest vx and vy (m/s) and yaw rate (rad/s) in training",
    )


def _add_observation(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--observation",
        metavar="TERM,...",
        help="the terms in order; those that the files have keep their scales",
    )
    group.add_argument(
        "--observed-joint-order",
        metavar="ORDER",
        help="the order in which joints are observed, if it is not --joint-order",
    )
    words = ", ".join("|".join(choices) for choices in History.CHOICES.values())
    repeated = {
        "--term": (
            "THEIRS=OURS[:SIZE]",
            "what one of the trainer's terms is; `external` if you will supply it",
        ),
        "--scale": ("TERM=X[,...]", "a term's scale"),
        "--history": ("WORD,...", f"any of: the number of steps, {words}"),
    }
    for flag, (form, meaning) in repeated.items():
        group.add_argument(
            flag, action="append", default=[], metavar=form, help=meaning
        )
    group.add_argument(
        "--gait-period", type=float, metavar="S", help="the period of the gait clock"
    )
    group.add_argument(
        "--stand-below",
        type=float,
        metavar="X",
        help="the command's norm under which the gait clock stops",
    )
    group.add_argument(
        "--scan-grid",
        choices=STOCK_GRIDS,
        help="give a height scan this trainer's stock grid of 187 points",
    )
    group.add_argument(
        "--flat-ground",
        action="store_true",
        help="fill in a height scan as level ground, so that it needs no elevation map",
    )


def _add_network(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--action-output",
        metavar="NAME|N",
        help="the output that is the action, by name or by position from 0",
    )
    group.add_argument(
        "--encoder",
        type=path,
        metavar="FILE",
        help="a first network, such as an adaptation module, whose latent SOURCE takes",
    )
    group.add_argument(
        "--latent",
        choices=("first", "last"),
        help="where the encoder's latent stands in the input of SOURCE (default: last)",
    )
    group.add_argument(
        "--activation", metavar="NAME", help="a checkpoint's activation, such as elu"
    )
    group.add_argument(
        "--distribution",
        choices=("gaussian", "beta"),
        help="that of a checkpoint with two outputs for each action",
    )
    group.add_argument(
        "--normaliser",
        type=path,
        metavar="FILE",
        help="the VecNormalize pickle of a Stable-Baselines3 checkpoint",
    )


def read_overrides(arguments: argparse.Namespace) -> Overrides:
    values: dict[str, Any] = {
        key: getattr(arguments, key) for key in (*_PER_JOINT, *_NETWORK)
    }
    values["joints"] = _order(arguments.joint_order)
    values["history"] = dict(map(_history_word, _listed(",".join(arguments.history))))
    if arguments.get_up:
        values["purpose"] = "get-up"
    if arguments.rate is not None:
        values["period"] = 1 / number("--rate", arguments.rate, 5, 500, "Hz")
    ends = arguments.command_ranges
    if ends:
        values["command_ranges"] = list(zip(ends[::2], ends[1::2]))
    scales = {
        name: [number(f"--scale {name}", word) for word in _listed(text)]
        for name, text in _assignments("--scale", arguments.scale).items()
    }
    return Overrides(
        values=stated(values),
        robot=Robot.load(arguments.robot) if arguments.robot else None,
        observation=_listed(arguments.observation or ""),
        observed_joints=_order(arguments.observed_joint_order),
        terms=_assignments("--term", arguments.term),
        scales=scales,
        gait_period=arguments.gait_period,
        stand_below=arguments.stand_below,
        flip_hips=arguments.flip_hips,
        flat_ground=arguments.flat_ground,
        scan_grid=arguments.scan_grid,
        encoder=arguments.encoder,
        normaliser=arguments.normaliser,
    )


def _listed(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _order(text: str | None) -> str | list[str] | None:
    return _listed(text) if text and "," in text else text


def _assignments(flag: str, words: list[str]) -> dict[str, str]:
    for word in words:
        if "=" not in word:
            raise InputError(f"{flag} takes NAME=VALUE, not {word!r}")
    return dict(word.split("=", 1) for word in words)


def _history_word(word: str) -> tuple[str, str]:
    """The field of the history that `word` sets, and its value."""
    if word.isdigit():
        return "length", word
    keys = {choice: key for key, words in History.CHOICES.items() for choice in words}
    choice = word.replace("-", "_")
    if choice not in keys:
        raise unknown_name("word in --history,", word, keys)
    return keys[choice], choice
