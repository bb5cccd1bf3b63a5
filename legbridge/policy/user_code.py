"""Load and call a user's own class: a controller, or a term of a policy's input.

Only the command line or a parameter file can name one. A `Host` makes the calls, and
answers each in its own time, so that the bridge never waits for a user's code.
"""

from __future__ import annotations

import copy
import importlib.util
import sys
import traceback
from abc import ABC, abstractmethod
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any, Callable, NamedTuple

import numpy as np

from legbridge.errors import InputError
from legbridge.files import read_bytes
from legbridge.robot import Robot

_LARGEST_FILE = 1 << 24  # bytes


class Answer(NamedTuple):
    """The outcome of one call."""

    value: Any = None
    problem: str = ""
    """What went wrong, in words that can follow the name of the class."""
    traceback: str = ""
    is_invalid: bool = False
    """Whether the call returned, but with a value that cannot be used."""


class InvalidOutput(Exception):
    """Its text can follow the name of the class."""


class Adapter(ABC):
    """Stands beside a user's object, and turns what that gives into plain values."""

    description: Any = None
    """What the bridge needs to know before the first call."""

    def __init__(self, own: Any, robot: Robot) -> None:
        self._own = own

    @abstractmethod
    def __call__(self, *arguments: Any) -> Any: ...

    def answer(self, arguments: tuple[Any, ...]) -> Answer:
        try:
            return Answer(self(*arguments))
        except InvalidOutput as error:
            return Answer(problem=str(error), is_invalid=True)
        except (Exception, SystemExit) as error:  # it is the user's code
            return Answer(None, f"raised {_summary(error)}", traceback.format_exc())


class TermAdapter(Adapter):
    def __call__(self, *arguments: Any) -> np.ndarray:
        return np.ravel(np.asarray(self._own(*arguments), float)).copy()


class Host(ABC):
    """Calls an `Adapter`, once at a time. No method waits for the call."""

    description: Any = None
    is_busy = False
    """True from `call` until `take` has given the answer."""

    @abstractmethod
    def call(self, *arguments: Any) -> None: ...

    @abstractmethod
    def take(self) -> Answer | None:
        """The answer to the last call, once."""

    def obstacle(self) -> str:
        """Why a call would fail at present, as an `Answer` words its problem."""
        return ""

    def close(self) -> None:  # noqa: B027
        pass


class LocalHost(Host):
    """Calls at once, in this process. That makes a simulation repeatable."""

    def __init__(self, adapter: Adapter) -> None:
        self.description = adapter.description
        self._adapter = adapter
        self._answer: Answer | None = None

    @classmethod
    def start(cls, kind: type[Adapter], source: str, robot: Robot) -> LocalHost:
        return cls(build(kind, source, robot))

    def call(self, *arguments: Any) -> None:
        self.is_busy = True
        self._answer = self._adapter.answer(tuple(map(_copied, arguments)))

    def take(self) -> Answer | None:
        answer, self._answer = self._answer, None
        self.is_busy = False
        return answer


StartHost = Callable[[type, str, Robot], Host]
"""From a kind of `Adapter` and ``FILE.py:CLASS``. A failure raises `InputError`."""


def _copied(value: Any) -> Any:
    """What the user's code changes must not reach the guards."""
    value = copy.copy(value)
    for name, field in getattr(value, "__dict__", {}).items():
        setattr(value, name, copy.copy(field))
    return value


def read_source(source: str) -> tuple[Path, str, bytes]:
    """The path, the class's name and the file's content, for ``FILE.py:CLASS``."""
    file, _, name = source.rpartition(":")
    if not (file and name.isidentifier()):
        raise InputError(f"{source:.200}: name the class too, as in mine.py:Mine")
    path = Path(file).expanduser().absolute()
    try:
        return path, name, read_bytes(path, _LARGEST_FILE)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def build(kind: type[Adapter], source: str, robot: Robot) -> Adapter:
    """Run the file of `source`, and build its class with `robot`."""
    path, name, content = read_source(source)
    try:
        module = _module(path, content)
        own = getattr(module, name)(robot) if hasattr(module, name) else None
    except (Exception, SystemExit) as error:  # it is the user's code
        frames = traceback.extract_tb(error.__traceback__)
        lines = [one.lineno for one in frames if one.filename == str(path)]
        place = f"{path}, line {lines[-1]}" if lines else path
        raise InputError(
            f"{place}: the class {name} cannot be built ({_summary(error)}); mend it"
        ) from None
    if own is None:
        raise InputError(f"{path}: has no class {name}; check the name after the colon")
    try:
        return kind(own, robot)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


@lru_cache(maxsize=None)
def _module(path: Path, content: bytes) -> ModuleType:
    """As for a script, the modules beside it can be imported."""
    name = f"legbridge_user_{path.stem}"
    spec = importlib.util.spec_from_loader(name, None, origin=str(path))
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    exec(compile(content, path, "exec", dont_inherit=True), vars(module))
    return module


def _summary(error: BaseException) -> str:
    return f"{type(error).__name__}: {error!s:.200}"
