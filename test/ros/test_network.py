import pytest

from legbridge.core.errors import InputError
from legbridge.core.events import Level
from legbridge.ros import findings
from legbridge.ros.network import current_domain, discovery_harms_robot, simulation_environment
from legbridge.ros.sim import SimNode

FAST, CYCLONE = "rmw_fastrtps_cpp", "rmw_cyclonedds_cpp"
ROUTES = "Iface\tDestination\tGateway\nwlan0\t00000000\t0101A8C0\n"
WIRED = ROUTES + "enp3s0\t007BA8C0\t00000000\n"


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in (*simulation_environment(1), "ROS_DISTRO"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize("domain", ["", "0"])
def test_simulations_get_domains_of_their_own_and_never_the_robots(monkeypatch, capsys, domain):
    monkeypatch.setenv("ROS_DOMAIN_ID", domain)
    assert len({"0", simulation_environment()["ROS_DOMAIN_ID"], simulation_environment()["ROS_DOMAIN_ID"]}) == 3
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
    assert findings.middleware(FAST).level == Level.ERROR and "Cyclone DDS 0.10.2" in findings.middleware(FAST).text
    monkeypatch.setenv("FASTRTPS_DEFAULT_PROFILES_FILE", simulation_environment(1)["FASTRTPS_DEFAULT_PROFILES_FILE"])
    assert not discovery_harms_robot(FAST) and findings.middleware(FAST).level == Level.WARN


def test_the_doctor_finds_the_robots_interface(monkeypatch):
    assert findings.interface(ROUTES, CYCLONE).level == Level.ERROR
    assert 'name="enp3s0"' in findings.interface(WIRED, CYCLONE).remedy
    monkeypatch.setenv("CYCLONEDDS_URI", '<NetworkInterface name="enp3s0"/>')
    assert findings.interface(WIRED, CYCLONE).level == Level.OK
    monkeypatch.setenv("ROS_LOCALHOST_ONLY", "1")
    assert findings.interface(WIRED, CYCLONE).remedy == "unset ROS_LOCALHOST_ONLY"
