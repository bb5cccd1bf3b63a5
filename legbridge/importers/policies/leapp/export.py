"""A LEAPP export as the importer needs it: one network, and a draft of its contract."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from legbridge.errors import InputError
from legbridge.importers.policies.draft import Draft, Entry, stated
from legbridge.importers.policies.joints import (
    not_twelve_joints,
    outputs_gains,
    read_order,
)
from legbridge.importers.policies.leapp.feeds import feeds
from legbridge.importers.policies.leapp.graph import TARGETS, Pipeline
from legbridge.importers.policies.leapp.manifest import Manifest
from legbridge.importers.policies.weights import onnx_graph
from legbridge.importers.policies.weights.actor import (
    ActorRequest,
    ImportedActor,
    observations,
)
from legbridge.importers.policies.weights.graphs import within
from legbridge.policy.network import ACTION
from legbridge.robot import Robot
from legbridge.validation import number

_GAIN_STEPS = 10
_NEAR_STANDING = (
    0.8  # rad, for each joint; no other constant of a network comes so near
)
# What any other file of the run may add. All else is inside the graph.
_OUTSIDE = ("period", "default_pose", "kp", "kd", "command_ranges", "provenance")


class Export:
    def __init__(self, data: Entry, folder: Path) -> None:
        self.manifest = manifest = Manifest(data, folder)
        self._targets = manifest.outputs(TARGETS)
        kinds = {one.kind for one in manifest.outputs("target/")}
        if kinds != {TARGETS}:
            raise InputError(
                f"its outputs are {', '.join(sorted(kinds)) or 'of no kind'}, and the "
                f"bridge sends joint positions; give a policy with {TARGETS} alone"
            )
        joints = sum(one.size for one in self._targets)
        if joints != 12:
            raise not_twelve_joints(f"it moves {joints} joints")

    def actor(self) -> ImportedActor:
        return onnx_graph.convert(self._model, ActorRequest())

    def draft(self, others: list[Draft], grid: Any, robot: Robot) -> Draft:
        """`others` are the run's own files, and `grid` is that of their height scan."""
        around = {
            key: value
            for other in others
            for key, value in other.values.items()
            if key in _OUTSIDE
        }
        names = [name for one in self._targets for name in one.elements]
        joints = read_order("its joint targets", names, robot) if names else None
        frequency = self.manifest.frequency
        terms = [feed.term for feed in feeds(self.manifest) if feed.term]
        own = {
            "period": frequency and 1 / number("frequency", frequency, 5, 500, "Hz"),
            "joints": joints,
            "kp": self._gains("kp"),
            "kd": self._gains("kd"),
            "action_scale": 1,
            "action_offset": 0,
            "observation": [
                {**term, "grid": grid} if term["name"] == "height_scan" else term
                for term in terms
            ],
        }
        values = {"default_pose": self._pose(joints, robot), **around, **stated(own)}
        return Draft("LEAPP", values)

    @cached_property
    def _pipeline(self) -> Pipeline:
        return Pipeline(self.manifest)

    @cached_property
    def _model(self) -> onnx.ModelProto:
        return self._pipeline.model(ACTION, self._targets)

    def _gains(self, kind: str) -> Any:
        """None for zeros, which Isaac Lab exports for a motor model of its own."""
        outputs = self.manifest.outputs(kind)
        if not outputs:
            return None
        # With the targets beside them, the graph has inputs even if they are constant.
        model = self._pipeline.model(f"{kind}_values", [*outputs, *self._targets])
        actor = onnx_graph.convert(model, ActorRequest(is_encoder=True))
        assert actor.original
        steps = observations(actor.ports, _GAIN_STEPS)
        gains = np.concatenate([actor.original(one)[:, :-12] for one in steps])
        if np.ptp(gains, axis=0).any():
            raise outputs_gains(f"its {kind} changes from step to step")
        names = [name for one in outputs for name in one.elements]
        values = gains[0].astype(float).round(6).tolist()
        return (dict(zip(names, values)) if names else values) if any(values) else None

    def _pose(self, joints: tuple[str, ...] | None, robot: Robot) -> dict[str, float]:
        """The constant that the graph adds to its actions, or else the standing pose.

        The graph gives absolute targets, so this is only where the walk begins.
        """
        joints = joints or robot.joint_names
        standing = robot.standing_pose[robot.joint_indices(joints)]
        arrays = map(numpy_helper.to_array, within(self._model, onnx.TensorProto))
        poses = [
            one.ravel() for one in arrays if one.size == 12 and one.dtype.kind == "f"
        ]
        near = [one for one in poses if abs(one - standing).max() < _NEAR_STANDING]
        pose = min(near, key=lambda one: abs(one - standing).max(), default=standing)
        return dict(zip(joints, pose.astype(float).round(6).tolist()))
