"""The .zip of Stable-Baselines3's PPO, A2C, SAC or TD3, with its VecNormalize file."""

from __future__ import annotations

import base64
import io
import json
import re
import zipfile
from pathlib import Path
from typing import Any, Mapping

import numpy as np

from legbridge.errors import blame
from legbridge.importers.policies.draft import lookup
from legbridge.importers.policies.pickles import load_pickle, read_pickle
from legbridge.importers.policies.weights import checkpoints
from legbridge.importers.policies.weights.actor import ImportedActor
from legbridge.importers.policies.weights.archives import members
from legbridge.importers.policies.weights.mlp import (
    Mlp,
    Normaliser,
    not_plain,
    torch_layers,
)

_ACTOR = r"mlp_extractor\.policy_net\.\d+|action_net|actor\.(latent_pi\.\d+|mu(\.\d+)?)"
_REST = r"(actor\.)?log_std.*|(mlp_extractor\.)?value_net\..*|(critic|actor_target).*"


def convert(content: bytes, normaliser: Path | None) -> ImportedActor:
    archive = zipfile.ZipFile(io.BytesIO(content))
    data = json.loads(archive.read("data"))
    state = archive.read("policy.pth")
    members(state)  # an archive within the archive has the same limit
    tensors = checkpoints.arrays(checkpoints.load(state))
    options = lookup(data, "policy_kwargs", {})
    is_off_policy = any(name.startswith("actor.") for name in tensors)
    if "features_extractor_class" in options or (is_off_policy and data.get("use_sde")):
        raise not_plain("it has a features extractor of its own, or SAC's gSDE")

    # The class is there both pickled and as text such as <class 'torch.nn.ELU'>.
    named = re.search(r"(\w+)'>", str(options.get("activation_fn")))
    activation = named[1] if named else "relu" if is_off_policy else "tanh"
    space = load_pickle(base64.b64decode(data["action_space"][":serialized:"]))
    bounds = (np.array(lookup(space, "low")), np.array(lookup(space, "high")))
    squash = is_off_policy or bool(options.get("squash_output"))
    network = Mlp(
        torch_layers(tensors, _ACTOR, _REST),
        activation,
        _normaliser(normaliser) if normaliser else None,
        squash,
        clip=None if squash else bounds,
        stretch=bounds if squash else None,
    )
    note = (
        "no VecNormalize file lies beside it, so its observation is not normalised; "
        "if it was in training, give --normaliser"
    )
    return network.actor([] if normaliser else [note])


def _normaliser(path: Path) -> Normaliser | None:
    with blame(path):
        saved: Mapping[str, Any] = read_pickle(path)
        if not lookup(saved, "norm_obs"):
            return None
        variance = np.array(lookup(saved, "obs_rms.var"), float)
        return Normaliser(
            np.array(lookup(saved, "obs_rms.mean"), float),
            np.sqrt(variance + float(lookup(saved, "epsilon"))),
            float(lookup(saved, "clip_obs")),
        )
