"""A run's agent.yaml: the trainer's settings, which a checkpoint leaves out."""

from __future__ import annotations

from typing import Any

from legbridge.errors import InputError
from legbridge.importers.policies.configs.format import Beside, Format
from legbridge.importers.policies.draft import Draft, Entry, first_of, lookup, stated
from legbridge.robot import Robot

# In distillation, in rsl_rl 4 and later, and in earlier releases.
_ACTORS = ("student", "actor", "policy")


def rsl_rl_values(data: Entry) -> dict[str, Any]:
    actors = [data[name] for name in _ACTORS if lookup(data, f"{name}.activation", "")]
    actor = actors[0] if actors else {}
    values = {
        "activation": actor.get("activation"),
        "action_clip": data.get("clip_actions"),
    }
    distribution = str(lookup(actor, "distribution_cfg.class_name", "")).lower()
    if "beta" in distribution:
        values["distribution"] = "beta"
        values["beta_range"] = lookup(actor, "distribution_cfg.action_range", None)
    elif "gaussian" in distribution or actor.get("state_dependent_std"):
        values["distribution"] = "gaussian"
    return stated(values)


def observation_groups(beside: Beside) -> list[str]:
    """The environment's groups that the actor sees, in order, if the agent says."""
    paths = [f"obs_groups.{name}" for name in _ACTORS]
    return first_of(beside.get(RSL_RL), *paths) or []


def _read_rsl_rl(data: Entry, beside: Beside, robot: Robot) -> Draft:
    return Draft("rsl_rl agent", rsl_rl_values(data))


def _read_skrl(data: Entry, beside: Beside, robot: Robot) -> Draft:
    policy = lookup(data, "models.policy")
    (network,) = lookup(policy, "network")
    activations = lookup(network, "activations")
    names = {activations} if isinstance(activations, str) else set(activations)
    output = str(lookup(policy, "output", "ACTIONS")).replace(" ", "")
    source = str(lookup(network, "input", "STATES"))
    is_plain = source in ("STATES", "OBSERVATIONS") and len(names) == 1
    if not is_plain or output not in ("ACTIONS", "tanh(ACTIONS)"):
        raise InputError(
            "models.policy is more than a plain network with one activation; export it "
            "as ONNX"
        )
    values = {"activation": names.pop(), "squash": output != "ACTIONS"}
    return Draft("skrl agent", values)


def _read_rl_games(data: Entry, beside: Beside, robot: Robot) -> Draft:
    settings = data["params"]
    output = str(lookup(settings, "network.space.continuous.mu_activation", "None"))
    if output not in ("None", "tanh") or lookup(settings, "network.mlp.d2rl", False):
        raise InputError(
            "params.network is more than a plain network; export it as ONNX"
        )
    values = {
        "activation": lookup(settings, "network.mlp.activation"),
        "squash": output == "tanh",
        "observation_clip": lookup(settings, "env.clip_observations", None),
    }
    # rl_games holds actions within 1 and stretches them over the action space. Isaac
    # Lab's wrapper makes that as wide as env.clip_actions, and clips there too.
    bound = lookup(settings, "env.clip_actions", None)
    if lookup(settings, "config.clip_actions", True):
        values["action_bound"] = bound or 1
    else:
        values["action_bound"] = 0
        values["action_clip"] = bound
    return Draft("rl_games agent", stated(values))


RSL_RL = Format(
    lambda data: "algorithm" in data and any(name in data for name in _ACTORS),
    _read_rsl_rl,
    robot_name=lambda data: data.get("experiment_name"),
    is_task=True,
)
SKRL = Format(lambda data: lookup(data, "models.policy", None), _read_skrl)
RL_GAMES = Format(lambda data: lookup(data, "params.network", None), _read_rl_games)
