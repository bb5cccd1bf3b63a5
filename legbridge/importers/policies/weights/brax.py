"""A PPO checkpoint of Brax, in Orbax's format, as MuJoCo Playground writes it."""

from __future__ import annotations

import json
import math
import re
from pathlib import Path
from typing import Any, Mapping

import numpy as np
import tensorstore

from legbridge.errors import InputError
from legbridge.files import too_large
from legbridge.importers.policies.draft import lookup
from legbridge.importers.policies.untrusted import LARGEST_WEIGHTS, read_untrusted
from legbridge.importers.policies.weights.actor import ImportedActor
from legbridge.importers.policies.weights.mlp import Layer, Mlp, Normaliser, not_plain
from legbridge.yaml_files import LARGEST_YAML

_CONFIG = "ppo_network_config.json"
# A checkpoint is the tuple of the normaliser, the policy and the value function.
_LAYER = re.compile(r"1\.(policy\.)?params\.((MLP_0\.)?hidden_(\d+)|Dense_0)\.kernel")
_NOISE = re.compile(r".*\.(Dense_1\..*|(Log)?Param_0\..*|.*std.*)")


def convert(folder: Path, settings: Mapping[str, Any]) -> ImportedActor:
    has_config = (folder / _CONFIG).is_file()
    config = _read_json(folder / _CONFIG) if has_config else {}
    options = lookup(config, "network_factory_kwargs", {})
    if options.get("mean_clip_scale"):
        raise not_plain("it has a mean_clip_scale")
    store = _Store(folder)
    layers = _layers(store)
    # With tanh_normal, the last layer gives the means and then the deviations.
    squash = not any("Dense_0" in name for name in store.names if name[0] == "1")
    if squash:
        last = layers[-1]
        actions = last.bias.size // 2
        layers[-1] = Layer(last.weight[:, :actions], last.bias[:actions])
    normaliser = None
    if lookup(config, "normalize_observations", True):
        key = f".{options.get('policy_obs_key', 'state')}"
        key = "" if "0.mean" in store.names else key
        normaliser = Normaliser(store.read(f"0.mean{key}"), store.read(f"0.std{key}"))
    # A preset's activation is another trainer's guess, so the file's own wins.
    activation = options.get("activation") or settings.get("activation") or "swish"
    note = (
        f"it has no {_CONFIG}, so it is read as MuJoCo Playground trains: with "
        f"{activation}, and with a normalised observation"
    )
    network = Mlp(layers, activation, normaliser, squash)
    return network.actor([] if has_config else [note])


def _read_json(path: Path) -> Any:
    return json.loads(read_untrusted(path, LARGEST_YAML))


def _layers(store: _Store) -> list[Layer]:
    policy = [name for name in store.names if re.match(r"1\.(?!value\.)", name)]
    depths = {}
    for name in policy:
        match = _LAYER.fullmatch(re.sub(r"\.bias$", ".kernel", name))
        if match:
            depths[name.rpartition(".")[0]] = int(match[4]) if match[4] else math.inf
        elif not _NOISE.fullmatch(name):
            raise not_plain(f"it has {name:.80}")
    if not depths:
        raise InputError("it holds no policy of Brax's PPO; export ONNX instead")
    return [
        Layer(store.read(f"{layer}.kernel"), store.read(f"{layer}.bias"))
        for layer in sorted(depths, key=depths.__getitem__)
    ]


class _Store:
    """The arrays of an Orbax checkpoint, which are in Zarr's format."""

    def __init__(self, folder: Path) -> None:
        metadata = _read_json(folder / "_METADATA")
        self.names = [
            ".".join(str(part["key"]) for part in entry["key_metadata"])
            for entry in metadata["tree_metadata"].values()
        ]
        self._driver = "zarr3" if metadata.get("use_zarr3") else "zarr"
        self._files: Any = {"driver": "file", "path": f"{folder.resolve()}/"}
        if (folder / "manifest.ocdbt").is_file():
            self._files = {"driver": "ocdbt", "base": self._files}
        self._budget = LARGEST_WEIGHTS

    def read(self, name: str) -> np.ndarray:
        if name not in self.names or not re.fullmatch(r"\w[\w.]*", name):
            raise InputError(f"it lacks the array {name!r:.80}; copy it again")
        spec = {"driver": self._driver, "kvstore": self._files, "path": name}
        array = tensorstore.open(spec, read=True).result()
        chunk: Any = array.chunk_layout.read_chunk.shape
        self._budget -= 8 * max(math.prod(array.shape), math.prod(chunk))
        if self._budget < 0:
            raise too_large(LARGEST_WEIGHTS)
        if array.storage_statistics(query_fully_stored=True).result().fully_stored:
            return np.asarray(array.read().result(), np.float32)
        raise InputError(f"parts of the array {name} are missing; copy it again")
