"""Save and load a policy run. A checkpoint holds tensors and plain values only, so loading it runs no code."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

import torch

from legbridge.core.errors import InputError
from legbridge.files.atomic import write_atomically

FORMAT_VERSION = 1
_KIND = "legbridge policy checkpoint"


def save_checkpoint(path: Path, content: dict[str, Any]) -> None:
    stream = io.BytesIO()
    torch.save({"kind": _KIND, "format_version": FORMAT_VERSION, **content}, stream)
    write_atomically(path, stream.getvalue())


def load_checkpoint(path: Path) -> dict[str, Any]:
    remedy = "train without --resume to start again"
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # torch raises a different type for each way in which a file can be damaged
        raise InputError(f"{path}: not a readable checkpoint ({type(error).__name__}); {remedy}") from None
    if not isinstance(content, dict) or content.get("kind") != _KIND:
        raise InputError(f"{path}: not a checkpoint of `legbridge train policy`; {remedy}")
    if content["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path}: format_version {content['format_version']} is too new; upgrade legbridge")
    return content
