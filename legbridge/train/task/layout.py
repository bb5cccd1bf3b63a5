"""What the actor and the critic see, and how it looks in a left-right mirror."""

from __future__ import annotations

import dataclasses
from typing import Iterable, NamedTuple, Sequence

import numpy as np

from legbridge.errors import InputError, unknown_name
from legbridge.policy.contract import Contract
from legbridge.policy.terms import Grid, History, Term
from legbridge.robot import Robot
from legbridge.train.parameters import TrainParameters
from legbridge.train.task_parameters import ObservationParameters, weighted_names
from legbridge.train.terms import OBSERVATION_TERMS

OTHER_SIDE = [1, 0, 3, 2]
"""For each leg, the one beside it."""
_SCAN_X = np.linspace(-0.45, 0.75, 9)  # m, on a Go2
_SCAN_Y = np.array([-0.2, 0, 0.2])
_SCAN_SIZE = len(_SCAN_X) * len(_SCAN_Y)
BUILT_IN = (
    *ObservationParameters.terms,
    "acceleration",
    "joint_torque",
    "height_scan",
)
"""The terms of a contract that the trainer can give a policy."""
PRIVILEGED = (
    "floor_normal",
    "ground",
    "ground_ahead",
    "foot_height",
    "contact",
    "traits",
    "height",
    "episode",
)
"""What the critic sees after the usual terms, which it gets without noise."""


def scan_grid(robot: Robot) -> Grid:
    length = robot.scale.length
    return Grid(tuple(length * _SCAN_X), tuple(length * _SCAN_Y), fastest="y")


def is_symmetric(robot: Robot) -> bool:
    """Whether the robot's two sides, and its standing pose, mirror each other."""
    pose = robot.standing_pose
    return bool(
        robot.mirror and np.allclose(robot.mirror.angles(pose), pose, atol=0.02)
    )


class _Image(NamedTuple):
    """The mirror image of values x is ``x[order] * sign``."""

    order: Sequence[int]
    sign: Sequence[float]


def _images(robot: Robot) -> dict[str, _Image]:
    vector = _Image([0, 1, 2], [1, -1, 1])
    feet = _Image(OTHER_SIDE, [1] * 4)
    joints = _Image(range(12), [1] * 12)
    if robot.mirror:
        joints = _Image(list(robot.mirror.order), list(robot.mirror.sign))
    across = np.arange(_SCAN_SIZE).reshape(-1, 3)[:, ::-1].ravel().tolist()
    return {
        "base_velocity": vector,
        "angular_velocity": _Image([0, 1, 2], [-1, 1, -1]),
        "gravity": vector,
        "acceleration": vector,
        "command": _Image([0, 1, 2], [1, -1, -1]),
        # The mirror image of a trot is the same trot half a cycle later.
        "gait_phase": _Image([0, 1], [-1, -1]),
        "joint_position": joints,
        "joint_velocity": joints,
        "joint_torque": joints,
        "last_action": joints,
        "height_scan": _Image(across, [1] * _SCAN_SIZE),
        "floor_normal": vector,
        "ground": feet,
        "ground_ahead": feet,
        "foot_height": feet,
        "contact": feet,
        "traits": _Image(range(4), [1] * 4),
        "height": _Image([0], [1]),
        "episode": _Image([0, 1], [1, 1]),
    }


class ObservationLayout:
    """A vector that is made of the terms `names`, in that order."""

    def __init__(self, names: Iterable[str], robot: Robot) -> None:
        self.names = tuple(names)
        self.columns: dict[str, slice] = {}
        order: list[int] = []
        sign: list[float] = []
        images = _images(robot)
        for name in self.names:
            start = len(order)
            order += [start + index for index in images[name].order]
            sign += images[name].sign
            self.columns[name] = slice(start, len(order))
        self.size = len(order)
        self.mirror = np.eye(self.size)[:, order] * sign
        """``vector @ mirror`` is the vector's mirror image."""


def observed_terms(settings: TrainParameters) -> dict[str, float]:
    """The weight of each term that the policy sees, built in or from a plugin."""
    weights = weighted_names("observation.terms", settings.observation.terms)
    for name in weights:
        if name not in BUILT_IN and name not in OBSERVATION_TERMS:
            known = (*BUILT_IN, *OBSERVATION_TERMS)
            raise unknown_name("term in observation.terms,", name, known)
    if not set(weights) & set(BUILT_IN):
        raise InputError(f"observation.terms needs some of {', '.join(BUILT_IN)}")
    return weights


def actor_layout(settings: TrainParameters, robot: Robot) -> ObservationLayout:
    """One step of the observation."""
    return ObservationLayout(
        (name for name in observed_terms(settings) if name in BUILT_IN), robot
    )


def critic_layout(settings: TrainParameters, robot: Robot) -> ObservationLayout:
    observed = observed_terms(settings)
    names = list(ObservationParameters.terms)
    if "gait_phase" not in observed:
        names.remove("gait_phase")
    if settings.task == "stairs" or "height_scan" in observed:
        names.append("height_scan")
    return ObservationLayout((*names, *PRIVILEGED), robot)


def build_contract(settings: TrainParameters, robot: Robot) -> Contract:
    """The contract of the bundle that these settings train."""
    control = settings.control
    episode = settings.episode
    history = History()
    if settings.observation.history > 1:
        history = History(
            settings.observation.history, "frame", "newest_first", "first"
        )
    return Contract(
        robot=robot,
        purpose="get-up" if settings.task == "get-up" else "walk",
        period=control.period,
        joints=robot.joint_names,
        default_pose=tuple(robot.standing_pose.tolist()),
        kp=(control.kp,) * 12,
        kd=(control.kd,) * 12,
        action_scale=(control.action_scale,) * 12,
        observation=_terms(actor_layout(settings, robot), settings, robot),
        history=history,
        command_ranges=(
            episode.vx,
            (-episode.vy, episode.vy),
            (-episode.wz, episode.wz),
        ),
    )


def frame_contract(
    settings: TrainParameters, robot: Robot, layout: ObservationLayout
) -> Contract:
    """A contract whose observation is one step of the built-in terms in `layout`."""
    return dataclasses.replace(
        build_contract(settings, robot),
        observation=_terms(layout, settings, robot),
        history=History(),
    )


def _terms(
    layout: ObservationLayout, settings: TrainParameters, robot: Robot
) -> tuple[Term, ...]:
    options: dict[str, dict] = {
        "gait_phase": {"period": settings.control.gait_period},
        "height_scan": {"grid": scan_grid(robot)},
    }
    names = (name for name in layout.names if name in BUILT_IN)
    return tuple(Term(name, **options.get(name, {})) for name in names)
