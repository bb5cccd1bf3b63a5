"""Match the names of joints and robots as other people's files spell them."""

from __future__ import annotations

import functools
import re

from legbridge.files import shipped

_JOINT_SUFFIXES = ("joint", "controller", "motor", "actuator")
_WHEELED = ("w", "wheel", "wheels", "wheeled")


def words(name: str) -> list[str]:
    """The words of a name in lower case: ``UnitreeGo2_flat`` has unitree, go2, flat."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+", spaced.lower())


def joint_key(name: str) -> str:
    """What two spellings of a joint's name share: ``flhipx`` for ``FL_HipX_joint``."""
    parts = words(name.rpartition("/")[2])
    while len(parts) > 1 and parts[-1] in _JOINT_SUFFIXES:
        parts.pop()
    return "".join(parts)


@functools.lru_cache(maxsize=None)
def shipped_names() -> tuple[str, ...]:
    """The names of the robots that come with legbridge."""
    return tuple(sorted(path.stem for path in shipped("config/robots").glob("*.yaml")))


def shipped_name_in(text: str) -> str | None:
    """The one shipped robot that `text` mentions. A Go2-W is not a Go2."""
    parts = [word.replace("unitree", "") for word in words(text)]
    found = set(parts) & set(shipped_names())
    if len(found) != 1 or set(parts) & set(_WHEELED):
        return None
    return found.pop()
