import pytest
import yaml
from reference_pages import PAGES, SERVICES, SETS, TOPICS

from legbridge.control.modes import Action
from legbridge.files import shipped
from legbridge.parameter_files import load_parameters, read_values
from legbridge.parameters import flatten


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_the_reference_pages_are_current(path):
    assert path.read_text(encoding="utf-8") == PAGES[path](), (
        "run python test/reference_pages.py"
    )
    assert set(SERVICES) >= {action.value for action in Action}


@pytest.mark.parametrize("node", SETS)
def test_a_shipped_file_lists_every_parameter_at_its_default(node):
    """The reader needs this to tell another node's parameter from a misspelt one."""
    kind, config = SETS[node]
    assert read_values(kind, node, [shipped(config)]) == flatten(kind())


def test_one_wildcard_section_serves_all_nodes(tmp_path):
    (tmp_path / "all.yaml").write_text(
        "/**:\n  ros__parameters: "
        "{guards.max_tilt: 1, joints.delay: 1e-2, num_envs: 64}"
    )
    sets = {
        node: load_parameters(kind, node, [tmp_path / "all.yaml"])
        for node, (kind, _) in SETS.items()
    }
    assert (sets["bridge"].guards.max_tilt, sets["trainer"].num_envs) == (1.0, 64)
    assert {sets[node].joints.delay for node in ("sim", "check", "trainer")} == {0.01}


def test_rviz_shows_what_the_bridge_publishes():
    manager = yaml.safe_load(shipped("config/go2.rviz").read_text())[
        "Visualization Manager"
    ]
    shown = {
        value["Value"]
        for display in manager["Displays"]
        for key, value in display.items()
        if "Topic" in key
    }
    assert len(shown) == 2 and shown <= {topic.name for topic in TOPICS["bridge"][1]}
    assert manager["Global Options"]["Fixed Frame"] == SETS["bridge"][0]().frames.odom
