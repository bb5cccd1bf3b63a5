import os

import pytest

from legbridge.errors import InputError
from legbridge.importers.policies.untrusted import read_yaml
from legbridge.yaml_files import LARGEST_YAML

BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}, *a{i}]\n" for i in range(40)
)
MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(
    f"a{i + 1}: &a{i + 1} {{<<: [*a{i}, *a{i}]}}\n" for i in range(40)
)


def test_python_tags_are_read_as_data_and_run_nothing(tmp_path):
    (tmp_path / "a.yaml").write_text(
        f"run: !!python/object/apply:os.mkdir [{tmp_path / 'ran'}]\n"
        "pair: &pair !!python/tuple [1, 2]\nagain: *pair\n"
        "all: !!python/object/apply:builtins.slice [null, null, null]\n"
        "function: !!python/name:os.getcwd ''\n"
        "object: !!python/object:some.Class {field: 1}\n"
    )
    data = read_yaml(tmp_path / "a.yaml")
    assert "not loaded" in repr(data.pop("run"))
    assert data == {
        "pair": (1, 2),
        "again": (1, 2),
        "all": None,
        "function": "os.getcwd",
        "object": {"field": 1},
    }
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (BOMB, "alias bomb"),
        (MERGE_BOMB, "alias bomb"),
        ("a: &a [*a]", "alias bomb"),
        ("[" * 500, "nested more than"),
        ("#" * (LARGEST_YAML + 1), "limit of 1 MB"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
        ("\n<!DOCTYPE html>", "web page"),
        ("", "empty"),
        ("a: 1\n---\nb: 2", "2 YAML documents"),
        ("\0\1", "not a YAML text file"),
        ("a: !!int x", "not a YAML text file"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_file_is_refused(tmp_path, text, words):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=words):
        read_yaml(tmp_path / "a.yaml")


def test_a_pipe_is_refused_without_waiting_on_it(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="not an ordinary file"):
        read_yaml(tmp_path / "pipe")
