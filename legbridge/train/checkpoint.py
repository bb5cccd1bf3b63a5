"""Save and load a training run.

A checkpoint holds tensors and plain values only, so loading it runs no code.
"""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

import torch

from legbridge.errors import InputError
from legbridge.files import write_atomically

FORMAT_VERSION = 2


def save_checkpoint(path: Path, kind: str, content: dict[str, Any]) -> None:
    stream = io.BytesIO()
    torch.save({"kind": kind, "format_version": FORMAT_VERSION, **content}, stream)
    write_atomically(path, stream.getvalue())


def load_checkpoint(path: Path, kind: str) -> dict[str, Any]:
    remedy = "train without --resume to start again"
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # torch has a type for each kind of damage
        raise InputError(
            f"{path}: not a readable checkpoint ({type(error).__name__}); {remedy}"
        ) from None
    if not isinstance(content, dict) or content.get("kind") != kind:
        raise InputError(
            f"{path}: not a checkpoint of `legbridge train {kind}`; {remedy}"
        )
    if content["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path}: format_version {content['format_version']} is too new; "
            "upgrade legbridge"
        )
    if content["format_version"] == 1:
        _migrate(kind, content)
    return content


def _migrate(kind: str, content: dict[str, Any]) -> None:
    if kind == "policy":
        levels = content["learner"]["levels"]
        levels["effort"] = levels.pop("thrift")
    else:  # its layers will be widened, so their optimiser starts afresh
        content.update(optimiser=None, elastic_joints=False)
