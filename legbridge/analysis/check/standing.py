"""Let a go replace the failed trial that a bundle carries."""

from __future__ import annotations

import json

import onnx

from legbridge.files import write_atomically
from legbridge.policy.bundle import Policy, is_controller, policy_path
from legbridge.policy.onnx_model import METADATA_KEY
from legbridge.policy.provenance import has_failed_trial, with_trial


def clear_failed_trial(source: str, sha256: str) -> bool:
    """Whether the file was rewritten. `sha256` is that of the bundle that got the go.

    The file may have been replaced during the check, and is then left alone.
    """
    if is_controller(source):
        return False
    path = policy_path(source).expanduser().resolve()
    content = path.read_bytes()
    policy = Policy(content)
    if policy.sha256 != sha256 or not has_failed_trial(policy.contract):
        return False
    model = onnx.load_model_from_string(content)
    entry = next(one for one in model.metadata_props if one.key == METADATA_KEY)
    description = with_trial(policy.contract, "check").to_dict()
    entry.value = json.dumps({**json.loads(entry.value), "description": description})
    write_atomically(path, model.SerializeToString())
    return True
