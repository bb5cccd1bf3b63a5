"""Load only the tensors of a PyTorch checkpoint, and tell whose it is."""

from __future__ import annotations

import io
import pickle
import re
from typing import Any, Mapping

import numpy as np
import torch

from legbridge.errors import InputError
from legbridge.importers.policies.weights import rsl_rl
from legbridge.importers.policies.weights.actor import ActorRequest, ImportedActor
from legbridge.importers.policies.weights.mlp import Mlp, Normaliser, torch_layers
from legbridge.importers.policies.weights.torch_export import last_line, quietly
from legbridge.validation import number

_NORMALISER_CLIP = 5.0  # in both skrl and rl_games
# rl_games keeps its best reward as a NumPy number.
_NUMPY_NAMES = (
    "numpy.dtype",
    "numpy.ndarray",
    "numpy.core.multiarray.scalar",
    "numpy._core.multiarray.scalar",
    "numpy.core.multiarray._reconstruct",
    "numpy._core.multiarray._reconstruct",
)


class _Dropped:
    """Takes the place of NumPy's values, which no actor needs."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


def load(content: bytes) -> Mapping[Any, Any]:
    stand_ins = [(_Dropped, name) for name in _NUMPY_NAMES]
    try:
        with quietly(), torch.serialization.safe_globals(stand_ins):
            saved = torch.load(io.BytesIO(content), "cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        name = re.search(r"GLOBAL (\S+)", str(error))
        raise InputError(
            f"its pickle holds {name[1] if name else 'objects other than tensors'}, "
            "and loading that could run code; export ONNX from its trainer, or save "
            "the state dict alone"
        ) from None
    except Exception as error:  # torch's loader fails in many ways
        raise InputError(
            f"a truncated or damaged checkpoint ({last_line(error)}); copy it again"
        ) from None
    if not isinstance(saved, Mapping):
        raise InputError(
            "not a trainer's checkpoint; give one, or an ONNX or TorchScript export"
        )
    return saved


def arrays(state: Mapping[Any, Any]) -> dict[str, np.ndarray]:
    """The tensors of a state dict, without the names of torch.compile's wrapper."""
    return {
        str(name).replace("_orig_mod.", ""): value.detach().double().numpy()
        for name, value in state.items()
        if torch.is_tensor(value)
    }


def convert(content: bytes, request: ActorRequest) -> tuple[str, ImportedActor]:
    """The trainer's name, and its deterministic actor."""
    saved = load(content)
    saved = saved.get(0, saved)  # rl_games can keep one state for each GPU
    if isinstance(saved.get("policy"), Mapping):
        return "skrl", _skrl(saved, request.settings)
    if any("a2c_network." in str(name) for name in saved.get("model", ())):
        return "rl_games", _rl_games(arrays(saved["model"]), request.settings)
    if any(str(name).startswith("actor_mean.") for name in arrays(saved)):
        return "CleanRL", _clean_rl(arrays(saved), request.settings)
    return "rsl_rl", rsl_rl.convert(saved, request.settings)


def _skrl(saved: Mapping[str, Any], settings: Mapping[str, Any]) -> ImportedActor:
    tensors = arrays(saved["policy"])
    layers = torch_layers(tensors, ".*", r"log_std_parameter|value_layer\..*")
    # Before skrl 2, the observation was called the state.
    scaler = saved.get("observation_preprocessor") or saved.get("state_preprocessor")
    normaliser = None
    if scaler:
        statistics = arrays(scaler)
        deviation = np.sqrt(statistics["running_variance"]) + 1e-8
        normaliser = Normaliser(statistics["running_mean"], deviation, _NORMALISER_CLIP)
    squash = settings.get("squash")
    note = (
        "no agent.yaml says whether tanh follows the last layer, so none does; "
        "`squash: true` in a --config adds it"
    )
    network = Mlp(layers, settings.get("activation"), normaliser, bool(squash))
    return network.actor([note] if squash is None else [])


def _rl_games(
    tensors: Mapping[str, np.ndarray], settings: Mapping[str, Any]
) -> ImportedActor:
    layers = torch_layers(
        tensors,
        r"a2c_network\.(actor_mlp\.\d+|mu)",
        r"(running|value)_mean_std\..*|a2c_network\.(sigma|value|critic_).*",
    )
    normaliser = None
    if "running_mean_std.running_mean" in tensors:
        mean = tensors["running_mean_std.running_mean"]
        deviation = np.sqrt(tensors["running_mean_std.running_var"] + 1e-5)
        normaliser = Normaliser(mean, deviation, _NORMALISER_CLIP)
    bound = number("action_bound", settings.get("action_bound", 1), low=0)
    note = (
        "no agent.yaml gives the action space, so actions are held within 1, as is "
        "rl_games' default; action_bound in a --config changes that"
    )
    network = Mlp(
        layers,
        settings.get("activation"),
        normaliser,
        squash=bool(settings.get("squash")),
        clip=(-1, 1) if bound else None,
        stretch=(-bound, bound) if bound else None,
    )
    return network.actor([] if "action_bound" in settings else [note])


def _clean_rl(
    tensors: Mapping[str, np.ndarray], settings: Mapping[str, Any]
) -> ImportedActor:
    """The `Agent` of ppo_continuous_action.py. Forks keep a normaliser in it."""
    unused = r"actor_logstd|critic\..*|(obs|value)_rms\..*"
    layers = torch_layers(tensors, r"actor_mean\.\d+", unused)
    normaliser = None
    if "obs_rms.running_mean" in tensors:
        deviation = np.sqrt(tensors["obs_rms.running_var"] + 1e-8)
        normaliser = Normaliser(tensors["obs_rms.running_mean"], deviation)
    note = (
        "it holds no normaliser. CleanRL's stock script normalises observations in a "
        "wrapper that it does not save, and such a policy cannot walk without it"
    )
    network = Mlp(layers, settings.get("activation"), normaliser)
    return network.actor([] if normaliser else [note])
