"""What the policy is paid for at each step. Each term gives one value per robot."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from legbridge.errors import InputError, unknown_name
from legbridge.robot import LEFT, Robot
from legbridge.train.task.gait import DIAGONAL, stepping
from legbridge.train.task.sampler import Sampler
from legbridge.train.task.truth import Truth
from legbridge.train.task_parameters import RewardParameters, weighted_names
from legbridge.train.terms import REWARD_TERMS, reward_term

_LIMIT_MARGIN = 0.12  # rad
_WALKING_SPEED = 0.9  # m/s; above it, effort is judged in proportion to the command
_LEAST_CARE = 0.3  # what is left of a cost that protects the hardware, in a struggle
_STALLING = 0.8  # share of the commanded speed
_UNEVEN = 0.02  # m of edge beyond which effort is cheap
_UPHILL = 0.06  # m/s of commanded ascent beyond which effort is cheap


class Goals:
    """What the rewards compare a robot with, on the robots' device."""

    def __init__(self, robot: Robot, wanted: RewardParameters, draw: Sampler) -> None:
        self.body_height = wanted.body_height
        self.foot_lift = wanted.foot_lift
        self.track_width = wanted.track_width
        self.gentle_speed = wanted.gentle_speed
        leftward = robot.kinematics.legs(robot.standing_pose).jacobians[:, 1, 0]
        pose = robot.standing_pose.copy()
        pose[::3] += wanted.splay * LEFT * np.sign(leftward)
        self.pose = draw.constant(pose)
        self.q_min = draw.constant(robot.q_min)
        self.q_max = draw.constant(robot.q_max)
        self.diagonal = draw.constant(DIAGONAL)

    def beyond_range(self, q: Tensor, margin: float) -> Tensor:
        """How far the angles are beyond the joints' ranges less `margin`, in sum."""
        return (q - q.clamp(self.q_min + margin, self.q_max - margin)).abs().sum(-1)


@dataclass
class Transition:
    """The policy step that just ended. Each tensor has one row per robot."""

    truth: Truth
    """The state at its end."""
    goals: Goals
    command: Tensor
    target: Tensor
    """The joint angles that the policy asked for, rad."""
    action_change: Tensor
    action_jerk: Tensor
    """The second difference of the action."""
    torque: Tensor
    """Mean over the step, N m."""
    power: Tensor
    """Mechanical, of all joints, W."""
    foot_speed: Tensor
    """Along the floor, m/s, of feet that were loaded throughout; otherwise 0."""
    foot_travel: Tensor
    """The same for every foot, loaded or not."""
    phase_sine: Tensor
    """Of the gait clock, or 0 if the policy has none."""
    recovering: Tensor
    """From 1 just after a hard push to 0."""
    on_stairs: Tensor
    """1 on waves, and on or beside a flight; otherwise 0."""
    effort_level: Tensor
    """The curriculum that phases in the cost of effort, from 0 to 1."""

    @cached_property
    def pace(self) -> Tensor:
        """1 at a walk, and more in proportion to a faster command."""
        return (self.command[:, :2].norm(dim=-1) / _WALKING_SPEED).clamp(min=1)

    @cached_property
    def style_weight(self) -> Tensor:
        """At most 1. A robot that is pushed, runs or climbs may step as it must."""
        return (1 - 0.9 * torch.maximum(self.recovering, self.on_stairs)) / self.pace

    @cached_property
    def effort_weight(self) -> Tensor:
        """At most 1. Saving effort must not pay a robot to run or climb slower."""
        truth = self.truth
        # By gravity alone, a raised nose would pass for a hill, and earn the discount.
        downhill = truth.gravity + truth.floor_normal
        ascent = -(downhill[:, :2] * self.command[:, :2]).sum(-1) / self.pace
        edge = torch.maximum(truth.ground_ahead, truth.ground).amax(-1)
        climbing = (edge > _UNEVEN) | (ascent > _UPHILL)
        level = 0.15 + 0.85 * self.effort_level
        # Drag makes power rise faster than the square of speed.
        return self.style_weight * level / self.pace**3 * (1 - 0.7 * climbing)

    @cached_property
    def stepping(self) -> Tensor:
        """1 while the feet should step and 0 while they should rest."""
        return stepping(self.command, self.truth.velocity)

    @cached_property
    def swing(self) -> Tensor:
        """Per foot: from 0 on the ground to 1 in the middle of the trot's swing."""
        return self.stepping * (self.phase_sine * self.goals.diagonal).clamp(min=0)


def _closeness(error: Tensor, fine: float) -> Tensor:
    """From 1 at no error to 0.

    The wide half guides a beginner; the sharp half pays for the last centimetres.
    """
    return 0.5 / (1 + (error / 0.5).square()) + 0.5 * torch.exp(-error / fine)


@reward_term
def alive(step: Transition) -> Tensor:
    return torch.ones_like(step.power)


@reward_term
def tracking(step: Transition) -> Tensor:
    error = (step.truth.velocity[:, :2] - step.command[:, :2]).norm(dim=-1)
    return _closeness(error, 0.1)


@reward_term
def stall(step: Transition) -> Tensor:
    """Without this, standing before a high step is safer than trying it."""
    wanted = step.command[:, :2]
    speed = wanted.norm(dim=-1)
    progress = (step.truth.velocity[:, :2] * wanted).sum(-1) / speed.clamp(min=0.1)
    return -step.on_stairs * (_STALLING * speed - progress).clamp(0, 0.5)


@reward_term
def turning(step: Transition) -> Tensor:
    return _closeness((step.truth.gyro[:, 2] - step.command[:, 2]).abs(), 0.12)


@reward_term
def clearance(step: Transition) -> Tensor:
    lift = step.goals.foot_lift
    # Squaring lets the foot leave and land gently. Before an edge, the arc is higher.
    arc = step.swing.square() * lift + step.swing * step.truth.ground_ahead.clamp(min=0)
    below_arc = ((arc - step.truth.foot_height) / lift).clamp(min=0)
    return -step.style_weight * (below_arc * step.swing).sum(-1)


@reward_term
def scuffing(step: Transition) -> Tensor:
    """Unlike `clearance`, this needs no gait clock."""
    missing = (1 - step.truth.foot_height / step.goals.foot_lift).clamp(min=0)
    return -step.style_weight * (step.foot_travel * missing.square()).sum(-1)


@reward_term
def narrow_track(step: Transition) -> Tensor:
    truth = step.truth
    leftward = (truth.feet * truth.rotation[:, None, :2, 1]).sum(-1)
    track = leftward[:, 1::2] - leftward[:, 0::2]
    return -step.style_weight * (step.goals.track_width - track).clamp(min=0).sum(-1)


@reward_term
def collision(step: Transition) -> Tensor:
    return -step.style_weight.clamp(min=_LEAST_CARE) * step.truth.limb_contacts


@reward_term
def rhythm(step: Transition) -> Tensor:
    planted = (-step.phase_sine * step.goals.diagonal).clamp(min=0)
    stance = torch.maximum(1 - step.stepping, planted)
    contact = step.truth.contact
    wrong = contact * step.swing.square() + (1 - contact) * stance.square()
    return -step.style_weight * wrong.sum(-1)


@reward_term
def slip(step: Transition) -> Tensor:
    return -step.style_weight * step.foot_speed.sum(-1)


@reward_term
def power(step: Transition) -> Tensor:
    return -step.effort_weight * step.power


@reward_term
def torque(step: Transition) -> Tensor:
    return -step.effort_weight * step.torque.square().sum(-1)


@reward_term
def action_rate(step: Transition) -> Tensor:
    return -step.effort_weight * step.action_change.square().sum(-1)


@reward_term
def smoothness(step: Transition) -> Tensor:
    return -step.style_weight.clamp(min=_LEAST_CARE) * step.action_jerk.square().sum(-1)


@reward_term
def tilt(step: Transition) -> Tensor:
    lean = step.truth.floor_normal[:, :2].square().sum(-1)
    return -step.style_weight * (1 - step.on_stairs) * lean


@reward_term
def sway(step: Transition) -> Tensor:
    rocking = step.truth.gyro[:, :2].square().sum(-1)
    bounce = step.truth.velocity[:, 2].square()
    return -step.style_weight * (rocking + 15 * bounce)


@reward_term
def height(step: Transition) -> Tensor:
    return -step.style_weight * (step.truth.height - step.goals.body_height).square()


@reward_term
def nose(step: Transition) -> Tensor:
    """A blind robot must raise its front on a step, or it jams against the next."""
    return -(step.goals.foot_lift - step.truth.nose_height).clamp(min=0)


@reward_term
def posture(step: Transition) -> Tensor:
    offsets = (step.truth.q - step.goals.pose).square()
    whole_pose = (0.55 - step.stepping[:, 0] / 2) * offsets.sum(-1)
    return -step.style_weight * (offsets[:, ::3].sum(-1) + whole_pose)


@reward_term
def joint_limits(step: Transition) -> Tensor:
    return -step.goals.beyond_range(step.truth.q, _LIMIT_MARGIN)


@reward_term
def target_limits(step: Transition) -> Tensor:
    return -step.goals.beyond_range(step.target, 0.0)


@reward_term
def joint_speed(step: Transition) -> Tensor:
    return -(step.truth.dq.abs() - step.goals.gentle_speed).clamp(min=0).sum(-1)


@reward_term
def upright(step: Transition) -> Tensor:
    # The angle, unlike its cosine, also pays for the first turn off the back.
    return 1 - step.truth.floor_normal[:, 2].clamp(-1, 1).acos() / math.pi


@reward_term
def standing(step: Transition) -> Tensor:
    truth = step.truth
    is_upright = ((truth.floor_normal[:, 2] - 0.5) / 0.45).clamp(0, 1)
    risen = (truth.height / step.goals.body_height).clamp(0, 1)
    pose_error = (truth.q - step.goals.pose).abs().mean(-1)
    return is_upright * (risen + _closeness(pose_error, 0.15)) / 2


_BUILT_IN = tuple(REWARD_TERMS)


class Rewards:
    """The terms that have a weight."""

    def __init__(self, parameters: RewardParameters, draw: Sampler) -> None:
        weights = {name: getattr(parameters, name) for name in _BUILT_IN}
        for name, weight in weighted_names("reward.custom", parameters.custom).items():
            if name not in REWARD_TERMS:
                raise unknown_name("term in reward.custom,", name, REWARD_TERMS)
            weights[name] = weight
        self.names = tuple(name for name, weight in weights.items() if weight)
        if not self.names:
            raise InputError("every reward has the weight 0; give some a weight")
        self._weights = draw.constant([weights[name] for name in self.names])

    def terms(self, step: Transition) -> Tensor:
        """The weighted terms, shape (robots, len(names))."""
        values = [REWARD_TERMS[name](step) for name in self.names]
        for name, value in zip(self.names, values):
            if not isinstance(value, Tensor) or value.shape != step.power.shape:
                raise InputError(
                    f"the reward term {name} must return a tensor with one value per "
                    "robot; sum over its other axes"
                )
        return torch.stack(values, -1) * self._weights
