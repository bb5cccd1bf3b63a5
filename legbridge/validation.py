"""Check values that people write or importers read, with errors that name the field.

Parameters, contracts and robots' files are all checked here. Numbers may come as text.
"""

from __future__ import annotations

import dataclasses
import math
import re
import reprlib
from typing import Any, Iterable, Mapping, Sequence, Tuple, TypeVar

import numpy as np

from legbridge.errors import InputError, unknown_name

T = TypeVar("T")
Bounds = Tuple[Tuple[float, float], ...]
"""One (low, high) for all values, or one for each."""

_REQUIRED: Any = object()
_SI = "(in SI units and radians)"


def wrong(name: str, expected: str, found: Any) -> InputError:
    return InputError(f"{name} must be {expected}, not {reprlib.repr(found)}")


def range_text(low: float | None, high: float | None) -> str:
    """The allowed values in words, or nothing if any will do."""
    if low is None:
        return "" if high is None else f"at most {high:g}"
    return f"at least {low:g}" if high is None else f"from {low:g} to {high:g}"


def number(
    name: str,
    value: Any,
    low: float | None = None,
    high: float | None = None,
    unit: str = "",
) -> float:
    try:
        result = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not math.isfinite(result):
        raise wrong(name, "a finite number", value)
    if (low is not None and result < low) or (high is not None and result > high):
        allowed = f"{range_text(low, high)} {unit}".rstrip()
        raise InputError(f"{name} must be {allowed}, not {result:g}")
    return result


def count(
    name: str,
    value: Any,
    low: float | None = None,
    high: float | None = None,
    unit: str = "",
) -> int:
    result = number(name, value, low, high, unit)
    if not result.is_integer():
        raise wrong(name, "a whole number", value)
    return int(result)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise wrong(name, "true or false", value)
    return value


def text(name: str, value: Any, choices: Sequence[str] = ()) -> str:
    if not isinstance(value, str):
        raise wrong(name, "text", value)
    if choices and value not in choices:
        raise unknown_name(f"value of {name},", value, choices)
    return value


def is_name(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip()) and value.isprintable()


def listed(name: str, value: Any, lengths: Sequence[int] = ()) -> Sequence[Any]:
    """A list with one of `lengths`, if any are given."""
    if isinstance(value, (str, bytes, Mapping)) or not hasattr(value, "__len__"):
        raise wrong(name, "a list in square brackets", value)
    if lengths and len(value) not in lengths:
        allowed = " or ".join(map(str, dict.fromkeys(lengths)))
        raise InputError(f"{name} must have {allowed} values, not {len(value)}")
    return value


def numbers(name: str, value: Any, *lengths: int, **limits: Any) -> tuple[float, ...]:
    """Each is within the `limits` of `number`. A bare one counts as a list of one."""
    is_bare = isinstance(value, str) or not hasattr(value, "__len__")
    items = listed(name, [value] if is_bare else value, lengths)
    return tuple(number(name, item, **limits) for item in items)


def names(name: str, value: Any) -> tuple[str, ...]:
    return tuple(text(name, item) for item in listed(name, value))


def bounds(name: str, value: Any, size: int) -> Bounds | None:
    """`value` is nothing, x for (-x, x), one [low, high], or `size` such pairs."""
    if value is None:
        return None
    if not isinstance(value, (list, tuple)):
        value = [-number(name, value, low=0), value]
    nested = value and isinstance(value[0], (list, tuple))
    pairs = tuple(
        (low, high)
        for low, high in (
            numbers(name, pair, 2) for pair in (value if nested else [value])
        )
    )
    if len(pairs) not in (1, size) or any(low > high for low, high in pairs):
        raise InputError(
            f"{name} must be [low, high] with low <= high, or {size} such pairs, "
            f"not {value!r:.80}"
        )
    return pairs[:1] if len(set(pairs)) == 1 else pairs


def identifier(name: str, value: Any) -> str:
    """A name that also serves as a keyword argument, a parameter and a topic."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", text(name, value)):
        raise InputError(
            f"{name} must be letters and digits joined by single underscores, "
            f"such as body_height, not {value!r:.60}"
        )
    return str(value)


def from_mapping(kind: type[T], what: str, data: Any) -> T:
    """The dataclass `kind` from a mapping of its fields. An instance passes through."""
    if isinstance(data, kind):
        return data
    if not isinstance(data, Mapping):
        raise InputError(
            f"{what} must be a mapping of names to values, not {data!r:.80}"
        )
    fields = {field.name: field for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
    for name in data:
        if name not in fields:
            raise unknown_name(f"field of {what},", name, fields)
    for name, field in fields.items():
        if name not in data and field.default is field.default_factory:  # both MISSING
            raise InputError(f"{what} lacks the field {name!r}")
    return kind(**data)


def store(instance: Any, **values: Any) -> None:
    """Store validated values in a frozen dataclass."""
    for name, value in values.items():
        object.__setattr__(instance, name, value)


class Section:
    """A mapping whose keys are all among `keys`, within nested ones."""

    def __init__(self, values: Any, keys: Iterable[str], path: str = "") -> None:
        self._path = path
        keys = tuple(keys)
        if not isinstance(values, dict):
            expected = f"a mapping with the keys {', '.join(keys)}"
            raise wrong(path or "the top level", expected, values)
        for key in values:
            if key not in keys:
                raise unknown_name(f"key in {path}" if path else "key", key, keys)
        self._values = values

    def __contains__(self, key: str) -> bool:
        return self._values.get(key) is not None

    def name(self, key: str) -> str:
        """The dotted name of the field `key`."""
        return f"{self._path}.{key}" if self._path else key

    def value(self, key: str, default: Any = _REQUIRED) -> Any:
        if key in self:
            return self._values[key]
        if default is _REQUIRED:
            raise InputError(f"{self.name(key)} is missing; add it")
        return default

    def section(self, key: str, keys: Iterable[str]) -> Section:
        return Section(self.value(key), keys, self.name(key))

    def sections(self, key: str, keys: tuple[str, ...]) -> list[Section]:
        """The mappings in a list that may be left out."""
        name = self.name(key)
        items = enumerate(listed(name, self.value(key, [])))
        return [Section(item, keys, f"{name}[{index}]") for index, item in items]

    def text(self, key: str) -> str:
        if not is_name(self.value(key)):
            raise self.error(key, "a name on one line")
        return self.value(key)

    def number(self, key: str, low: float, high: float) -> float:
        return number(self.name(key), self.value(key), low, high, _SI)

    def optional_number(self, key: str, low: float, high: float) -> float | None:
        return self.number(key, low, high) if key in self else None

    def vector(self, key: str, length: int, low: float, high: float) -> np.ndarray:
        return self._numbers(key, self.value(key), [length], low, high)

    def per_joint(self, key: str, low: float, high: float) -> np.ndarray:
        """Twelve numbers, from one for all joints, three for each leg, or twelve."""
        return np.resize(self._numbers(key, self.value(key), [1, 3, 12], low, high), 12)

    def per_joint_vectors(self, key: str, low: float, high: float) -> np.ndarray:
        """Shape (12, 3), from three vectors for each leg, or twelve."""
        rows = listed(self.name(key), self.value(key), [3, 12])
        vectors = [self._numbers(key, row, [3], low, high) for row in rows]
        return np.resize(vectors, (12, 3))

    def error(self, key: str, expected: str) -> InputError:
        return wrong(self.name(key), expected, self.value(key))

    def _numbers(
        self, key: str, values: Any, lengths: list[int], low: float, high: float
    ) -> np.ndarray:
        name = self.name(key)
        return np.array(numbers(name, values, *lengths, low=low, high=high, unit=_SI))
