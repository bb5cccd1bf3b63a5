"""Compare an export with the other files of its run, which should hold one network."""

from __future__ import annotations

import importlib.util
import io
import zipfile
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from onnx import numpy_helper

from legbridge.errors import InputError
from legbridge.importers.policies.search import checkpoint_beside
from legbridge.importers.policies.source import (
    MALFORMED,
    ONNX,
    TORCHSCRIPT,
    Weights,
)
from legbridge.importers.policies.weights.actor import (
    ActorRequest,
    ImportedActor,
    agree,
    observations,
)
from legbridge.importers.policies.weights.normaliser import without_normaliser

_STEPS = 5
_SMALLEST_LAYER = 100  # weights
_SUFFIXES = (".onnx", ".pt", ".jit")


class Rival(NamedTuple):
    """A checkpoint that acts differently from the export beside it."""

    weights: Weights
    actor: ImportedActor
    is_only_normalised: bool
    """Whether the export is this very network, with its normaliser forgotten."""

    def warning(self, export: Weights, is_taken: bool) -> str:
        problem = f"acts differently from the checkpoint {self.weights.path}"
        if self.is_only_normalised:
            problem += ": it was exported without the checkpoint's normaliser"
        remedy = "To import the checkpoint, give its path as the source"
        outcome = "The checkpoint is imported instead" if is_taken else remedy
        return f"{export.path} {problem}. {outcome}"


def rival_checkpoint(
    export: Weights, actor: ImportedActor, request: ActorRequest, ignored: list[str]
) -> Rival | None:
    """If the two cannot be compared, the reason is added to `ignored`."""
    path = checkpoint_beside(export.path)
    if path is None or export.is_bundle or export.leapp or not export.is_export:
        return None
    reason = "it is not compared with the export, since"
    if importlib.util.find_spec("torch") is None:
        ignored.append(f"{path}: {reason} torch is not installed")
        return None
    try:
        weights = Weights(path)
        if weights.is_export:  # TorchScript is a program, which nobody asked to run
            return None
        other = weights.convert(request)
    except InputError as error:
        ignored.append(f"{path}: {reason} {str(error).replace(f'{path}: ', '')}")
        return None
    if sum(port.size for port in other.ports) != sum(port.size for port in actor.ports):
        ignored.append(f"{path}: {reason} it takes another number of values")
        return None
    if _act_alike(actor, other):
        return None
    return Rival(weights, other, _act_alike(actor, without_normaliser(other)))


def _act_alike(first: ImportedActor, second: ImportedActor) -> bool:
    one = first.network()
    other = second.network()
    return all(
        agree(one.step(observation), other.step(observation))
        for observation in observations(first.ports, _STEPS)
    )


def differing_export(export: Weights) -> str | None:
    """A warning, if the ONNX and the TorchScript file of one name hold other weights.

    Their numbers are compared, since nobody asked to run the other file.
    """
    for path in map(export.path.with_suffix, _SUFFIXES):
        with suppress(*MALFORMED):  # it is absent or damaged, and it is not used
            pair = {one.kind: one for one in (Weights(path), export)}
            is_pair = pair.keys() == {ONNX, TORCHSCRIPT} and not pair[ONNX].is_bundle
            if is_pair and not _has_layers_of(pair[TORCHSCRIPT], pair[ONNX]):
                return (
                    f"{export.path.name} and {path.name} hold different weights, so "
                    f"one is from another checkpoint. {export.path.name} is imported; "
                    "for the other, give its path as the source"
                )
    return None


def _has_layers_of(script: Weights, graph: Weights) -> bool:
    """A layer counts only if the script has one of its size: exporters join some."""
    archive = zipfile.ZipFile(io.BytesIO(script.content))
    stored = [archive.read(name) for name in archive.namelist() if "/data/" in name]
    for tensor in graph.onnx.graph.initializer:
        layer = numpy_helper.to_array(tensor)
        alike = [np.frombuffer(one, "f4") for one in stored if len(one) == layer.nbytes]
        is_layer = (
            layer.dtype == "f4" and layer.ndim > 1 and layer.size > _SMALLEST_LAYER
        )
        if is_layer and alike and not any(np.isin(layer, one).all() for one in alike):
            return False
    return True
