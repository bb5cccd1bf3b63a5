"""A trained network to a verified bundle, and back."""

from __future__ import annotations

import copy
import dataclasses
from pathlib import Path
from typing import Any, Mapping

import numpy as np
import torch

from legbridge.errors import LegbridgeError
from legbridge.parameters import flatten
from legbridge.policy.bundle import FORMAT_VERSION, Policy, policy_path
from legbridge.policy.network import ACTION, NEXT, OBSERVATION
from legbridge.policy.onnx_model import describe_model, load_model, open_session
from legbridge.robot import Robot
from legbridge.sim.joints import PER_JOINT
from legbridge.train.onnx_graphs import export_graph, graph_weights
from legbridge.train.parameters import TrainParameters
from legbridge.train.policy.networks import Actor
from legbridge.train.settings import NETWORK
from legbridge.train.task.layout import build_contract

# Paths say nothing about the policy, and may say something about its author.
_PATHS = ("robot", "fine_tune", "teacher", "estimator_file", "plugins")
_SAMPLES = 8


def export_bundle(
    actor: Actor, settings: TrainParameters, robot: Robot, run: Mapping[str, Any]
) -> bytes:
    """The bytes of a bundle that matches `actor`. `run` goes into its provenance."""
    actor = copy.deepcopy(actor).cpu().eval()
    contract = build_contract(settings, robot)
    # A copy of the contract lets the check notice later edits to it.
    trained_with = contract.to_dict()
    del trained_with["provenance"], trained_with["robot"]
    provenance = {**_provenance(settings, robot), **run, "trained_with": trained_with}
    contract = dataclasses.replace(contract, provenance=provenance)

    sizes = {OBSERVATION: contract.observation_size}
    outputs = [ACTION]
    if settings.actor.gru:
        sizes["memory"] = settings.actor.gru
        outputs.append(f"{NEXT}memory")
    generator = torch.Generator().manual_seed(0)
    samples = [
        {
            name: torch.randn(1, size, generator=generator) / 2
            for name, size in sizes.items()
        }
        for _ in range(_SAMPLES)
    ]
    graph = export_graph(actor, samples[0], outputs)
    feeds = [{name: one.numpy() for name, one in sample.items()} for sample in samples]
    description = contract.to_dict()
    content = describe_model(graph, "policy", FORMAT_VERSION, description, feeds[:3])

    session = open_session(content)
    for sample, feed in zip(samples, feeds):
        with torch.no_grad():
            result = actor(*sample.values())
        action = result[0] if settings.actor.gru else result
        if not np.allclose(session.run([ACTION], feed)[0], action.numpy(), atol=1e-3):
            raise LegbridgeError(
                "the exported graph does not match the trained network"
            )
    Policy(content)  # as the robot will load it
    return content


def read_weights(path: str | Path) -> dict[str, torch.Tensor]:
    return load_model(policy_path(path), graph_weights)


def describe_teacher(path: str) -> dict[str, str]:
    teacher = Policy.load(path)
    return {"name": teacher.name, "sha256": teacher.sha256}


def _provenance(settings: TrainParameters, robot: Robot) -> dict[str, Any]:
    spread = settings.random
    episode = settings.episode
    ranges = {
        name: value if isinstance(value, tuple) else (0.0, value)
        for name, value in flatten(spread).items()
        if not name.endswith(("_share", "long_delay"))
    }
    longest = max(spread.delay[1], spread.long_delay if spread.long_delay_share else 0)
    delay = settings.joints.delay
    ranges["delay"] = (delay + spread.delay[0], delay + longest)
    body = settings.world
    ranges["payload"] = tuple(body.payload + mass for mass in spread.payload)
    ranges["motor_strength"] = tuple(
        body.motor_strength * x for x in spread.motor_strength
    )
    ranges["push"] = (0.0, episode.push)
    ranges["slope"] = (0.0, episode.slope)
    ranges["step"] = (0.0, episode.step)
    if settings.task == "stairs":
        ranges["stairs"] = (0.0, episode.step)
    trained = settings.joints.applied_to(robot)
    joints = {name: getattr(trained, name).tolist() for name in PER_JOINT}
    return {
        "trainer": "legbridge",
        "network": NETWORK,
        "settings": {
            name: value
            for name, value in flatten(settings).items()
            if name not in _PATHS and not name.startswith(("estimator.", "node."))
        },
        "joints": {**joints, "delay": delay},
        "training_ranges": ranges,
    }
