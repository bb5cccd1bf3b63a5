from dataclasses import dataclass

import pytest

from legbridge.errors import InputError
from legbridge.parameters import flatten, group, parameter, updated


@dataclass(frozen=True)
class Inner:
    gain: float = parameter(1.0, "A gain.", "N", 0.0, 2.0)
    pair: tuple = parameter((1.0, 2.0), "Two numbers.", lengths=(2,))


@dataclass(frozen=True)
class Outer:
    count: int = parameter(3, "A count.", low=1)
    on: bool = parameter(False, "A switch.")
    kind: str = parameter("walk", "A choice.", choices=("walk", "trot"))
    inner: Inner = group(Inner)


def test_values_take_their_declared_type():
    values = flatten(
        updated(Outer(), {"count": 2e3, "inner.gain": "1e-3", "inner.pair": [1, 5]})
    )
    assert values == {
        "count": 2000,
        "on": False,
        "kind": "walk",
        "inner.gain": 0.001,
        "inner.pair": (1.0, 5.0),
    }
    assert type(values["count"]) is int and type(values["inner.pair"][0]) is float


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("inner.gian", 1, "nearest valid name is 'inner.gain'"),
        ("inner.gain", 3, "from 0 to 2 N, not 3"),
        ("inner.gain", float("nan"), "finite number"),
        ("inner.gain", True, "finite number"),
        ("count", 1.5, "whole number"),
        ("count", 0, "at least 1"),
        ("on", 1, "true or false"),
        ("kind", "trott", "'trot'"),
        ("inner.pair", [1], "2 values"),
        ("inner.pair", 1, "must be a list"),
    ],
)
def test_a_bad_value_is_refused_by_name(name, value, message):
    with pytest.raises(InputError, match=message):
        updated(Outer(), {name: value})
