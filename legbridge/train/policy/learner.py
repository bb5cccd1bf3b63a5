"""One iteration after another, and all the state that a resumed run needs."""

from __future__ import annotations

import copy
import logging
import math
from typing import Any

import torch
from rsl_rl.algorithms import PPO
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict

from legbridge.train.policy.edges import EdgeTrainer
from legbridge.train.policy.imitation import imitate, led_by_teacher
from legbridge.train.policy.models import build_models
from legbridge.train.policy.networks import Actor
from legbridge.train.policy.optimisers import create_optimiser
from legbridge.train.policy.teacher import Teacher
from legbridge.train.task.curriculum import LEVELS, raised, summarise
from legbridge.train.task.environment import Environment, Step
from legbridge.train.task.views import Percept

_log = logging.getLogger(__name__)
_NORMALISER_STEPS = 2_000_000  # after these the inputs' scales no longer shift
_LEAST_CRITIC_RATE = 5e-4  # a trained actor's rate is so low that a critic would stall
_AVERAGED_SHARE = 0.08  # of the iterations so far
_WARM_UP_SHARE = 0.1  # the most of a run that fine-tuning spends on its new critic
_FIRST_TUNING_RATE = 1e-4  # the rate that suits a new network would jolt a trained one


class Learner:
    """`rank` of `world_size` processes. Several need torch.distributed running."""

    def __init__(
        self, environment: Environment, rank: int = 0, world_size: int = 1
    ) -> None:
        self.settings = settings = environment.settings
        self.environment = environment
        self.iteration = 0
        self.steps = 0
        self.diverged = 0
        self._world_size = world_size
        self._frozen_until = 0
        self._has_overflowed = False
        self._teacher = None
        if settings.teacher:
            self._teacher = Teacher(settings.teacher, environment)
        first_level = 0.0 if settings.episode.curriculum_steps else 1.0
        self._set_levels(dict.fromkeys(LEVELS, first_level))
        percept = environment.reset(stagger=True)
        self._observation = self._views(percept)
        self.ppo = self._create_ppo(rank)
        self.ppo.actor.forget(percept.fresh)
        self._edges = None
        if self.network.edges:
            self._edges = EdgeTrainer(self.network, environment)
        if world_size > 1:
            self.ppo.broadcast_parameters()
        self.average = copy.deepcopy(self.network).requires_grad_(False)
        """The actor's running mean. It is exported, as it lacks the updates' jitter."""

    def _create_ppo(self, rank: int) -> PPO:
        environment = self.environment
        settings = self.settings.ppo
        device = str(environment.device)
        sample = self._observation
        actor, critic = build_models(self.settings, environment.robot, sample)
        actor.mlp.normaliser.until = _NORMALISER_STEPS
        critic.mlp.normaliser.until = _NORMALISER_STEPS
        processes = {"global_rank": rank, "world_size": self._world_size}
        ppo = PPO(
            actor,
            critic,
            RolloutStorage(
                "rl", environment.count, settings.horizon, sample, [12], device
            ),
            num_learning_epochs=settings.epochs,
            num_mini_batches=settings.mini_batches,
            gamma=settings.discount,
            lam=settings.gae_lambda,
            learning_rate=settings.learning_rate,
            device=device,
            multi_gpu_cfg=processes if self._world_size > 1 else None,
        )
        groups = [
            {"params": actor.parameters()},
            {"params": critic.parameters(), "least_lr": _LEAST_CRITIC_RATE},
        ]
        ppo.optimizer = create_optimiser(settings.optimiser, groups, ppo.learning_rate)
        return ppo

    @property
    def network(self) -> Actor:
        return self.ppo.actor.mlp

    def start_from(self, weights: dict[str, torch.Tensor]) -> None:
        """Take a trained policy, and hold it still until the new critic is of use."""
        self.network.adopt(weights)
        self.network.normaliser.count.fill_(_NORMALISER_STEPS)
        self._update_average(1.0)
        settings = self.settings
        batch = settings.num_envs * settings.ppo.horizon * self._world_size
        longest = math.floor(_WARM_UP_SHARE * settings.steps / batch)
        self._frozen_until = min(settings.ppo.critic_warm_up, longest)
        if not self._frozen_until:
            self.ppo.learning_rate = _FIRST_TUNING_RATE
        self._set_levels(dict.fromkeys(LEVELS, 1.0))

    def iterate(self) -> dict[str, float]:
        """Collect one batch and learn from it. Returns figures for the log."""
        ppo = self.ppo
        progress = min(self.steps / self.settings.steps, 1.0)
        imitation = self.settings.imitation.share if self._teacher else 0.0
        if progress < imitation:
            self._collect(progress / imitation)
            losses = imitate(ppo, self.settings.imitation, progress / imitation)
            ppo.learning_rate = _FIRST_TUNING_RATE
            self._update_average(0.5)
        else:
            self._schedule((progress - imitation) / max(1 - imitation, 1e-9))
            self._collect()
            losses, _ = ppo.update()
            self._update_average(1 / (1 + _AVERAGED_SHARE * self.iteration))
        if self._edges:
            # Only now, so that PPO judged the steps by the very actor that took them.
            steps = ppo.storage.observations.flatten(0, 1)
            losses["edges"] = self._edges.train(steps, progress)
        self.iteration += 1
        return {
            **self._take_stock(),
            **{f"loss/{name}": value for name, value in losses.items()},
            "ppo/learning_rate": ppo.learning_rate,
            "ppo/noise": ppo.actor.output_std.mean().item(),
        }

    def _schedule(self, progress: float) -> None:
        ppo = self.ppo
        settings = self.settings.ppo
        is_tuning = self.settings.fine_tune or self._teacher
        pace = settings.fine_tune_pace if is_tuning else 1.0
        ppo.desired_kl = pace * _between(settings.kl, settings.final_kl, progress)
        ppo.entropy_coef = pace * settings.entropy * (1 - progress)
        if self._teacher:
            imitation = self.settings.imitation
            weight = _between(imitation.weight, imitation.final_weight, progress)
            ppo.actor.imitation_weight = weight
        is_frozen = self.iteration < self._frozen_until
        ppo.actor.requires_grad_(not is_frozen)
        ppo.schedule = "fixed" if is_frozen else "adaptive"
        if self.iteration == self._frozen_until > 0:
            ppo.learning_rate = _FIRST_TUNING_RATE

    @torch.no_grad()
    def _collect(self, imitation_progress: float | None = None) -> None:
        ppo = self.ppo
        for _ in range(self.settings.ppo.horizon):
            action = ppo.act(self._observation)
            if imitation_progress is not None:
                led = led_by_teacher(len(action), imitation_progress, action.device)
                action = torch.where(led, self._observation["teacher"], action)
            step = self.environment.step(action)
            self._observation = self._views(step.percept)
            ended = step.fell | step.timed_out | step.surprised
            ppo.process_env_step(self._observation, self.credited(step), ended, {})
            ppo.actor.forget(step.percept.fresh)
        ppo.compute_returns(self._observation)

    def credited(self, step: Step) -> torch.Tensor:
        """The step's reward plus, where time ran out, the value of its last state.

        A surprise is treated likewise. No earlier action caused it, so its effect would
        only be noise in their credit. The reward's factor brings values near 1, where
        PPO's clipping of them makes sense.
        """
        discount = self.ppo.gamma
        value = self.ppo.critic.mlp(step.final_privileged)[:, 0]
        is_cut = step.timed_out | step.surprised
        return (1 - discount) * step.reward + discount * value * is_cut

    def state(self) -> dict[str, Any]:
        """Only tensors and plain values, so that it loads with ``weights_only``."""
        return {
            "ppo": self.ppo.save(),
            "edges": self._edges and self._edges.optimiser.state_dict(),
            "average": self.average.state_dict(),
            "levels": self.levels,
            "frozen_until": self._frozen_until,
            "iteration": self.iteration,
            "steps": self.steps,
            "diverged": self.diverged,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.ppo.load(state["ppo"], None, strict=True)
        if self._edges:
            self._edges.optimiser.load_state_dict(state["edges"])
        self.average.load_state_dict(state["average"])
        self.iteration = state["iteration"]
        self.steps = state["steps"]
        self.diverged = state["diverged"]
        self._frozen_until = state["frozen_until"]
        self._set_levels(state["levels"])
        self._observation = self._views(self.environment.reset(stagger=True))

    @torch.no_grad()
    def _update_average(self, weight: float) -> None:
        newest = self.network.state_dict()
        for name, mean in self.average.state_dict().items():
            is_count = not mean.is_floating_point()
            mean.copy_(newest[name] if is_count else mean.lerp(newest[name], weight))

    def _take_stock(self) -> dict[str, float]:
        environment = self.environment
        if self._world_size > 1:
            torch.distributed.all_reduce(environment.totals)
        totals = dict(zip(environment.total_names, environment.totals.tolist()))
        environment.totals.zero_()
        steps = totals["steps"]
        self.steps += round(steps)
        self.diverged += round(totals["diverged"])
        overflows = environment.physics.overflows()
        if overflows and not self._has_overflowed:
            self._has_overflowed = True
            _log.warning("Contacts are being dropped; see task/overflows in the log.")
        summary = summarise(totals)
        rise = steps / max(self.settings.episode.curriculum_steps, 1)
        self._set_levels(raised(self.levels, summary, rise))
        rewards = {k: v / steps for k, v in totals.items() if k.startswith("reward/")}
        return {
            **{f"task/{name}": value for name, value in summary.items()},
            "task/diverged": self.diverged,
            "task/overflows": overflows,
            "task/reward": sum(rewards.values()),
            **rewards,
            **{f"curriculum/{name}": level for name, level in self.levels.items()},
        }

    def _set_levels(self, levels: dict[str, float]) -> None:
        self.levels = levels
        self.environment.levels.copy_(torch.tensor([levels[name] for name in LEVELS]))

    def _views(self, percept: Percept) -> TensorDict:
        # rsl_rl keeps references, and a CUDA graph writes to the same memory again.
        views = {
            "actor": percept.observation.clone(),
            "critic": percept.privileged.clone(),
        }
        if self._teacher:
            views["teacher"] = self._advice(self._teacher, percept)
        return TensorDict(views, [self.environment.count])

    def _advice(self, teacher: Teacher, percept: Percept) -> torch.Tensor:
        """A large teacher is costly, so it is asked only while it is heeded."""
        imitation = self.settings.imitation
        is_imitating = self.steps < imitation.share * self.settings.steps
        if is_imitating or imitation.weight or imitation.final_weight:
            return teacher.actions(percept)
        return torch.zeros_like(percept.measured.last_action)


def _between(first: float, last: float, progress: float) -> float:
    return first + (last - first) * progress
