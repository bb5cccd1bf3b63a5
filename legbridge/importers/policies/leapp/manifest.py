"""The YAML of a LEAPP export, with the files that it names. Reading it runs nothing."""

from __future__ import annotations

import hashlib
import math
from pathlib import Path
from typing import Any, Mapping, NamedTuple

import numpy as np
import onnx
import safetensors
import safetensors.numpy

from legbridge import yaml_files
from legbridge.errors import InputError, blame
from legbridge.files import MEGABYTE, too_large
from legbridge.importers.policies.draft import Entry, lookup
from legbridge.importers.policies.untrusted import (
    LARGEST_WEIGHTS,
    inside,
    read_untrusted,
)
from legbridge.importers.policies.weights import archives, onnx_file

_MOST_NODES = 20


class Tensor(NamedTuple):
    """An input or an output of a node."""

    path: str
    """The node's name and its own, as ``node/name``."""
    shape: tuple[int, ...]
    dtype: np.dtype
    kind: str
    """Such as ``state/joint/position``, or empty."""
    elements: list[str]
    """The names along its last axis, if it has any."""
    connection: str
    """Where Isaac Lab takes it from, such as ``state:robot:root_lin_vel_b``."""

    @property
    def name(self) -> str:
        return self.path.partition("/")[2]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Node(NamedTuple):
    inputs: list[Tensor]
    outputs: list[Tensor]
    network: onnx.ModelProto | bytes
    """Bytes are TorchScript."""


def is_manifest(data: Any) -> bool:
    return all(
        isinstance(lookup(data, key, None), Mapping) for key in ("models", "pipeline")
    )


def files_named_by(path: Path) -> list[Path]:
    """The networks of the manifest at `path`. Any other file names none."""
    try:
        content = read_untrusted(path, yaml_files.LARGEST_YAML)
        # Parsing every env.yaml of a folder of runs would take many seconds.
        data = yaml_files.parse(content) if b"model_path" in content else None
    except InputError:
        return []
    nodes = lookup(data, "models").values() if is_manifest(data) else ()
    return [
        path.parent / str(lookup(one, "parameters.model_path", "")) for one in nodes
    ]


class Manifest:
    def __init__(self, data: Entry, folder: Path) -> None:
        self._folder = folder
        self.files: list[Path] = []
        self.content = b""
        """That of all the files that it names."""
        if len(data["models"]) > _MOST_NODES:
            raise InputError(
                f"it has more than {_MOST_NODES} nodes; export the policy alone"
            )
        self.nodes = {
            str(name): self._node(name, one) for name, one in data["models"].items()
        }
        """In the order in which they run."""
        pipeline = data["pipeline"]
        self.frequency = lookup(pipeline, "configs.frequency", None)
        self.sources = _sources(lookup(pipeline, "data_flow", {}))
        """For an input, the output that feeds it within a step."""
        self.feedback = _sources(lookup(pipeline, "feedback_flow", {}))
        """Likewise, from the step before."""
        self.start = self._initial_values(pipeline.get("initial_values"))
        fed = {*self.sources, *self.feedback}
        nodes = self.nodes.values()
        self.inputs = [
            one for node in nodes for one in node.inputs if one.path not in fed
        ]
        """Those that the robot must supply."""
        results = lookup(pipeline, "outputs")
        self._outputs = [
            one
            for name, node in self.nodes.items()
            for one in node.outputs
            if one.name in results.get(name, ())
        ]

    def outputs(self, kind: str) -> list[Tensor]:
        """The results of the whole whose kind begins with `kind`."""
        return [one for one in self._outputs if one.kind.startswith(kind)]

    def _node(self, name: str, entry: Entry) -> Node:
        file = lookup(entry, "parameters.model_path")
        backend = str(lookup(entry, "parameters.backend"))
        if not backend.startswith(("onnx", "jit")):
            raise InputError(
                f"{file} is in the format {backend:.40}; export with onnx or jit"
            )
        content = self._read(file)
        stated = lookup(entry, "parameters.sha256sum", None)
        if stated and stated != hashlib.sha256(content).hexdigest():
            raise InputError(
                f"{file} does not have the SHA-256 that this file states: it is "
                "damaged, or from another export; copy the whole folder again"
            )
        network: Any = content
        with blame(file):
            archives.members(content)  # it refuses what unpacks beyond the limit
            if backend.startswith("onnx"):
                network, external = onnx_file.load(content, self.files[-1].parent)
                self.files += external
        inputs, outputs = (
            [_tensor(name, one) for one in lookup(entry, key)]
            for key in ("inputs", "outputs")
        )
        return Node(inputs, outputs, network)

    def _initial_values(self, file: Any) -> dict[str, np.ndarray]:
        try:
            return safetensors.numpy.load(self._read(file)) if file else {}
        except safetensors.SafetensorError:
            raise InputError(f"{file}: truncated or damaged; copy it again") from None

    def _read(self, file: Any) -> bytes:
        with blame(file):
            path = inside(self._folder, str(file))
            content = read_untrusted(path, LARGEST_WEIGHTS)
        self.files.append(path)
        self.content += content
        if sum(one.stat().st_size for one in self.files) > LARGEST_WEIGHTS:
            raise too_large(LARGEST_WEIGHTS)
        return content


def _sources(flow: Entry) -> dict[str, str]:
    return {str(end): str(start) for start, ends in flow.items() for end in ends}


def _tensor(node: str, entry: Entry) -> Tensor:
    path = f"{node}/{lookup(entry, 'name')}"
    shape = tuple(int(size) for size in lookup(entry, "shape"))
    if not 0 < math.prod(shape) <= MEGABYTE or min(shape, default=1) < 1:
        raise InputError(
            f"{path:.100} has the shape {shape}, which no walking policy has; export "
            "the policy alone"
        )
    names = lookup(entry, "element_names", None) or [[]]
    last = names if isinstance(names[-1], str) else names[-1] or []
    return Tensor(
        path,
        shape,
        np.dtype(str(lookup(entry, "dtype"))),
        str(lookup(entry, "kind", "")),
        [str(name) for name in last],
        str(lookup(entry, "isaaclab_connection", "")),
    )
