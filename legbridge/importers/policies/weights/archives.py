"""Look into the archives and folders that hold weights, within the limit of size."""

from __future__ import annotations

import io
import itertools
import zipfile
from pathlib import Path

from legbridge.errors import InputError
from legbridge.files import MEGABYTE, too_large
from legbridge.importers.policies.untrusted import LARGEST_WEIGHTS

_MOST_FILES = 10_000


def members(content: bytes) -> list[str]:
    """The names in a ZIP archive. Other content has none."""
    if not content.startswith(b"PK"):
        return []
    try:
        entries = zipfile.ZipFile(io.BytesIO(content)).infolist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        raise InputError("a truncated or damaged archive; copy it again") from None
    if sum(entry.file_size for entry in entries) > LARGEST_WEIGHTS:
        raise InputError(
            f"unpacks to more than the limit of {LARGEST_WEIGHTS // MEGABYTE} MB; "
            "check the file"
        )
    return [entry.filename for entry in entries]


def is_orbax(path: Path) -> bool:
    return (path / "_METADATA").is_file()


def folder_files(folder: Path) -> list[Path]:
    """The files of a checkpoint that is a folder. None may lead out of it."""
    paths = sorted(itertools.islice(folder.rglob("*"), _MOST_FILES + 1))
    for path in paths:
        if path.is_symlink() or not (path.is_file() or path.is_dir()):
            raise InputError(
                f"{path.relative_to(folder)} is a link or no ordinary file, and is not "
                "read; copy the checkpoint with its files"
            )
    files = [path for path in paths if path.is_file()]
    size = sum(path.stat().st_size for path in files)
    if len(paths) > _MOST_FILES or size > LARGEST_WEIGHTS:
        raise too_large(LARGEST_WEIGHTS)
    return files
