import dataclasses
import itertools
import math

import numpy as np
import pytest
from bench import GO2
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from legbridge import Simulation
from legbridge.control.parameters import BridgeParameters
from legbridge.drivers.joint_state.readings import JointStateReader
from legbridge.drivers.registry import create_driver
from legbridge.drivers.wire import cdr
from legbridge.errors import MalformedMessage
from legbridge.parameters import updated
from legbridge.state import MotorCommand

NAMES = ["gripper", *(name[:-6] for name in reversed(GO2.joint_names))]
HELD = {"driver": "joint_state", "builtin.start": "held"}
COUNTING = [99.0, *range(11, -1, -1)]


def header(time):
    return {"stamp": {"sec": int(time), "nanosec": round(time % 1 * 1e9)}}


def joints(time, **changes):
    values = dict.fromkeys(("position", "velocity", "effort"), COUNTING)
    message = {"header": header(time), "name": NAMES, **values, **changes}
    return cdr.encode("sensor_msgs/JointState", message)


def imu(time, quaternion=(1, 0, 0, 0), gyro=(0, 0, 0), **changes):
    message = {
        "header": header(time),
        "orientation": dict(zip("wxyz", quaternion)),
        "angular_velocity": dict(zip("xyz", gyro)),
        **changes,
    }
    return cdr.encode("sensor_msgs/Imu", message)


def test_joints_are_matched_by_name_and_with_the_imu_of_their_own_stamp():
    reader = JointStateReader(GO2)
    assert reader.on_joint_state(joints(5.0)) is None
    state = reader.on_imu(imu(5.0))
    assert state.q.tolist() == state.tau.tolist() == list(range(12))
    assert reader.on_joint_state(joints(5.002)) is None
    assert reader.on_imu(imu(5.002, gyro=(1, 0, 0))).gyro[0] == 1
    assert reader.on_imu(imu(5.004, gyro=(2, 0, 0))) is None
    assert reader.on_joint_state(joints(5.004)).gyro[0] == 2


def test_a_slower_imu_serves_until_it_is_too_old():
    reader = JointStateReader(GO2)
    reader.on_imu(imu(5.001))
    states = [reader.on_joint_state(joints(5 + 0.002 * step)) for step in range(40)]
    assert all(states[:25])
    assert not any(states[27:])
    assert "stamped 0.08 s from" in reader.problem


def test_a_tilted_imu_is_turned_into_the_bases_axes():
    mount = Rotation.from_euler("xyz", [3.0, 0.4, 1.0])
    base = Rotation.from_euler("xyz", [0.1, -0.2, 2.0])
    robot = dataclasses.replace(GO2, imu_quaternion=mount.as_quat(scalar_first=True))
    reader = JointStateReader(robot)
    reader.on_joint_state(joints(1.0))
    quaternion = (base * mount).as_quat(scalar_first=True)
    state = reader.on_imu(imu(1.0, quaternion, mount.inv().apply([1, 2, 3])))
    assert state.gyro == pytest.approx([1, 2, 3])
    assert Rotation.from_quat(state.quaternion, scalar_first=True).approx_equal(base)


@pytest.mark.parametrize("effort", [[], [math.nan] * 13])
def test_a_driver_without_efforts_gives_no_torques(effort):
    reader = JointStateReader(GO2)
    reader.on_imu(imu(1.0))
    assert reader.on_joint_state(joints(1.0, effort=effort)).tau is None


def test_messages_that_cannot_serve_say_why():
    reader = JointStateReader(GO2)
    with pytest.raises(MalformedMessage, match="0 values of velocity"):
        reader.on_joint_state(joints(1.0, velocity=[]))
    with pytest.raises(MalformedMessage, match="lacks the joint FR_hip_joint"):
        reader.on_joint_state(joints(1.0, name=[*NAMES[:-1], "other"]))
    with pytest.raises(MalformedMessage, match="no orientation"):
        reader.on_imu(imu(1.0, orientation_covariance=[-1]))
    assert reader.on_joint_state(joints(1.0, name=["elbow"])) is None


def published(driver, command, now):
    """By interface, as an independent decoder reads them."""
    store = get_typestore(Stores.ROS2_JAZZY)
    return {
        topic.partition("_")[0]: store.deserialize_cdr(
            data, "std_msgs/msg/Float64MultiArray"
        ).data
        for topic, data in driver.encode(command, now)
    }


def joint_state_driver(**settings):
    changes = {f"joint_state.{name}": value for name, value in settings.items()}
    parameters = updated(BridgeParameters(), {"driver": "joint_state", **changes})
    return create_driver(GO2, parameters)


def test_commands_follow_the_controllers_order():
    driver = joint_state_driver(command_joints=NAMES[1:])
    stiff = MotorCommand(np.arange(12.0), np.ones(12), np.ones(12))
    assert published(driver, stiff, 0.0)["position"].tolist() == COUNTING[1:]
    assert not any(driver.is_other_writer(*one) for one in driver.encode(stiff, 1.0))


def test_no_mix_of_an_old_and_a_new_command_is_violent():
    """A standing robot is damped and caught again. Any topic may be 20 ms late."""
    driver = joint_state_driver()
    pose = GO2.standing_pose
    damping = MotorCommand(GO2.folded_pose, np.zeros(12), np.full(12, 3.0))
    holding = MotorCommand(pose, np.full(12, 60.0), np.full(12, 3.0))
    held = [{"position": np.zeros(12), "kp": np.zeros(12)}]
    for step, command in enumerate(([damping] * 30 + [holding] * 30) * 2):
        held.append({**held[-1], **published(driver, command, 0.002 * step)})
        for first, second in itertools.product(held[-11:], repeat=2):
            assert np.abs(first["kp"] * (second["position"] - pose)).max() < 1
    assert held[-1]["kp"].tolist() == [60.0] * 12


@pytest.mark.parametrize("interface", ["gains", "torque"])
def test_the_damping_of_another_watchdog_is_no_rival_and_a_stiff_command_is(interface):
    ours, theirs = (joint_state_driver(interface=interface) for _ in range(2))
    theirs.receive("joint_states", joints(1.0), 0.0)
    stiff = MotorCommand(GO2.standing_pose, np.full(12, 60.0), np.full(12, 3.0))
    ours.encode(dataclasses.replace(stiff, kp=np.full(12, 50.0)), 0.0)
    damping = dataclasses.replace(stiff, kp=np.zeros(12))
    if interface == "torque":
        assert published(theirs, damping, 0.0)["effort"][3] == -9.0
    assert not any(ours.is_other_writer(*one) for one in theirs.encode(damping, 0.0))
    rival = dataclasses.replace(stiff, q=GO2.folded_pose)
    assert any(ours.is_other_writer(*one) for one in theirs.encode(rival, 0.0))


def test_an_arms_messages_on_the_same_topic_cost_no_states():
    sim = Simulation(sim={**HELD, "sensors.arm": True})
    sim.walk((0.5, 0, 0))
    assert "loop" in sim.diagnostics  # the rates count from here
    sim.run(1.0)
    assert sim.diagnostics["loop"].values["state rate (Hz)"] == "500"
    assert sim.true_velocity[0] == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize("interface", ["gains", "torque"])
@pytest.mark.parametrize("fault", ["rival_writer", "watchdog"])
def test_it_walks_and_is_damped_as_over_unitrees_protocol(interface, fault):
    world = {
        "driver": "joint_state",
        "joint_state.interface": interface,
        "sensors.effort": interface == "gains",
        "builtin.start": "held",
    }
    sim = Simulation(sim=world)
    sim.walk((0.5, 0, 0))
    sim.run(1.0)
    assert sim.true_velocity[0] == pytest.approx(0.5, abs=0.12)
    if fault == "watchdog":
        sim.pause_bridge(1.5)
        assert sim.true_position[2] < 0.2
        assert abs(sim.true_quaternion[0]) > 0.95
    else:
        sim.set_faults(rival=True)
    sim.run(0.05)
    assert sim.fault == fault
