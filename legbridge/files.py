"""Find the shipped files, read text, and write files atomically."""

from __future__ import annotations

import json
import os
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Iterable, Iterator
from xml.etree import ElementTree

from legbridge.errors import InputError, LegbridgeError

_PACKAGE = Path(__file__).resolve().parent

MEGABYTE = 1 << 20


def shipped(relative: str) -> Path:
    """The path of a shipped file, such as ``config/bridge.yaml``."""
    # A checkout keeps them beside the package; pip and colcon put them in share/
    # under the installation's prefix.
    roots = [_PACKAGE.parent] if (_PACKAGE.parent / "package.xml").is_file() else []
    roots += [prefix / "share" / "legbridge" for prefix in _PACKAGE.parents]
    for root in roots:
        if (root / relative).exists():
            return root / relative
    raise LegbridgeError(
        f"{relative} is missing from this installation; install legbridge again"
    )


@contextmanager
def replacement(path: str | Path) -> Iterator[Path]:
    """A new path, whose file replaces `path` if the block ends without an error.

    Missing folders are made.
    """
    # Writing through a symbolic link lets the link survive.
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path}: not an ordinary file; give a file name")
    temporary = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        os.replace(temporary, target)
    except OSError as error:
        reason = error.strerror or error
        raise InputError(
            f"{path}: cannot be written ({reason}); choose another place"
        ) from None
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def atomic_file(path: str | Path) -> Iterator[BinaryIO]:
    """A stream into a `replacement` of `path`."""
    with replacement(path) as temporary, open(temporary, "xb") as stream:
        yield stream
        stream.flush()
        os.fsync(stream.fileno())


def write_atomically(path: str | Path, content: bytes | str) -> None:
    """Replace `path` with `content`; text is written as UTF-8."""
    with atomic_file(path) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)


def refuse_overwriting(
    outputs: Iterable[str | Path | None], inputs: Iterable[str | Path | None]
) -> None:
    """Refuse an output that is a folder, an input or another output."""
    taken = {Path(path).expanduser().resolve() for path in inputs if path}
    for output in filter(None, outputs):
        path = Path(output).expanduser().resolve()
        if path in taken or path.is_dir():
            raise InputError(
                f"{output}: is a folder, or a file that this command also uses; "
                "give another name"
            )
        taken.add(path)


def too_large(largest: int) -> InputError:
    return InputError(
        f"larger than the limit of {largest // MEGABYTE} MB; check that it is the "
        "right file"
    )


def version() -> str:
    """That of this release."""
    return ElementTree.parse(shipped("package.xml")).findtext("version", "")


def read_bytes(path: str | Path, largest: int) -> bytes:
    """The content of a user's file, which may have `largest` bytes at most."""
    try:
        with open(Path(path).expanduser(), "rb") as stream:
            content = stream.read(largest + 1)
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}); check the path") from None
    if len(content) > largest:
        raise too_large(largest)
    return content


def decode_text(content: bytes) -> str:
    """From UTF-8 or UTF-16. A byte of another encoding is harmless in a comment."""
    return content.decode(json.detect_encoding(content), "replace")


def printable(text: str) -> str:
    """Text from outside, such that it can neither steer a terminal nor end a line."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
