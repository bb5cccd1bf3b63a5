from dataclasses import dataclass

import pytest

from legbridge.errors import InputError
from legbridge.parameter_files import load_parameters, parse_assignments, read_values
from legbridge.parameters import group, parameter


@dataclass(frozen=True)
class Guards:
    max_tilt: float = parameter(0.8, "Tilt.", "rad", 0.0, 1.5)
    count: int = parameter(3, "Count.", "", 1, 100)


@dataclass(frozen=True)
class Example:
    guards: Guards = group(Guards)
    scale: float = parameter(0.5, "Scale.")
    shadow: bool = parameter(False, "Shadow.")
    frame: str = parameter("odom", "Frame.")
    gains: tuple = parameter((1.0, 2.0), "Gains.", lengths=(2,))


BODY = """\
  ros__parameters:
    scale: 1.0
    guards:
      max_tilt: 0.001  # 1\N{DEGREE SIGN}
"""
CLEAN = "bridge:\n" + BODY
EXPECTED = Example(Guards(max_tilt=0.001), scale=1.0)


@pytest.fixture
def load(tmp_path):
    def load(content, **options):
        path = tmp_path / "mine.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_parameters(Example, "bridge", [None, path], **options)

    return load


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("1.0", "1"),
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("0.001", "'0.001'"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("  ", "\N{NO-BREAK SPACE} "),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("guards:\n      max_tilt", "guards.max_tilt"),
        CLEAN + "    format_version: 1\n    use_sim_time: true\n",
        CLEAN
        + "sim:\n  ros__parameters:\n    not_the_bridges: 1\n"
        + "watchdog:\n  ros__parameters:\n",
        CLEAN + "controller_server:\n  ros__parameters:\n    frequency: 20\n",
        CLEAN + "/**:\n  ros__parameters:\n    scale: 7\n",
        "sim:\n  ros__parameters: &all\n    scale: 7\n" + CLEAN + "    <<: *all\n",
        "---\n" + CLEAN + "---\n",
        *(
            f"{section}:\n{BODY}"
            for section in [
                "/**",
                "/bridge",
                "/**/bridge",
                "/go2/bridge",
                "/go2/**",
                "/*",
            ]
        ),
        "go2:\n bridge:\n" + BODY,
    ],
)
def test_any_usual_spelling_gives_the_clean_result(load, content):
    assert load(content) == EXPECTED


@pytest.mark.parametrize(
    "content", ["", "# nothing\n", "bridge:\n  ros__parameters:\n    guards:\n"]
)
def test_a_file_that_sets_nothing_gives_the_defaults(load, content):
    assert load(content) == Example()


def test_values_take_the_declared_type_and_not_yamls_guess(load):
    loaded = load(
        "bridge:\n  ros__parameters:\n"
        "    {frame: no, shadow: Yes, gains: [1, 2e1], guards.count: 010}"
    )
    assert loaded.frame == "no"
    assert loaded.shadow is True
    assert loaded.gains == (1.0, 20.0)
    assert loaded.guards.count == 10


def test_each_robot_reads_its_own_namespace(load):
    content = "/a/bridge:\n  ros__parameters: {scale: 1}\n"
    content += "/b/bridge:\n  ros__parameters: {scale: 2}\n"
    scales = [load(content, namespace=name).scale for name in ("/a", "b", "/c")]
    assert scales == [1, 2, 0.5]
    with pytest.raises(InputError, match="/a/, /b/"):
        load(content)


def test_later_files_and_then_overrides_win(tmp_path):
    (tmp_path / "a.yaml").write_text(CLEAN, "utf-8")
    (tmp_path / "b.yaml").write_text(
        "/**:\n  ros__parameters: {scale: 3, frame: b, use_sim_time: true}"
    )
    paths = [tmp_path / "a.yaml", tmp_path / "b.yaml"]
    assert load_parameters(Example, "bridge", paths, {"frame": "c"}) == Example(
        EXPECTED.guards, 3.0, frame="c"
    )
    assert read_values(Example, "bridge", paths)["use_sim_time"] is True


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            CLEAN.replace("max_tilt", "max_tlit"),
            r"line 5: .*'guards.max_tlit'.*nearest valid name is 'guards.max_tilt'",
        ),
        (
            "/**:\n" + BODY.replace("scale", "scael"),
            r"line 3: .*'scael'.*nearest valid name is 'scale'",
        ),
        (
            CLEAN.replace("bridge", "brigde"),
            r"line 1: .*'brigde'.*nearest valid name is 'bridge'",
        ),
        ("go2_driver:\n" + BODY, "line 1: unknown node"),
        (CLEAN.replace("ros__", "ros_"), "line 2: .*two underscores"),
        ("scale: 1\n", "line 1: scale is not in a node's section"),
        (
            CLEAN.replace("0.001", "2"),
            "line 5: guards.max_tilt must be from 0 to 1.5 rad",
        ),
        (CLEAN.replace("0.001", "0,5"), "line 5: .*finite number"),
        (CLEAN.replace("1.0", ".nan"), "line 3: .*finite number"),
        (CLEAN.replace("1.0", ""), "line 3: .*finite number"),
        (
            CLEAN.replace("1.0", "!!python/object/apply:print [1]"),
            "line 3: scale must be a plain value",
        ),
        (CLEAN + "    gains: 1\n", "line 6: gains must be a list"),
        (CLEAN + "    scale: 2\n", "line 6: scale is already set on line 3"),
        (CLEAN + "    format_version: 2\n", "line 6: format_version must be 1"),
        ("bridge:\n  ros__parameters:\n    guards: 1\n", "line 3: guards is a group"),
        (CLEAN.replace("    scale", "\tscale"), "line 3: not valid YAML"),
        ("bridge: &a\n  ros__parameters: *a\n", "alias bomb"),
        (b"\x00\x01\x02", "not a YAML text file"),
    ],
)
def test_a_mistake_is_refused_with_its_file_and_line(load, content, message):
    with pytest.raises(InputError, match=f"mine.yaml: .*{message}"):
        load(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.yaml: cannot be read"):
        load_parameters(Example, "bridge", [tmp_path / "absent.yaml"])


def test_assignments_on_the_command_line():
    words = ["gains=[1, 2]", "shadow:=true", "frame=a: #b", "scale=1e-3"]
    assert parse_assignments(Example, words) == {
        "gains": (1, 2),
        "shadow": True,
        "frame": "a: #b",
        "scale": 0.001,
    }
    with pytest.raises(InputError, match="nearest valid name is 'scale'"):
        parse_assignments(Example, ["scael=1"])
