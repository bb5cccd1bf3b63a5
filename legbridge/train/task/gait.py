"""The trot that both the rewards and the actor are built around."""

from __future__ import annotations

import numpy as np
import torch

from legbridge.robot import FORE, GRAVITY, LEFT, Robot
from legbridge.train.task.layout import OTHER_SIDE
from legbridge.train.task_parameters import ControlParameters

DIAGONAL = FORE * LEFT
"""Per leg: +1 if it swings while the gait phase's sine is positive, otherwise -1."""
_SMALLEST_COMMAND = 0.05  # m/s or rad/s; the steps shrink to nothing below it
_SETTLED_SPEED = 0.12  # m/s; well above the estimator's error while standing
_MOVING_SPEED = 0.3  # m/s
_LIFT = 0.06  # m by which a Go2's swinging foot rises
_EDGE_LIFT = 0.085  # m more, for a foot that feels an edge


def stepping(command: torch.Tensor, velocity: torch.Tensor) -> torch.Tensor:
    """1 while the feet should step and 0 while they should rest, shape (robots, 1).

    It follows the body's speed as well as the command, so that a robot that is told
    to stop, or pushed while it stands, keeps stepping until it is still.
    """
    asked = command.abs().sum(-1, keepdim=True) / _SMALLEST_COMMAND
    speed = velocity[:, :2].square().sum(-1, keepdim=True).sqrt()
    moving = (speed - _SETTLED_SPEED) / (_MOVING_SPEED - _SETTLED_SPEED)
    return torch.maximum(asked, moving).clamp(0.0, 1.0)


def open_loop_trot(robot: Robot, control: ControlParameters) -> np.ndarray:
    """Actions that make a trot, shape (12, 12).

    The rows multiply: each leg's swing, the same before an edge, the three commands
    times the cosine of the gait phase, and 1.
    """
    legs = robot.kinematics.legs(robot.standing_pose)
    rows = np.zeros((12, 4, 3))
    for leg, (foot, jacobian) in enumerate(zip(legs.feet, legs.jacobians)):
        # The joint offsets that move the foot by a metre along each axis.
        forward, leftward, upward = np.linalg.pinv(jacobian).T
        # The offsets at which the motors' springs bear a quarter of the weight.
        support = -jacobian[2] * robot.mass * GRAVITY / 4 / control.kp
        rows[leg, leg] = _LIFT * robot.scale.length * upward - support
        rows[OTHER_SIDE[leg], leg] = support  # it takes its neighbour's load
        rows[4 + leg, leg] = _EDGE_LIFT * robot.scale.length * upward
        # A planted foot travels a quarter of a stride to either side of its hip.
        travel = -DIAGONAL[leg] * control.gait_period / 4
        rows[8, leg] = travel * forward
        rows[9, leg] = travel * leftward
        rows[10, leg] = travel * (foot[0] * leftward - foot[1] * forward)
        rows[11, leg] = support
    return rows.reshape(12, 12) / control.action_scale
