"""Faults of the link, the sensors and the motors, judged by the simulated robot."""

from contextlib import nullcontext

import numpy as np
import pytest
from watched import GO2, JOINT_STATE, TORQUE, Watched, walking

from legbridge import LegbridgeError

NO_TORQUES = {**JOINT_STATE, "sensors.effort": False}


@pytest.mark.parametrize("moment", [1.66, 1.72])
def test_a_stride_is_caught_without_waiting_for_sparse_states(moment):
    sim = walking(seconds=moment)
    sim.set_faults(state_rate=11)
    sim.run(1.5)
    assert sim.mode == "standing"
    assert sim.tilt < 0.2


@pytest.mark.parametrize("fault", [{"state_rate": 25}, {"delay": 0.09}], ids=str)
@pytest.mark.parametrize(("policy", "speed"), [("trot", 1.0), ("stairs", 1.2)])
def test_a_fast_robot_on_a_bad_link_is_slowed_before_its_pose_is_fixed(
    policy, speed, fault
):
    sim = Watched(policy)
    sim.walk((speed, 0, 0))
    sim.run(1.2)
    sim.set_faults(**fault)
    sim.run(2.0)
    assert sim.mode == "standing"
    assert sim.tilt < 0.5


@pytest.mark.parametrize("world", [{}, {**JOINT_STATE, "sensors.imu_rate": 50}, TORQUE])
@pytest.mark.parametrize("sensor", ["imu", "joints", "RL"])
def test_a_frozen_sensor_ends_a_walk_as_silence_does(sensor, world):
    sim = walking(world=world)
    sim.set_faults(frozen_sensor=sensor)
    assert sim.time_to("damping") < 0.2
    assert sim.fault == "frozen_sensor"
    sim.run(1.5)
    assert sim.tilt < (1.2 if world is TORQUE else 0.7)  # blind legs cannot be damped
    with pytest.raises(LegbridgeError, match="frozen_sensor"):
        sim.reset()


def test_a_standing_robot_holds_through_a_briefly_frozen_sensor():
    sim = Watched()
    sim.stand()
    sim.set_faults(frozen_sensor="imu")
    sim.run(0.3)
    assert sim.mode == "standing"
    assert sim.time_to("damping") < 0.25


def test_an_imu_that_was_always_frozen_ends_the_rise():
    sim = Watched(world={"faults.frozen_sensor": "imu"}, start="released")
    with pytest.raises(LegbridgeError, match="IMU repeats"):
        sim.stand()


def test_an_orientation_that_stops_following_the_gyro_ends_the_walk():
    sim = walking()
    sim.walk((0.3, 0, 0.6))
    sim.set_faults(frozen_sensor="orientation")
    assert sim.time_to("damping") < 0.5
    assert "orientation does not change" in sim.logged("frozen_sensor")[0]


@pytest.mark.parametrize("world", [{}, NO_TORQUES])
def test_sensors_without_noise_are_not_frozen_on_a_robot_at_rest(world):
    sim = Watched(world={**world, "sensors.noise": 0.0}, start="released")
    sim.run(2.0)
    sim.stand()
    sim.run(6.0)
    sim.lie_down()
    sim.run(2.0)
    assert not sim.logged("frozen_sensor") + sim.logged("stale_state")


@pytest.mark.parametrize("policy", ["trot", "stairs"])
@pytest.mark.parametrize(("has_effort", "limit"), [(True, 0.2), (False, 0.5)])
def test_motors_that_ignore_their_commands_end_a_walk(policy, has_effort, limit):
    sim = walking(policy, {**JOINT_STATE, "sensors.effort": has_effort})
    sim.set_faults(deaf_motors=True)
    assert sim.time_to("damping") < limit
    assert sim.fault == "not_following"


def too_slow_to_step(world=None):
    sim = Watched("stairs", world)
    sim.walk((0.02, 0.02, 0.05))
    sim.run(2.5)
    assert np.abs(sim.state.dq).max() < 0.3
    return sim


@pytest.mark.parametrize("world", [{}, {**TORQUE, "timestep": 0.002}])
def test_deaf_motors_are_noticed_under_a_command_that_is_too_small_for_a_step(world):
    sim = too_slow_to_step(world)
    sim.set_faults(deaf_motors=True)
    assert sim.time_to("stopping") < 0.5
    sim.time_to("damping")
    assert sim.fault == "not_following"


@pytest.mark.parametrize(
    "fault", [{"loss": 0.2}, {"delay": 0.03, "lag_rate": 0.1}], ids=str
)
def test_live_motors_on_a_poor_link_pass_under_such_a_command(fault):
    sim = too_slow_to_step()
    sim.set_faults(**fault)
    sim.run(5.0)
    assert sim.mode == "walking"


@pytest.mark.long
def test_deaf_motors_without_torques_are_noticed_in_a_crouch_on_stairs():
    """In some poses their command looks possible, until a joint counts as stalled."""
    world = {**NO_TORQUES, "world.stair_height": 0.2}
    times = []
    for seconds in np.arange(3.0, 4.0, 0.1):
        sim = walking("stairs", world, seconds=seconds)
        sim.set_faults(deaf_motors=True)
        times.append(sim.time_to("damping"))
    assert np.mean(np.array(times) < 0.5) >= 0.8
    assert max(times) < 2.0


def test_motors_that_keep_their_last_torque_end_a_walk():
    sim = walking(world={**TORQUE, "timestep": 0.002})
    sim.set_faults(deaf_motors=True)
    assert sim.time_to("damping") < 0.2
    assert sim.fault == "not_following"


@pytest.mark.parametrize(
    ("delay", "lag_rate", "mode"),
    [(0.032, 0.2, "standing"), (0.032, 0.05, "idle"), (0.2, 0.2, "damping")],
)
def test_a_robot_that_gets_torques_comes_to_rest_although_its_states_lag(
    delay, lag_rate, mode
):
    sim = walking(world={**TORQUE, "timestep": 0.002}, seconds=0.5)
    sim.set_faults(delay=delay, lag_rate=lag_rate)
    sim.run(0.25)
    if mode == "idle":
        sim.lie_down()
    elif mode == "damping":
        sim.stop()
    sim.run(2.5)
    assert sim.mode == mode
    assert sim.tilt < 0.5
    assert np.abs(sim.state.dq).max() < 1.0


@pytest.mark.parametrize("moment", [0.5, 0.74])
@pytest.mark.parametrize("delay", [0.04, 0.12])
def test_a_robot_that_gets_torques_sinks_before_a_lag_buckles_it(delay, moment):
    sim = walking(world={**TORQUE, "timestep": 0.002}, seconds=moment)
    sim.set_faults(delay=delay, lag_rate=0.2)
    sim.run(3.0)
    assert sim.tilt < 0.5
    assert sim.fault == "state_lag"


@pytest.mark.parametrize("world", [{}, NO_TORQUES])
@pytest.mark.parametrize("deaf_for", [0.3, 0.6, 0.8, 3.0])
def test_a_lying_robot_does_not_leap_when_deaf_motors_listen_again(world, deaf_for):
    sim = Watched(world=world, start="released")
    sim.stand(wait=False)
    sim.time_to("rising")
    sim.set_faults(deaf_motors=True)
    sim.run(deaf_for)
    assert sim.mode != "standing"
    sim.set_faults(deaf_motors=False)
    sim.run(2.0)
    assert sim.upwards < 0.6


def swapped(first, second):
    names = list(GO2.joint_names)
    names[first], names[second] = names[second], names[first]
    return names


@pytest.mark.parametrize("start", ["released", "held"])
@pytest.mark.parametrize("has_effort", [True, False])
@pytest.mark.parametrize(
    "order", [swapped(4, 5), swapped(0, 6), sorted(GO2.joint_names)]
)
def test_a_wrong_order_of_the_joints_is_found_before_any_stiffness(
    order, has_effort, start
):
    world = {**JOINT_STATE, "sensors.effort": has_effort}
    world["joint_state.command_joints"] = order
    parameters = {"joint_state.command_joints": GO2.joint_names}
    sim = Watched(world=world, parameters=parameters, start=start)
    sim.run(0.5)
    speeds = []
    sim.on_step = lambda: speeds.append(np.abs(sim.state.dq).max())
    with pytest.raises(LegbridgeError, match=r"set joint_state\.command_joints"):
        sim.stand()
    sim.run(0.5)
    assert max(speeds) < 2.0


@pytest.mark.parametrize(("seed", "slope"), [(9066, -0.21), (9390, 0.0), (9393, -0.22)])
def test_planted_legs_that_move_each_other_are_not_taken_for_miswired(seed, slope):
    world = {**NO_TORQUES, "seed": seed, "world.payload": 2.0, "world.slope": slope}
    sim = Watched("stairs", world)
    sim.stand()
    assert sim.mode in ("standing", "balancing")


@pytest.mark.parametrize(
    ("mistake", "reason"),
    [
        ({"faults.deaf_controller": "kd"}, "controllers for kd"),
        ({"faults.deaf_controller": "kp"}, "do not follow"),
        ({"faults.deaf_controller": "position"}, "away from their targets"),
        ({"sensors.orientation": False}, "fill the orientation in"),
        ({"sensors.imu_yaw": 1.57}, "turned by about 90 degrees"),
        ({"sensors.imu_yaw": 3.14}, "turned by about -?180 degrees"),
    ],
)
def test_a_robot_that_is_wired_wrongly_stays_down_or_lies_down_again(mistake, reason):
    sim = Watched(world={**JOINT_STATE, **mistake}, start="released")
    with pytest.raises(LegbridgeError, match=reason):
        sim.stand()
    sim.run(4.0)
    assert GO2.is_lying(sim.true_q)
    assert max(sim.tilt, sim.upwards) < 0.6


@pytest.mark.parametrize("imu_yaw", [0.0, 1.57, 3.14])
def test_on_a_slope_it_shows_its_imu_before_it_leans_uphill(imu_yaw):
    world = {**JOINT_STATE, "world.slope": -0.26, "sensors.imu_yaw": imu_yaw}
    sim = Watched("stairs", world, start="released")
    with pytest.raises(LegbridgeError, match="turned by") if imu_yaw else nullcontext():
        sim.stand()
    sim.run(3.0)
    assert GO2.is_lying(sim.true_q) == bool(imu_yaw)
    assert sim.tilt < 0.5


@pytest.mark.parametrize("imu_yaw", [0.0, -1.57])
def test_a_robot_that_rose_in_a_harness_shows_its_imu_before_it_walks(imu_yaw):
    world = {**JOINT_STATE, "world.harness": 0.45, "sensors.imu_yaw": imu_yaw}
    sim = Watched(world=world, start="released")
    sim.stand()
    assert sim.mode == "standing"
    assert sim.true_position[2] == pytest.approx(0.45, abs=0.01)
    sim.set_world(harness=0.2)
    sim.run(2.0)
    if imu_yaw:
        with pytest.raises(LegbridgeError, match="imu_mounting"):
            sim.walk((0.5, 0, 0))
    else:
        sim.walk((0.5, 0, 0))
        sim.run(1.5)
        assert sim.true_velocity[0] == pytest.approx(0.5, abs=0.12)


def test_with_torques_alone_a_robot_that_loses_its_imu_still_sinks_softly():
    sim, self_damped = walking(world=TORQUE), walking(world=JOINT_STATE)
    for one in (sim, self_damped):
        one.stand()
        one.forget()
        one.set_faults(silent_sensor="imu")
        one.run(2.0)
    assert sim.fault == "stale_state"
    assert sim.downwards < 1.05 * self_damped.downwards < 0.5
    assert GO2.is_lying(sim.true_q)


@pytest.mark.parametrize("ending", ["lie_down", "interrupt", "crash"])
def test_with_torques_alone_none_is_left_on(ending):
    sim = walking(world=TORQUE)
    if ending == "crash":
        sim.pause_bridge(10.3)
    else:
        getattr(sim, ending)()
        sim.run(0.2)
    assert not sim.true_torque.any()


@pytest.mark.parametrize("world", [JOINT_STATE, TORQUE])
@pytest.mark.parametrize("delay", [0.4, 0.6, 2.0])
def test_a_restarted_bridge_takes_the_robot_from_its_watchdog(world, delay):
    sim = walking(world=world)
    sim.restart_bridge()
    sim.run(delay)
    sim.stand()
    assert not sim.fallen
    assert not sim.logged("rival_writer")


def test_the_relief_of_a_trapped_joint_ends_with_a_reboot():
    sim = Watched(start="lying")
    sim.stand()
    sim.set_faults(trapped_joint="FL_thigh_joint")
    sim.lie_down(wait=False)
    sim.time_to("damping")
    assert sim.fault == "stalled_joint"
    sim.set_faults(trapped_joint="", reboot=True)
    sim.run(1.0)
    sim.set_faults(reboot=False)
    sim.run(0.5)
    sim.stand()
    sim.set_faults(trapped_joint="FL_thigh_joint")
    sim.lie_down(wait=False)
    sim.run(1.2)
    assert abs(sim.true_torque[4]) > 0.5 * GO2.torque_limit[4]


def test_lying_down_does_not_succeed_on_a_robot_that_another_controller_holds():
    sim = Watched(start="standing")
    with pytest.raises(LegbridgeError, match="not lying"):
        sim.lie_down()
    Watched(start="lying").lie_down()


@pytest.mark.parametrize("world", [{}, JOINT_STATE])
def test_the_simulated_stop_button_is_required_and_works(world):
    sim = Watched(world={**world, "faults.lost_remote": True})
    with pytest.raises(LegbridgeError, match="no stop button"):
        sim.stand()
    sim.set_faults(lost_remote=False)
    sim.run(0.1)
    sim.walk((0.5, 0, 0))
    sim.press("L2", "B")
    sim.run(2.0)
    assert sim.fault == "stop"
    assert GO2.is_lying(sim.true_q)
