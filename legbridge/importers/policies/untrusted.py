"""Read files from strangers: bounded in size, and with nothing in them run."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from legbridge import yaml_files
from legbridge.errors import InputError
from legbridge.files import MEGABYTE, read_bytes

LARGEST_WEIGHTS = 256 * MEGABYTE


def read_untrusted(path: Path, largest: int) -> bytes:
    """It refuses what people often download in place of the file itself."""
    if not os.path.exists(path):
        raise InputError("no such file; check the path")
    if not os.path.isfile(path):
        raise InputError("not an ordinary file; give a file")
    content = read_bytes(path, largest)
    if not content:
        raise InputError("the file is empty; copy it again")
    if content.startswith(b"version https://git-lfs"):
        raise InputError(
            "a Git LFS pointer, not the file itself; run `git lfs pull` in its "
            "repository"
        )
    if content[:200].lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise InputError("a web page, not the file itself; download the raw file")
    return content


def read_yaml(path: Path) -> Any:
    return yaml_files.parse(read_untrusted(path, yaml_files.LARGEST_YAML))


def inside(folder: Path, location: str) -> Path:
    """The file that another one names. It may not lead out of the folder."""
    try:
        path = (folder / location).resolve()
    except (ValueError, OSError, RuntimeError):  # a null byte, or a loop of links
        path = folder
    if Path(location).is_absolute() or folder.resolve() not in path.parents:
        raise InputError(
            "lies outside the model's folder, and is not read; export the model as one "
            "file"
        )
    return path
