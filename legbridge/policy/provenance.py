"""What a bundle says about its own past. Its provenance is free-form and untrusted."""

from __future__ import annotations

from dataclasses import replace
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
TRAINING_MOTORS = "training_motors"
"""The key of the `torque_limit` and the `armature` in training, in motor order."""
TRIAL = "trial"
"""The key of the last simulated trial: `by` which command, and any `failure`."""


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


def with_trial(contract: Contract, command: str, failure: str = "") -> Contract:
    """`failure` completes "in simulation it ...", and is empty for a pass."""
    trial = {"by": command, "failure": failure}
    return replace(contract, provenance={**contract.provenance, TRIAL: trial})


def has_failed_trial(contract: Contract) -> bool:
    return bool(_trial(contract).get("failure"))


def standing(contract: Contract) -> str:
    """How the bundle's last trial went, in words that follow its name."""
    trial = _trial(contract)
    if trial.get("failure"):
        failure = " ".join(str(trial["failure"]).split())
        return f"failed its trial: in simulation it {failure:.300}"
    if not trial:
        return "has no trial on record"
    return "passed its check" if trial.get("by") == "check" else "passed its trial"


def _trial(contract: Contract) -> Mapping[str, Any]:
    trial = contract.provenance.get(TRIAL)
    return trial if isinstance(trial, Mapping) else {}
