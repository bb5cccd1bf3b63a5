"""PPO's update, in a form that a GPU can replay from CUDA graphs.

Our networks are so small that launching a kernel takes longer than running it. rsl_rl's
own update cannot be captured, as it reads values back and draws new tensors each time.
This one does the same sums, for one process, a learning actor and no GRU or teacher.
"""

from __future__ import annotations

from typing import Callable

import torch
from rsl_rl.algorithms import PPO
from torch import Tensor

from legbridge.train.cuda_graphs import Replay
from legbridge.train.soap import Soap

_LOSSES = ("value", "surrogate", "entropy")
# rsl_rl's schedule: the rate moves once the KL divergence is twice or half its target.
_RATE_FACTOR = 1.5
_RATE_RANGE = (1e-5, 1e-2)


class GpuUpdate:
    """Stands in for ``ppo.update``, which must not be called once this has been."""

    def __init__(self, ppo: PPO) -> None:
        self._ppo = ppo
        storage = ppo.storage
        size = storage.observations.numel() // ppo.num_mini_batches
        # A graph reads its inputs from the same places each time.
        self._chosen = torch.zeros(size, dtype=torch.long, device=ppo.device)
        self._advantages = torch.zeros_like(storage.advantages)
        self._entropy_weight = torch.zeros((), device=ppo.device)
        self._differentiate: Callable[[], Tensor] = self._gradients
        if self._chosen.is_cuda:
            self._differentiate = Replay(self._gradients)
            if isinstance(ppo.optimizer, Soap):
                ppo.optimizer.replay_steps()

    def __call__(self) -> dict[str, float]:
        """Learn from the stored steps, and return the mean losses."""
        ppo = self._ppo
        storage = ppo.storage
        self._advantages.copy_(storage.advantages)
        self._entropy_weight.fill_(ppo.entropy_coef)
        order = torch.randperm(storage.observations.numel(), device=ppo.device)
        batches = order.split(len(self._chosen))[: ppo.num_mini_batches]
        history = []
        for chosen in batches * ppo.num_learning_epochs:
            self._chosen.copy_(chosen)
            *losses, divergence = self._differentiate().tolist()
            self._adapt_rate(divergence)
            ppo.optimizer.step()
            history.append(losses)
        ppo.actor.update_normalization(storage.observations)
        ppo.critic.update_normalization(storage.observations)
        storage.clear()
        return dict(zip(_LOSSES, torch.tensor(history).mean(0).tolist()))

    def _gradients(self) -> Tensor:
        """Leave them in the weights. Returns `_LOSSES` and the KL divergence."""
        ppo = self._ppo
        storage = ppo.storage
        seen = storage.observations.flatten(0, 1)[self._chosen]
        noise = ppo.actor.distribution
        noise.update(ppo.actor(seen))
        value = self._value_loss(ppo.critic(seen))
        surrogate = self._surrogate_loss(noise.log_prob(self._batch(storage.actions)))
        entropy = -noise.entropy.mean()
        loss = surrogate + ppo.value_loss_coef * value + self._entropy_weight * entropy

        ppo.optimizer.zero_grad(set_to_none=False)
        loss.backward()
        for model in (ppo.actor, ppo.critic):
            torch.nn.utils.clip_grad_norm_(model.parameters(), ppo.max_grad_norm)
        with torch.no_grad():
            # A capture fails while the autograd graph of an earlier call is alive.
            noise.update(noise.mean.detach())
            earlier = tuple(map(self._batch, storage.distribution_params))
            divergence = noise.kl_divergence(earlier, noise.params).mean()
            return torch.stack([value, surrogate, entropy, divergence])

    def _surrogate_loss(self, log_chance: Tensor) -> Tensor:
        reach = self._ppo.clip_param
        earlier = self._batch(self._ppo.storage.actions_log_prob)
        ratio = (log_chance[:, None] - earlier).exp()
        advantage = self._batch(self._advantages)
        clipped = ratio.clamp(1 - reach, 1 + reach)
        return -torch.minimum(ratio * advantage, clipped * advantage).mean()

    def _value_loss(self, value: Tensor) -> Tensor:
        reach = self._ppo.clip_param
        earlier = self._batch(self._ppo.storage.values)
        returns = self._batch(self._ppo.storage.returns)
        clipped = earlier + (value - earlier).clamp(-reach, reach)
        errors = ((value - returns).square(), (clipped - returns).square())
        return torch.maximum(*errors).mean()

    def _batch(self, stored: Tensor) -> Tensor:
        return stored.flatten(0, 1)[self._chosen]

    def _adapt_rate(self, divergence: float) -> None:
        ppo = self._ppo
        least, most = _RATE_RANGE
        if divergence > 2 * ppo.desired_kl:
            ppo.learning_rate = max(ppo.learning_rate / _RATE_FACTOR, least)
        elif 0 < divergence < ppo.desired_kl / 2:
            ppo.learning_rate = min(ppo.learning_rate * _RATE_FACTOR, most)
        for group in ppo.optimizer.param_groups:
            group["lr"] = ppo.learning_rate
