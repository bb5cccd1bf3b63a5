import pytest

from legbridge.errors import InputError
from legbridge.events import Level
from legbridge.ros.doctor import machine
from legbridge.ros.network import (
    current_domain,
    cyclone_version,
    discovery_harms_robot,
    simulation_environment,
)
from legbridge.sim.node import SimNode

FAST = "rmw_fastrtps_cpp"
CYCLONE = "rmw_cyclonedds_cpp"
ROUTES = "Iface\tDestination\tGateway\nwlan0\t00000000\t0101A8C0\n"
WIRED = ROUTES + "enp3s0\t007BA8C0\t00000000\n"


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in (*simulation_environment(1), "ROS_DISTRO"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize("domain", ["", "0"])
def test_simulations_get_domains_of_their_own_and_never_the_robots(
    monkeypatch, capsys, domain
):
    monkeypatch.setenv("ROS_DOMAIN_ID", domain)
    assert (
        len(
            {
                "0",
                simulation_environment()["ROS_DOMAIN_ID"],
                simulation_environment()["ROS_DOMAIN_ID"],
            }
        )
        == 3
    )
    with pytest.raises(InputError, match="domain 0 is where real robots live"):
        SimNode.check_environment()


def test_a_chosen_domain_is_honoured_but_not_the_way_to_a_robot(monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", "7")
    monkeypatch.setenv("CYCLONEDDS_URI", "file:///robot.xml")
    monkeypatch.setenv("ROS_STATIC_PEERS", "localhost")
    environment = simulation_environment()
    assert (environment["ROS_DOMAIN_ID"], environment["ROS_STATIC_PEERS"]) == ("7", "")
    assert environment["CYCLONEDDS_URI"].endswith("cyclonedds_loopback.xml")


@pytest.mark.parametrize("text", ["seven", "-1", "233", "00", "1.5"])
def test_an_unusable_domain_is_refused(monkeypatch, text):
    monkeypatch.setenv("ROS_DOMAIN_ID", text)
    with pytest.raises(InputError, match="ROS_DOMAIN_ID must be"):
        current_domain()


def test_kilteds_default_discovery_is_kept_from_the_robot(monkeypatch):
    assert not discovery_harms_robot(FAST)
    monkeypatch.setenv("ROS_DISTRO", "kilted")
    assert discovery_harms_robot(FAST) and not discovery_harms_robot(CYCLONE)
    assert (
        machine.middleware(FAST).level == Level.ERROR
        and "Cyclone DDS 0.10.2" in machine.middleware(FAST).text
    )
    monkeypatch.setenv(
        "FASTRTPS_DEFAULT_PROFILES_FILE",
        simulation_environment(1)["FASTRTPS_DEFAULT_PROFILES_FILE"],
    )
    assert (
        not discovery_harms_robot(FAST) and machine.middleware(FAST).level == Level.WARN
    )


def test_the_doctor_finds_the_robots_interface(monkeypatch):
    assert machine.interface(ROUTES, CYCLONE).level == Level.ERROR
    assert 'name="enp3s0"' in machine.interface(WIRED, CYCLONE).remedy
    monkeypatch.setenv("CYCLONEDDS_URI", '<NetworkInterface name="enp3s0"/>')
    assert machine.interface(WIRED, CYCLONE).level == Level.OK
    monkeypatch.setenv("ROS_LOCALHOST_ONLY", "1")
    assert machine.interface(WIRED, CYCLONE).remedy == "unset ROS_LOCALHOST_ONLY"


def test_the_doctor_knows_which_cyclone_is_loaded():
    line = "7f10-7f20 r-xp 0 fe:00 12 /opt/ros/foxy/lib/aarch64-linux-gnu/{}\n"
    assert cyclone_version(line.format("libddsc.so.0.7.0")) == (0, 7, 0)
    assert cyclone_version(line.format("libddsc.so.0.10.2")) == (0, 10, 2)
    assert cyclone_version(line.format("libfastrtps.so.2.1.4")) is None


def test_the_doctor_notices_a_configuration_too_new_for_foxys_cyclone(
    monkeypatch, tmp_path
):
    xml = (
        '<General><Interfaces><NetworkInterface name="enp3s0"/></Interfaces></General>'
    )
    (tmp_path / "new.xml").write_text(xml)
    (tmp_path / "old.xml").write_text(f"<!-- {xml} -->")
    for uri in (xml, f"file://{tmp_path}/old.xml, {tmp_path}/new.xml"):
        monkeypatch.setenv("CYCLONEDDS_URI", uri)
        finding = machine.cyclone((0, 7, 0))
        assert finding.level == Level.ERROR and "cyclonedds_ws" in finding.remedy
        assert machine.cyclone((0, 10, 2)).level == Level.OK
    monkeypatch.setenv("CYCLONEDDS_URI", f"file://{tmp_path}/old.xml")
    assert machine.cyclone((0, 7, 0)).level == Level.WARN
    assert (
        "<NetworkInterfaceAddress>enp3s0<"
        in machine.interface(WIRED, CYCLONE, (0, 7, 0)).remedy
    )


def test_the_doctor_explains_nodes_of_another_generation_of_ros():
    assert machine.neighbours(["doctor", "bridge"]).level == Level.OK
    finding = machine.neighbours(["doctor", "_NODE_NAME_UNKNOWN_"])
    assert finding.level == Level.WARN and "invalid data size" in finding.text
