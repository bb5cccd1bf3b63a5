"""Join an encoder to the network that takes its latent, as in RMA."""

from __future__ import annotations

from typing import Sequence

import numpy as np
import onnx

from legbridge.errors import InputError
from legbridge.importers.policies.inputs import Port
from legbridge.importers.policies.weights.actor import ImportedActor, columns
from legbridge.importers.policies.weights.graphs import (
    GraphBuilder,
    at_opset,
    opset_of,
    shape_of,
)
from legbridge.policy.network import ACTION, NEXT, OBSERVATION
from legbridge.validation import text

PLACES = ("last", "first")


def chain(
    encoder: ImportedActor, body: ImportedActor, place: str | None
) -> ImportedActor:
    """`place` is where the latent stands in the body's input, if it has only one."""
    ports = list(encoder.ports)
    if len(ports) == 1:
        ports = [ports[0]._replace(name="history")]
    encoder_size = ports_size = sum(port.size for port in ports)
    notes = [*encoder.notes, *body.notes]
    if place is None and len(body.ports) == 1:
        notes.append(
            "the encoder's latent is taken to come last in the network's input; "
            "--latent first changes that"
        )
    parts = _body_parts(
        body, encoder.result_size, text("latent", place or "last", PLACES)
    )

    # The body's columns, in the observation with the latent after it.
    body_columns: list[int] = []
    for part in parts:
        if part and not any(port.size == part.size for port in ports):
            is_taken = any(port.name == part.name for port in ports)
            ports.append(part._replace(name=f"{part.name}_2") if is_taken else part)
            ports_size += part.size
    for part in parts:
        if part is None:
            body_columns += range(ports_size, ports_size + encoder.result_size)
        else:
            shared = next(port for port in ports if port.size == part.size)
            body_columns += columns(ports)[shared.name]

    def original(observation: np.ndarray) -> np.ndarray:
        assert encoder.original and body.original
        latent = np.reshape(encoder.original(observation[:, :encoder_size]), (1, -1))
        joined = np.concatenate([observation, latent], 1, dtype=np.float32)
        return body.original(joined[:, body_columns])

    graph = _joined(encoder, body, ports_size, encoder_size, body_columns)
    is_program = encoder.original and body.original
    return ImportedActor(graph, ports, original if is_program else None, notes)


def _body_parts(body: ImportedActor, latent: int, place: str) -> list[Port | None]:
    """What the body takes, in order. None stands for the latent."""
    sizes = [port.size for port in body.ports]
    if sizes.count(latent) == 1 and len(set(sizes)) == len(sizes):
        return [None if port.size == latent else port for port in body.ports]
    if len(sizes) > 1 or sizes[0] < latent:
        raise InputError(
            f"it takes {' and '.join(map(str, sizes))} values, and it is not clear "
            f"where the encoder's {latent} go; export both as one network"
        )
    rest = Port(OBSERVATION, (1, sizes[0] - latent))
    return [rest, None] if place == "last" else [None, rest]


def _joined(
    encoder: ImportedActor,
    body: ImportedActor,
    size: int,
    encoder_size: int,
    body_columns: Sequence[int],
) -> onnx.ModelProto:
    opset = max(opset_of(encoder.graph), opset_of(body.graph))
    builder = GraphBuilder("chain")
    inputs = {OBSERVATION: [1, size]}
    outputs = {ACTION: [1, 12]}

    def run(actor: ImportedActor, prefix: str, observation: str) -> str:
        graph = at_opset(actor.graph, opset).graph
        builder.add("Identity", observation, to_name=prefix + OBSERVATION)
        states = {}
        for value in graph.input:
            if value.name != OBSERVATION:
                ours = states[value.name] = f"state_{len(inputs) - 1}"
                inputs[ours] = outputs[NEXT + ours] = shape_of(value)
                builder.add("Identity", ours, to_name=prefix + value.name)
        builder.embed(graph, prefix)
        for name, ours in states.items():
            builder.add("Identity", prefix + NEXT + name, to_name=NEXT + ours)
        return prefix + ACTION

    latent = run(encoder, "encoder/", builder.take(OBSERVATION, range(encoder_size)))
    joined = builder.add("Concat", OBSERVATION, latent, axis=1)
    action = run(body, "body/", builder.take(joined, body_columns))
    builder.add("Identity", action, to_name=ACTION)
    return builder.model(inputs, outputs, opset)
