"""The errors that legbridge raises on purpose."""

from __future__ import annotations

import difflib
from contextlib import contextmanager
from typing import Iterable, Iterator


class LegbridgeError(Exception):
    """A failure that is told to the user. Commands print it and exit with 2."""


class InputError(LegbridgeError, ValueError):
    """Input that cannot be used. The message names the field and the remedy."""


def unknown_name(kind: str, name: object, valid: Iterable[str]) -> InputError:
    """An error that gives the nearest valid name and, if they are few, all of them."""
    names = sorted(valid)
    nearest = difflib.get_close_matches(str(name), names, n=1, cutoff=0.0)
    message = f"unknown {kind} {name!r}"
    if nearest:
        message += f"; the nearest valid name is {nearest[0]!r}"
    if 1 < len(names) <= 20:
        message += f" (valid: {', '.join(names)})"
    return InputError(message)


class MalformedMessage(InputError):
    """Bytes that are not the message they should be."""


@contextmanager
def blame(subject: object) -> Iterator[None]:
    """Put the name of a file or field before any `InputError`."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{subject}: {error}") from None
