"""Each reaction, judged by what becomes of the simulated robot."""

import math
from contextlib import nullcontext

import numpy as np
import pytest
from bundles import with_terms

from legbridge import LegbridgeError, Robot, Simulation
from legbridge.policy.terms import Grid, Term

GO2 = Robot.load()
QUICK = {"state_rate": 250.0, "timestep": 0.004}
JOINT_STATE = {"driver": "joint_state"}
TORQUE = {**JOINT_STATE, "joint_state.interface": "torque", "state_rate": 500.0}
GROUNDS = {
    "up": {"world.stair_height": 0.16},
    "down": {"world.stair_height": -0.16},
    "slope": {"world.slope": 0.245},
}


class Watched(Simulation):
    """It keeps the worst that has happened to the robot."""

    def __init__(self, policy="trot", world=None, parameters=None, start="held"):
        world = {**QUICK, "builtin.start": start, **(world or {})}
        super().__init__(policy, parameters=parameters, sim=world)
        self.on_step = self._look
        self.forget()

    def forget(self):
        self.tilt = self.upwards = self.downwards = 0.0

    def logged(self, name):
        return [event.message for event in self.events if event.name == name]

    def time_to(self, mode, patience=10.0):
        start = self.time
        while self.mode != mode:
            assert self.time - start < patience, self.events[-4:]
            self.run(0.004)
        return self.time - start

    def _look(self):
        _, x, y, _ = self.true_quaternion
        self.tilt = max(self.tilt, 2 * math.asin(min(math.hypot(x, y), 1.0)))
        self.upwards = max(self.upwards, self.true_velocity[2])
        self.downwards = max(self.downwards, -self.true_velocity[2])


def walking(policy="trot", world=None, parameters=None, seconds=1.0):
    sim = Watched(policy, world, parameters)
    sim.walk((0.5, 0, 0))
    sim.run(seconds)
    return sim


def climbing(ground, parameters=None, seed=0):
    world = {**GROUNDS[ground], "world.payload": 2.0, "seed": seed}
    return walking(["stairs", "trot"], world, parameters, seconds=3.5)


def stays_put(sim, seconds=2.5):
    start = sim.true_position
    sim.run(seconds)
    return sim.tilt < 0.8 and np.linalg.norm(sim.true_position - start) < 0.15


@pytest.mark.parametrize("ground", GROUNDS)
def test_a_stop_on_stairs_or_a_slope_balances_and_lying_down_is_refused(ground):
    sim = climbing(ground)
    sim.stand()
    assert sim.mode == "balancing"
    assert stays_put(sim)
    with pytest.raises(LegbridgeError, match="too steep to lie down"):
        sim.lie_down()
    with pytest.raises(LegbridgeError, match="switch on level ground"):
        sim.switch("trot")
    assert stays_put(sim, 1.0)


def test_a_stop_with_all_feet_on_one_tread_still_balances():
    world = {"world.stair_height": 0.16, "seed": 1}
    for seconds in np.arange(3.0, 3.6, 0.1):
        sim = walking("stairs", world, seconds=seconds)
        sim.stand()
        assert sim.mode == "balancing"


def test_a_robot_rises_on_a_slope_and_lies_down_on_a_gentle_one():
    sim = Watched(world={"world.slope": 0.17}, start="released")
    sim.stand()
    assert sim.mode == "balancing"
    assert stays_put(sim)
    sim.lie_down()
    assert sim.tilt < 0.35
    assert GO2.is_lying(sim.true_q)


def test_a_robot_that_lies_on_a_steep_slope_is_not_raised():
    sim = Watched(world={"world.slope": 0.36}, start="released")
    with pytest.raises(LegbridgeError, match="too steep to rise on"):
        sim.stand()
    assert stays_put(sim)


def test_with_a_low_battery_the_operator_creeps_off_the_stairs_and_it_lies_down():
    sim = climbing("up", seed=1)
    sim.set_faults(battery=9)
    sim.time_to("balancing")
    assert stays_put(sim, 1.0)
    sim.walk((1.0, 0, 0))
    start = sim.true_position[0]
    sim.run(1.5)
    assert 0.2 < sim.true_position[0] - start < 0.65
    sim.time_to("damping", 15.0)
    assert (sim.fault, sim.true_position[0] > 3.1) == ("low_battery", True)
    assert sim.tilt < 0.8
    assert GO2.is_lying(sim.true_q)


@pytest.mark.parametrize("ground", GROUNDS)
@pytest.mark.parametrize("fault", [{"motor_temperature": 95}, {"state_rate": 11}])
def test_a_robot_that_must_go_down_on_steep_ground_sinks_in_place(ground, fault):
    sim = climbing(ground, {"motion.creep_time": 2.0})
    sim.stand()
    sim.set_faults(**fault)
    sim.time_to("damping")
    assert "standing" not in sim.logged("mode")[3:]
    assert stays_put(sim) or np.abs(sim.true_velocity).max() < 0.05
    assert sim.tilt < 1.0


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


def test_a_switch_is_cancelled_if_the_stairs_begin_while_it_is_prepared():
    sim = walking(["stairs", "trot"], GROUNDS["down"], seconds=2.0)
    sim.switch("trot")
    sim.run(3.0)
    assert "the switch to trot is cancelled" in sim.logged("policy")[-1]
    assert (sim.policy.name, sim.mode) == ("stairs", "walking")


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


@pytest.mark.parametrize("world", [{}, {**JOINT_STATE, "sensors.effort": False}])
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


def test_motors_that_keep_their_last_torque_end_a_walk():
    sim = walking(world={**TORQUE, "timestep": 0.002})
    sim.set_faults(deaf_motors=True)
    assert sim.time_to("damping") < 0.2
    assert sim.fault == "not_following"


@pytest.mark.parametrize(
    ("delay", "lag_rate", "mode"),
    [
        (0.03, 0.05, "standing"),
        (0.05, 0.2, "standing"),
        (0.038, 0.05, "idle"),
        (0.2, 0.2, "damping"),
    ],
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


@pytest.mark.parametrize("world", [{}, {**JOINT_STATE, "sensors.effort": False}])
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


SWAPPED = [
    *GO2.joint_names[:4],
    GO2.joint_names[5],
    GO2.joint_names[4],
    *GO2.joint_names[6:],
]


@pytest.mark.parametrize("start", ["released", "held"])
@pytest.mark.parametrize("has_effort", [True, False])
@pytest.mark.parametrize("order", [SWAPPED, sorted(GO2.joint_names)])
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
    sim = walking(world=TORQUE)
    sim.stand()
    sim.forget()
    sim.set_faults(silent_sensor="imu")
    sim.run(2.0)
    assert sim.fault == "stale_state"
    assert sim.downwards < 0.4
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


@pytest.fixture(scope="module")
def seeing(tmp_path_factory):
    grid = Grid((-0.4, 0.0, 0.4, 0.8), (-0.2, 0.0, 0.2))
    path = tmp_path_factory.mktemp("bundles") / "seeing.onnx"
    return with_terms(path, Term("height_scan", grid=grid), base="stairs")


@pytest.mark.parametrize("offset", [-0.6, 0.6])
def test_a_map_that_contradicts_the_legs_never_reaches_the_policy(seeing, offset):
    sim = walking(seeing)
    scans = []
    sim.on_step = lambda: scans.append(sim.policy.observation[-12:])
    sim.set_faults(map_offset=offset)
    sim.time_to("standing")
    assert np.ptp(scans) < 0.1
    with pytest.raises(LegbridgeError, match=r"the map has the ground 0\.\d\d m"):
        sim.walk((0.5, 0, 0))


@pytest.mark.parametrize("speed", [0.3, 1.0])
def test_the_robot_stops_before_a_drop_that_the_map_has_not_seen(seeing, speed):
    sim = Watched(seeing, {"world.stair_height": -0.7, "map.sight_depth": 0.3})
    sim.walk((speed, 0, 0))
    sim.time_to("standing")
    assert "has not seen the ground" in sim.logged("input_failed")[0]
    assert sim.true_position[0] < 1.0 - 0.25  # the front feet are short of the edge
    sim.walk((-0.3, 0, 0))
    sim.run(1.5)
    assert sim.mode == "walking"


@pytest.mark.parametrize("riser", [0.17, -0.17])
def test_a_true_map_with_scattered_holes_ends_no_walk_on_stairs(seeing, riser):
    sim = walking(seeing, {"world.stair_height": riser, "map.holes": 0.1}, seconds=8.5)
    assert not sim.logged("input_failed")
    assert sim.true_position[0] > 2.5


@pytest.mark.parametrize("kick", [4.0, -3.5])
def test_a_robot_that_lies_on_its_legs_is_not_rolled_over_by_a_rise(kick):
    sim = Simulation()
    sim.stand()
    sim.push((0, kick, 0))
    sim.run(3.0)
    assert 0.4 < sim.plant.tilt < 0.8
    sim.reset()
    with pytest.raises(LegbridgeError, match="lies beside its feet"):
        sim.stand()
    sim.run(2.0)
    assert sim.plant.tilt < 0.8
