"""Read a pickle as data. Nothing that it names is imported, called or hashed.

Python's own unpickler is unsafe even with its classes replaced: a few bytes can make it
allocate gigabytes, or hash a tuple for ever.
"""

from __future__ import annotations

import pickletools
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from legbridge.errors import InputError
from legbridge.files import MEGABYTE
from legbridge.importers.policies.untrusted import read_untrusted
from legbridge.yaml_files import DEEPEST, MOST_VALUES, Unloaded

LARGEST_PICKLE = 16 * MEGABYTE
_MOST_OPERATIONS = 5 * MOST_VALUES
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_LITERAL = re.compile(
    r"(SHORT_)?(BIN)?(INT|LONG|FLOAT|UNICODE|STRING|BYTES|BYTEARRAY)\d?"
)
_KEY_TYPES = (str, int, float, bytes, type(None))


@dataclass(eq=False)
class _Call:
    """A call that the pickle asks for, with what it then puts into the result."""

    function: Any
    arguments: Any = ()
    state: Any = None
    items: list[Any] = field(default_factory=list)


def read_pickle(path: Path) -> Any:
    return load_pickle(read_untrusted(path, LARGEST_PICKLE))


def load_pickle(content: bytes) -> Any:
    """Its data, with NumPy's numbers as lists and objects as their attributes."""
    machine = _Machine()
    try:
        for count, (opcode, argument, _) in enumerate(pickletools.genops(content)):
            if count > _MOST_OPERATIONS:
                raise _too_many_values()
            machine.execute(opcode.name, argument)
        return _Expansion().plain(machine.stack[-1], 0)
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError):
        raise InputError("a truncated or damaged pickle; copy it again") from None


def _too_many_values() -> InputError:
    return InputError(
        f"over {MOST_VALUES:,} values once its references are expanded; give the "
        "policy's configuration"
    )


class _Machine:
    """Follows a pickle's operations, and only takes note of its calls."""

    def __init__(self) -> None:
        self.stack: list[Any] = []
        self._outer_stacks: list[list[Any]] = []
        self._memo: dict[int, Any] = {}

    def execute(self, name: str, argument: Any) -> None:
        if name in ("PROTO", "FRAME", "STOP", "READONLY_BUFFER"):
            return
        if name == "MARK":
            self._outer_stacks.append(self.stack)
            self.stack = []
        elif name == "MEMOIZE":
            self._memo[len(self._memo)] = self.stack[-1]
        elif name.endswith("PUT"):
            self._memo[argument] = self.stack[-1]
        elif name == "POP":
            self.stack.pop()
        elif name == "POP_MARK":
            self._marked()
        elif name == "BUILD":
            state = self.stack.pop()
            self.stack[-1].state = state
        elif name in ("APPEND", "SETITEM"):
            self._extend(self._last(1 if name == "APPEND" else 2))
        elif name in ("APPENDS", "SETITEMS", "ADDITEMS"):
            self._extend(self._marked())
        else:
            value = self._value(name, argument)
            self.stack.append(value)

    def _value(self, name: str, argument: Any) -> Any:
        if _LITERAL.fullmatch(name):
            return argument
        if name in _CONSTANTS:
            return _CONSTANTS[name]
        if name.endswith("GET"):
            return self._memo[argument]
        if name in ("EMPTY_LIST", "EMPTY_SET"):
            return []
        if name in ("LIST", "TUPLE", "FROZENSET"):
            return self._marked()
        if name.startswith("TUPLE"):
            return self._last(int(name[-1]))
        if name.endswith("DICT"):
            return _Call(
                "builtins.dict", items=self._marked() if name == "DICT" else []
            )
        if name == "GLOBAL":
            return _Call(argument.replace(" ", "."))
        if name == "STACK_GLOBAL":
            return _Call(".".join(self._last(2)))
        if name in ("REDUCE", "NEWOBJ", "NEWOBJ_EX"):
            callee, arguments, *_ = self._last(3 if name == "NEWOBJ_EX" else 2)
            return _Call(callee.function, arguments)
        raise InputError(
            f"its pickle uses the operation {name}, which is not read; save plain data"
        )

    def _marked(self) -> list[Any]:
        values = self.stack
        self.stack = self._outer_stacks.pop()
        return values

    def _last(self, count: int) -> list[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def _extend(self, values: list[Any]) -> None:
        target = self.stack[-1]
        (target.items if isinstance(target, _Call) else target).extend(values)


class _Expansion:
    """Turns the machine's notes into plain data, within a budget."""

    def __init__(self) -> None:
        self._values = 0
        self._bytes = 0

    def plain(self, value: Any, depth: int) -> Any:
        self._values += 1
        if isinstance(value, (str, bytes, bytearray)):
            self._bytes += len(value)
        if self._values > MOST_VALUES or self._bytes > LARGEST_PICKLE:
            raise _too_many_values()
        if depth > DEEPEST:
            raise InputError(
                f"nested more than {DEEPEST} deep; give the policy's configuration"
            )
        if isinstance(value, (list, tuple)):
            return [self.plain(item, depth + 1) for item in value]
        return self._result(value, depth) if isinstance(value, _Call) else value

    def _result(self, call: _Call, depth: int) -> Any:
        name = call.function
        if name.startswith("numpy") and name.endswith(".dtype"):
            return _number_type(call)
        if name.lower().endswith("dict") and not call.arguments and not call.state:
            items = self.plain(call.items, depth)
            pairs = zip(items[::2], items[1::2])
            return {key: item for key, item in pairs if isinstance(key, _KEY_TYPES)}
        if name == "_codecs.encode":  # bytes, in protocols before 3
            return self.plain(call.arguments[0], depth + 1).encode("latin1")
        if name.startswith("numpy"):
            return self._numbers(call, depth)
        state = self.plain(call.state, depth + 1)
        return state if isinstance(state, dict) else Unloaded(name)

    def _numbers(self, call: _Call, depth: int) -> Any:
        function = call.function.rpartition(".")[2]
        order: Any = "C"
        if function == "scalar":
            dtype, content = self.plain(call.arguments, depth)
            shape = []
        elif function == "_reconstruct":
            _, shape, dtype, is_fortran, content = self.plain(call.state, depth)
            order = "F" if is_fortran else "C"
        elif function == "_frombuffer":
            content, dtype, shape, order = self.plain(call.arguments, depth)[:4]
        else:
            return Unloaded(call.function)
        if not isinstance(dtype, np.dtype) or not content:
            return Unloaded("numpy.ndarray")
        array = np.frombuffer(content, dtype).reshape(shape, order=order)
        self._values += array.size
        if self._values > MOST_VALUES:
            raise _too_many_values()
        return array.tolist()


def _number_type(call: _Call) -> Any:
    code = call.arguments[0] if call.arguments else ""
    if not isinstance(code, str) or not re.fullmatch("[biuf][1248]", code):
        return Unloaded("numpy.dtype")
    is_big_endian = bool(call.state) and call.state[1] == ">"
    return np.dtype(code).newbyteorder(">" if is_big_endian else "<")
