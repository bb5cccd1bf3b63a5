import importlib.util

import pytest

from legbridge.drivers.wire import cdr
from legbridge.errors import LegbridgeError
from legbridge.ros import messages
from legbridge.ros.messages import message_type

generated = importlib.util.find_spec("unitree_go") is not None


def test_an_installed_package_is_preferred():
    from nav_msgs.msg import Odometry

    assert message_type("nav_msgs/Odometry") is Odometry
    assert (
        message_type("unitree_go/LowState").__module__.startswith("unitree_go")
        == generated
    )


@pytest.mark.skipif(generated, reason="unitree_go is installed")
def test_stand_ins_are_refused_on_another_distribution(monkeypatch):
    monkeypatch.setattr(messages.metadata, "version", lambda _: "3.3.15")
    with pytest.raises(LegbridgeError, match="unitree_go is missing; build"):
        message_type.__wrapped__("unitree_go/LowState")


@pytest.mark.skipif(
    not generated,
    reason="unitree_go is not installed; .ci/rosidl generates it and runs this",
)
def test_the_codec_agrees_with_rosidls_serialiser():
    from rclpy.serialization import deserialize_message, serialize_message

    state = message_type("unitree_go/LowState")(tick=77, crc=5)
    state.motor_state[11].dq = 1.5
    ours = cdr.decode("unitree_go/LowState", serialize_message(state))
    assert (ours["tick"], ours["crc"], ours["motor_state"][11]["dq"]) == (77, 5, 1.5)
    assert (
        deserialize_message(cdr.encode("unitree_go/LowState", ours), type(state))
        == state
    )
