import collections
import os
import pickle
import types

import numpy as np
import pytest

from legbridge.errors import InputError
from legbridge.importers.policies.pickles import (
    LARGEST_PICKLE,
    load_pickle,
    read_pickle,
)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_data_is_read_as_python_would_read_it(protocol):
    shared = [1.5, None, True, -(2**40), "é"]
    table = np.arange(6, dtype=">f4").reshape(2, 3)
    data = {
        "lists": (shared, shared, ()),
        "ordered": collections.OrderedDict(a=b"x"),
        "object": types.SimpleNamespace(field=np.float32(0.5)),
        7: [table, np.asfortranarray(table.astype(int))],
    }
    assert load_pickle(pickle.dumps(data, protocol)) == {
        "lists": [shared, shared, []],
        "ordered": {"a": b"x"},
        "object": {"field": 0.5},
        7: [table.tolist()] * 2,
    }


def test_nothing_that_a_pickle_names_is_run(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    payload, objects = load_pickle(pickle.dumps([Payload(), np.array([Payload()])]))
    assert "mkdir, which is not loaded" in repr(payload)
    assert "not loaded" in repr(objects)
    assert not (tmp_path / "ran").exists()


def doubling(levels):
    value = ()
    for _ in range(levels):
        value = (value, value)
    return pickle.dumps(value)


def cycle():
    value = []
    value.append(value)
    return pickle.dumps(value)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (doubling(50), "once its references are expanded"),
        (pickle.dumps(["x" * 10**5] * 1000), "once its references are expanded"),
        (pickle.dumps(np.zeros(300_000, bool)), "once its references are expanded"),
        (cycle(), "nested more than"),
        (pickle.dumps({"a": 1})[:-3], "truncated"),
        (b"\x80\x04\x8e" + (2**60).to_bytes(8, "little") + b"x.", "truncated"),
        (b"\x80\x02K\x01Q.", "operation BINPERSID"),
        (b"\x80\x02a.", "damaged"),
    ],
    ids=range(8),
)
def test_a_bad_pickle_is_refused(content, words):
    with pytest.raises(InputError, match=words):
        load_pickle(content)


def test_a_pickle_that_is_too_large_is_not_read(tmp_path):
    with open(tmp_path / "a.pkl", "wb") as stream:
        stream.truncate(LARGEST_PICKLE + 1)
    with pytest.raises(InputError, match="limit of 16 MB"):
        read_pickle(tmp_path / "a.pkl")
