"""What a bundle says about its own past. Its provenance is free-form and untrusted."""

from __future__ import annotations

from typing import Any, Mapping

from legbridge.policy.contract import Contract

ESSENTIALS = {
    "observation": "observation terms",
    "joints": "joint order",
    "default_pose": "default pose",
    "kp": "stiffness",
    "kd": "damping",
    "action_scale": "action scale",
    "period": "rate",
}
"""The fields of a contract that must be as in training, each with its name in words."""
STATED = "stated_by_trainer"
"""The key under which the importer lists those that the trainer's own files gave."""


def training_record(contract: Contract) -> Mapping[str, Any]:
    """The contract as our own trainer wrote it. It is empty for any other bundle."""
    record = contract.provenance.get("trained_with")
    return record if isinstance(record, Mapping) else {}


def stated_fields(contract: Contract) -> list[str]:
    """Those of `ESSENTIALS` that come from a trainer, not from a flag or a guess."""
    listed = contract.provenance.get(STATED)
    if isinstance(listed, list):
        return [name for name in ESSENTIALS if name in listed]
    return list(ESSENTIALS) if training_record(contract) else []
