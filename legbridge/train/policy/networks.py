"""The actor and the critic."""

from __future__ import annotations

from typing import Mapping

import numpy as np
import torch
from rsl_rl.modules import MLP, EmpiricalNormalization
from torch import Tensor, nn

from legbridge.errors import InputError
from legbridge.robot import Robot
from legbridge.train.algebra import Constants
from legbridge.train.parameters import TrainParameters
from legbridge.train.task.gait import DIAGONAL, open_loop_trot, stepping
from legbridge.train.task.layout import (
    ObservationLayout,
    actor_layout,
    critic_layout,
    is_symmetric,
    observed_terms,
)
from legbridge.train.terms import OBSERVATION_TERMS

_EDGE_LAYERS = [96, 48]
# The chances of an edge between which a foot lifts more and more.
_DOUBTFUL = 0.15
_LIKELY = 0.45


class Actor(Constants):
    """Observation to action. This is the whole exported graph.

    With the built-in trot, the network learns a correction to it, which spares training
    the search for a gait. The gait clock is hidden while the robot should rest, so it
    stands quite still. `edges` gives, for each foot, the log odds of a step in front of
    it, and such a foot swings higher.

    Products with constants stand in for slices: on the robot each node of the graph
    costs, whatever its size.
    """

    def __init__(self, settings: TrainParameters, robot: Robot) -> None:
        super().__init__()
        options = settings.actor
        layout = actor_layout(settings, robot)
        history = settings.observation.history
        self._columns = layout.columns
        self._has_trot = options.trot
        self._reach = options.reach / settings.control.action_scale
        self._action_scale = settings.control.action_scale
        self.is_symmetric = (
            options.symmetric and is_symmetric(robot) and not options.gru
        )
        self._require(options.trot, "actor.trot", "gait_phase", "command")
        self._require(bool(options.reach), "actor.reach", "joint_position", "gravity")

        size = history * layout.size
        weights = observed_terms(settings)
        self._custom = {
            name: weight for name, weight in weights.items() if name not in layout.names
        }
        self._is_weighted = any(weights[name] != 1 for name in layout.names)
        sizes = [one.stop - one.start for one in layout.columns.values()]
        per_column = np.repeat([weights[name] for name in layout.names], sizes)
        self.keep(
            mirror_in=np.kron(np.eye(history), layout.mirror),
            mirror_out=ObservationLayout(["last_action"], robot).mirror,
            weights=np.tile(per_column, history),
        )
        if options.trot:
            self._keep_trot(settings, robot, layout)

        self.normaliser = EmpiricalNormalization(size, eps=0.05)
        width = self.features(torch.zeros(1, size)).shape[1]
        self.gru = nn.GRU(width, options.gru) if options.gru else None
        has_edges = options.trot and options.edges
        self.edges = MLP(width, 4, _EDGE_LAYERS, "swish") if has_edges else None
        width += options.gru + 4 * has_edges
        self.mlp = MLP(width, 12, list(settings.ppo.actor_layers), "swish")
        with torch.no_grad():
            self.mlp[-1].weight *= 0.05
            self.mlp[-1].bias.zero_()
            if self.edges:
                self.edges[-1].bias.fill_(-4.0)  # edges are rare

    def _require(self, is_chosen: bool, option: str, *terms: str) -> None:
        for term in terms if is_chosen else ():
            if term not in self._columns:
                raise InputError(
                    f"{option} needs the term {term}; add it to observation.terms, "
                    f"or turn {option} off"
                )

    def _keep_trot(
        self, settings: TrainParameters, robot: Robot, layout: ObservationLayout
    ) -> None:
        history = settings.observation.history
        trot = open_loop_trot(robot, settings.control)
        clock = np.eye(history * layout.size)[layout.columns["gait_phase"]]
        is_clock = np.tile(clock.sum(0)[: layout.size], history)
        self.keep(
            trot=trot[:-1],
            stance=trot[-1],
            to_swing=np.outer(clock[0], DIAGONAL),
            is_clock=is_clock[None],
            not_clock=1 - is_clock,
        )

    def adopt(self, weights: Mapping[str, Tensor]) -> None:
        """Act as the actor of these `weights`, whose history may be shorter."""
        # A graph lacks the normaliser's count and variance, which only updates use.
        state = self.state_dict()
        known = weights["normaliser._mean"].shape[1]
        added = state["normaliser._mean"].shape[1] - known
        frame = max(columns.stop for columns in self._columns.values())
        for name in state.keys() & weights.keys():
            old = weights[name]
            if old.shape == state[name].shape:
                state[name] = old
            elif name.startswith("normaliser."):
                state[name] = torch.cat(
                    [old, old[:, :frame].repeat(1, added // frame)], 1
                )
            else:
                zeros = old.new_zeros(len(old), added)
                state[name] = torch.cat([old[:, :known], zeros, old[:, known:]], 1)
        self.load_state_dict(state)

    def views(self, observation: Tensor) -> Tensor:
        """What the networks see of each robot, and then of each mirror image."""
        seen = observation
        if self._has_trot:
            command = observation[:, self._columns["command"]]
            velocity = observation[:, self._columns.get("base_velocity", slice(0))]
            steps = stepping(command, velocity)
            seen = observation * torch.addmm(self.not_clock, steps, self.is_clock)
        return torch.cat([seen, seen @ self.mirror_in]) if self.is_symmetric else seen

    def features(self, views: Tensor) -> Tensor:
        features = self.normaliser(views)
        if self._is_weighted:
            features = features * self.weights
        if not self._custom:
            return features
        newest = {name: views[:, columns] for name, columns in self._columns.items()}
        parts = [features]
        for name, weight in self._custom.items():
            values = OBSERVATION_TERMS[name](newest)
            if not isinstance(values, Tensor) or values.shape[:-1] != views.shape[:1]:
                raise InputError(
                    f"the observation term {name} must return a tensor of shape "
                    "(robots, size)"
                )
            parts.append(weight * values)
        return torch.cat(parts, 1)

    def act(self, views: Tensor, features: Tensor, *recalled: Tensor) -> Tensor:
        """`recalled` is the GRU's output, if there is one."""
        inputs = [features, *recalled]
        felt = None
        if self.edges:
            chance = self.edges(features).detach().sigmoid()
            felt = ((chance - _DOUBTFUL) / (_LIKELY - _DOUBTFUL)).clamp(0.0, 1.0)
            inputs.append(felt)
        action = self.mlp(torch.cat(inputs, 1))
        if self._has_trot:
            action = action + self._trot(views, felt)
        if self._reach:
            action = self._within_reach(views, action)
        if not self.is_symmetric:
            return action
        own, mirrored = action.chunk(2)
        return torch.addmm(own, mirrored, self.mirror_out, beta=0.5, alpha=0.5)

    def forward(self, observation: Tensor, memory: Tensor | None = None) -> object:
        """The action; or with a GRU's `memory`, the action and the next memory."""
        views = self.views(observation)
        features = self.features(views)
        if self.gru is None or memory is None:
            return self.act(views, features)
        recalled = self.gru(features[None], memory[None])[0][0]
        return self.act(views, features, recalled), recalled

    def _trot(self, views: Tensor, felt: Tensor | None) -> Tensor:
        swing = (views @ self.to_swing).relu()
        cosine = self._columns["gait_phase"].stop - 1
        strides = views[:, self._columns["command"]] * views[:, cosine : cosine + 1]
        higher = swing * (0.0 if felt is None else felt)
        return torch.addmm(
            self.stance, torch.cat([swing, higher, strides], 1), self.trot
        )

    def _within_reach(self, views: Tensor, action: Tensor) -> Tensor:
        """`action` counts from the standing pose if upright, else from the joints."""
        present = views[:, self._columns["joint_position"]] / self._action_scale
        down = self._columns["gravity"].stop - 1
        is_upright = (-2 * views[:, down : down + 1] - 1).clamp(0.0, 1.0)
        change = action - is_upright * present
        return present + self._reach * torch.tanh(change / self._reach)


class Critic(Constants):
    """It sees the second half of a stride, or else a lean to one side, in a mirror."""

    def __init__(self, settings: TrainParameters, robot: Robot) -> None:
        super().__init__()
        layout = critic_layout(settings, robot)
        self._side: int | None = None
        if settings.actor.symmetric and is_symmetric(robot):
            clock = layout.columns.get("gait_phase")
            self._side = clock.start if clock else layout.columns["gravity"].start + 1
        self.keep(mirror=layout.mirror)
        self.normaliser = EmpiricalNormalization(layout.size, eps=0.02)
        self.mlp = MLP(layout.size, 1, list(settings.ppo.critic_layers), "swish")

    def forward(self, privileged: Tensor) -> Tensor:
        if self._side is not None:
            is_mirrored = privileged[..., self._side, None] < 0
            privileged = torch.where(is_mirrored, privileged @ self.mirror, privileged)
        return self.mlp(self.normaliser(privileged))
