import pytest
from harness.network import private_network
from harness.rig import Rig

from legbridge.cli import doctor
from legbridge.cli.main import main
from legbridge.drivers.unitree.services import decode_request
from legbridge.train.probe import Probe

pytestmark = pytest.mark.dds


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("doctor")
    with private_network(folder), Rig(folder) as rig:
        rig.start("sim")
        rig.operator.wait(lambda: rig.cable.sent)
        yield rig


@pytest.fixture
def examine(rig, monkeypatch, capsys):
    monkeypatch.setattr(
        doctor, "probe_gpu", lambda: Probe(False, "no driver", "install one")
    )  # spares loading torch

    def examine(*words):
        status = main(["doctor", *words])
        lines = capsys.readouterr().out.splitlines()
        for line, following in zip(lines, lines[1:]):
            assert line.startswith(("warn", "FAIL")) == ("remedy: " in following)
        return status, {
            line.split()[1]: line
            for line in lines
            if line.startswith(("ok", "warn", "FAIL"))
        }

    return examine


def test_a_healthy_robot_passes_and_is_only_asked_which_controller_runs(rig, examine):
    _, lines = examine()
    assert all(
        lines[name].startswith("ok")
        for name in (
            "onnxruntime",
            "ros",
            "messages",
            "crc",
            "health",
            "controller",
            "nodes",
        )
    )
    assert (
        "states a second" in lines["data"] and "'mcf' is active" in lines["controller"]
    )
    assert "ms" in lines["inference"] and "no driver" in lines["gpu"]
    assert {decode_request(data).api_id for data in rig.cable.requests} == {1001}


def test_a_sick_robot_fails(rig, examine):
    rig.operator.set("sim", "faults.bad_crc", 0.2)
    rig.operator.set("sim", "faults.motor_temperature", 95)
    status, lines = examine()
    assert (
        status == 1
        and lines["crc"].startswith("FAIL")
        and "95 degrees" in lines["health"]
    )


def test_a_topic_that_carries_no_data_is_told_from_a_missing_one(rig, examine):
    with rig.cable.editing(lambda _: None):
        status, lines = examine()
    assert status == 1 and "listed, but no message arrives" in lines["data"]


@pytest.mark.long
def test_only_the_unitree_driver_needs_unitrees_network(examine):
    unitrees = {"domain", "interface"}
    assert unitrees <= examine()[1].keys()
    assert not unitrees & examine("--driver", "joint_state")[1].keys()
