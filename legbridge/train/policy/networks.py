"""The actor and the critic. Both are left-right symmetric by construction."""

from __future__ import annotations

from typing import Sequence

import numpy as np
import torch
from rsl_rl.models import MLPModel
from rsl_rl.modules import MLP, EmpiricalNormalization
from tensordict import TensorDict
from torch import nn

from legbridge.core.robot import GO2, GRAVITY, LEFT
from legbridge.train.parameters import TrainParameters
from legbridge.train.task.gait import DIAGONAL, stepping
from legbridge.train.task.layout import OBSERVED, PRIVILEGED, columns, mirror
from legbridge.train.task.parameters import ControlParameters

_NOISE_RANGE = (0.06, 2.0)  # the noise is the exponential of a clamped number, so it is always positive and finite
_COMMAND, _VELOCITY, _PHASE = columns("command"), columns("base_velocity"), columns("gait_phase")
_FOLD = 0.22  # rad of thigh, with twice that of calf, lifts a foot by about 6 cm
_EDGE_FOLD = 0.3  # rad more, for a foot that feels an edge
_EDGE_LAYERS = [96, 48]
_DOUBTFUL, _LIKELY = 0.15, 0.45  # chances of an edge between which the foot lifts more and more


def _mirror_matrix(names: Sequence[str]) -> torch.Tensor:
    index, sign = mirror(names)
    return torch.eye(len(index))[:, index] * torch.from_numpy(sign)


def _trot(control: ControlParameters) -> torch.Tensor:
    """Actions that make an open-loop trot, shape (6, 12).

    The rows multiply: the two diagonals' swing, the three commands times the cosine of the gait phase, and 1.
    """
    feet = GO2.hip_positions + np.outer(LEFT, [0, GO2.hip_offset, 0])
    lever, knee = GO2.calf_length * 2 * np.cos(GO2.standing_pose[1]), GO2.calf_length * np.sin(GO2.standing_pose[1])
    # Offsets at which the motors' springs bear a quarter of the weight.
    support = GO2.mass * GRAVITY / 4 / control.kp * np.stack([-GO2.hip_offset * LEFT, [0] * 4, [knee] * 4], 1)
    rows = np.zeros((6, 4, 3))
    for row, swinging in enumerate([DIAGONAL[:, None] > 0, DIAGONAL[:, None] < 0]):
        rows[row] = np.where(swinging, np.array([0, _FOLD, -2 * _FOLD]) - support, support)
    # A planted foot travels a quarter of a stride to either side of its hip.
    reach = DIAGONAL * control.gait_period / 4 / lever
    rows[2, :, 1], rows[3, :, 0] = reach, -reach
    rows[4, :, 0], rows[4, :, 1] = -reach * feet[:, 0], -reach * feet[:, 1]
    rows[5] = support
    return torch.tensor(rows.reshape(6, 12) / control.action_scale, dtype=torch.float32)


class TrotNetwork(nn.Module):
    """Observation to action: an open-loop trot plus a learned correction. This is the whole exported graph.

    The trot spares training the search for a gait. The gait clock is hidden while the robot should rest, so it
    stands quite still. `edges` gives, for each foot, the log odds of a step in front of it; such a foot swings higher.
    """

    def __init__(self, control: ControlParameters, layers: Sequence[int]) -> None:
        super().__init__()
        self.register_buffer("mirror_in", _mirror_matrix(OBSERVED))
        self.register_buffer("mirror_out", _mirror_matrix(["last_action"]))
        self.register_buffer("trot", _trot(control))
        self.register_buffer("diagonal", torch.tensor(DIAGONAL, dtype=torch.float32))
        self.register_buffer("lift", torch.eye(4).kron(torch.tensor([0, 1, -2]) * _EDGE_FOLD / control.action_scale))
        self.normaliser = EmpiricalNormalization(len(self.mirror_in), eps=0.05)
        self.edges = MLP(len(self.mirror_in), 4, _EDGE_LAYERS, "swish")
        self.mlp = MLP(len(self.mirror_in) + 4, 12, list(layers), "swish")
        with torch.no_grad():
            self.edges[-1].bias.fill_(-4.0)  # edges are rare
            self.mlp[-1].weight *= 0.05
            self.mlp[-1].bias.zero_()

    def views(self, observation: torch.Tensor) -> torch.Tensor:
        """What the networks see, and its mirror image: shape (2, robots, size)."""
        clock = observation[:, _PHASE] * stepping(observation[:, _COMMAND], observation[:, _VELOCITY])
        seen = torch.cat([observation[:, : _PHASE.start], clock, observation[:, _PHASE.stop :]], 1)
        return torch.stack([seen, seen @ self.mirror_in])

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        views = self.views(observation)
        inputs, swing = self.normaliser(views), (views[..., _PHASE.start : _PHASE.start + 1] * self.diagonal).relu()
        felt = ((self.edges(inputs).detach().sigmoid() - _DOUBTFUL) / (_LIKELY - _DOUBTFUL)).clamp(0.0, 1.0)
        own, mirrored = (self.mlp(torch.cat([inputs, felt], -1)) + (felt * swing) @ self.lift).unbind()
        sine, cosine = views[0, :, _PHASE].split(1, -1)
        waves = torch.cat([sine.relu(), (-sine).relu(), observation[:, _COMMAND] * cosine], 1)
        return waves @ self.trot[:-1] + self.trot[-1] + (own + mirrored @ self.mirror_out) / 2


class ValueNetwork(nn.Module):
    """It sees the second half of each stride in the mirror, as if it were the first."""

    def __init__(self, layers: Sequence[int]) -> None:
        super().__init__()
        self.register_buffer("mirror", _mirror_matrix(OBSERVED + PRIVILEGED))
        self.normaliser = EmpiricalNormalization(len(self.mirror), eps=0.02)
        self.mlp = MLP(len(self.mirror), 1, list(layers), "swish")

    def forward(self, privileged: torch.Tensor) -> torch.Tensor:
        second_half = privileged[:, _PHASE.start, None] < 0
        return self.mlp(self.normaliser(torch.where(second_half, privileged @ self.mirror, privileged)))


class _Model(MLPModel):
    """One of the networks above, with its own normaliser, in the form that rsl_rl's PPO takes."""

    def __init__(self, network: nn.Module, sample: TensorDict, view: str, outputs: int, noise: dict | None) -> None:
        super().__init__(sample, {view: [view]}, view, outputs, hidden_dims=[1], distribution_cfg=noise)
        self.mlp = network

    def update_normalization(self, obs: TensorDict) -> None:
        self.mlp.normaliser.update(obs[self.obs_groups[0]])


def build_models(settings: TrainParameters, sample: TensorDict) -> tuple[MLPModel, MLPModel]:
    """The actor and the critic for observations like `sample`, whose keys are ``actor`` and ``critic``."""
    ppo = settings.ppo
    noise = {"class_name": "GaussianDistribution", "init_std": ppo.noise, "std_type": "log", "std_range": _NOISE_RANGE}
    actor = _Model(TrotNetwork(settings.control, ppo.actor_layers), sample, "actor", 12, noise)
    return actor, _Model(ValueNetwork(ppo.critic_layers), sample, "critic", 1, None)
