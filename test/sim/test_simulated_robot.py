import math

import numpy as np
import pytest
from bench import GO2
from shared_data import SHARED, needs_shared

from legbridge.drivers.unitree.lowcmd import decode_lowcmd, encode_lowcmd
from legbridge.drivers.unitree.lowstate import LowState, Remote
from legbridge.drivers.unitree.services import Request, decode_response, encode_request
from legbridge.errors import InputError
from legbridge.parameters import updated
from legbridge.robot import GRAVITY, Robot
from legbridge.rotations import gravity_direction
from legbridge.sim.parameters import SimParameters
from legbridge.sim.robot_model import build_spec
from legbridge.sim.simulated_robot import SimulatedRobot
from legbridge.state import MotorCommand


def make(start="held", **changes):
    changes = {name.replace("__", "."): value for name, value in changes.items()}
    return SimulatedRobot(
        Robot.load(), updated(SimParameters(), {"builtin.start": start, **changes})
    )


def run(robot, duration, topic="lowstate"):
    return [
        data
        for _ in range(round(duration / robot.period))
        for name, data in robot.step()
        if name == topic
    ]


def states(robot, duration):
    return [LowState(data).state(0.0) for data in run(robot, duration)]


def stiff(q, kp=60.0, kd=3.0):
    return encode_lowcmd(MotorCommand(q, np.full(12, kp), np.full(12, kd)))


def call(robot, service, api_id, parameter="{}"):
    robot.on_message(
        f"api/{service}/request", encode_request(Request(5, api_id, parameter))
    )
    return [
        decode_response(data)
        for data in run(robot, robot.period, f"api/{service}/response")
    ]


def test_it_starts_lying_under_a_controller_that_publishes_until_released():
    robot = make("lying")
    assert len(run(robot, 0.4, "sportmodestate")) == 100 and robot.plant.height < 0.13
    assert call(robot, "sport", 1004)[0].code == 0
    assert (
        decode_lowcmd(run(robot, 2.5, "lowcmd")[-1]).kp[0] == 40
        and robot.plant.height > 0.27
    )
    assert (
        call(robot, "motion_switcher", 1001)[0].data == '{"form": "0", "name": "mcf"}'
    )
    assert call(robot, "motion_switcher", 1003)[0].code == 0
    assert {topic for _ in range(20) for topic, _ in robot.step()} == {"lowstate"}
    assert call(robot, "sport", 1004) == []
    assert call(robot, "motion_switcher", 1002, '{"name": "normal"}')[0].code == 7004
    assert call(robot, "motion_switcher", 1002, "[")[0].code == 3204
    assert (
        call(robot, "motion_switcher", 1002, '{"name": "mcf"}')[0].code == 0
        and robot.firmware.builtin.active
    )


def test_standing_sensors_have_the_noise_bias_and_steps_of_real_ones():
    robot = make()
    run(robot, 2)
    read = states(robot, 1)
    gyro, accel, dq = (
        np.array([getattr(state, name) for state in read])
        for name in ("gyro", "accel", "dq")
    )
    assert gyro.std(0) == pytest.approx([0.012] * 3, rel=0.2) and dq.std(0)[
        :3
    ] == pytest.approx([0.035] * 2 + [0.02], 0.2)
    assert np.linalg.norm(
        accel.mean(0) + GRAVITY * gravity_direction(read[-1].quaternion)
    ) == pytest.approx(0.25, 0.1)
    assert np.abs(gyro / 0.001065 - np.rint(gyro / 0.001065)).max() < 1e-3


def test_torque_follows_the_pd_law_within_the_torque_speed_curve():
    robot = make(world__motor_strength=0.8)
    robot.plant.data.qpos[2] = 5
    target = GO2.standing_pose + [0.1, 2.5, -1.2] * 4
    robot.on_message("lowcmd", stiff(target, 100, 0.1))
    faded = 0
    for _ in range(60):
        q, dq = robot.plant.q, robot.plant.dq
        robot.step()
        law = 100 * (target - q) - 0.1 * robot.plant.dq
        fade = (GO2.speed_limit - abs(dq)) / (GO2.speed_limit - GO2.full_torque_speed)
        is_braking = (law > 0) == (dq < 0)
        most = np.where(is_braking, 23.4, 20.2 * fade.clip(0, 1)) / 23.7
        expected = 0.8 * law.clip(*np.outer([-1, 1], most * GO2.torque_limit))
        assert robot.plant.torque == pytest.approx(expected, abs=0.1)
        faded += fade.min() < 0.9
    assert faded > 5


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: data[:-1] + b"?",
        lambda data: data[:100],
        lambda _: stiff(GO2.q_max * math.nan),
    ],
)
def test_a_damaged_command_is_dropped(spoil):
    robot = make()
    robot.on_message("lowcmd", spoil(stiff(GO2.folded_pose)))
    run(robot, 0.5)
    assert robot.rejected == 1 and robot.plant.height > 0.27


def test_commands_take_their_delay_and_motors_can_go_slack():
    robot = make("released", joints__delay=0.02, builtin__command_timeout=0.1)
    robot.on_message("lowcmd", stiff(GO2.standing_pose))
    driven = [bool(robot.step() and robot.plant.torque.any()) for _ in range(100)]
    assert driven.index(True) == 10 and sum(driven) in (50, 51)


@pytest.mark.parametrize(
    ("fault", "measure", "expected"),
    [
        ({"loss": 0.3}, len, 350),
        ({"duplicates": 0.2}, len, 600),
        ({"delay": 0.1}, len, 450),
        ({"stall": 0.1, "stall_period": 0.5}, len, 400),
        ({"loss": 1, "start": 0.2, "duration": 0.3}, len, 350),
        (
            {"bad_crc": 0.5},
            lambda messages: sum(not message.crc_ok for message in messages),
            250,
        ),
        (
            {"nan": 0.5},
            lambda messages: sum(
                np.isnan(message.state(0).dq).any() for message in messages
            ),
            250,
        ),
        (
            {"frozen": True, "start": 0.5},
            lambda messages: len({message.tick for message in messages}),
            250,
        ),
        (
            {"motor_temperature": 90},
            lambda messages: messages[-1].report.motor_temperature[3],
            90,
        ),
        ({"battery": 63}, lambda messages: messages[-1].report.voltage, 29.5),
        ({"motor_fault": 4}, lambda messages: messages[-1].report.motor_faults[0], 4),
    ],
)
def test_faults_show_in_the_states(fault, measure, expected):
    robot = make(**{f"faults.{name}": value for name, value in fault.items()})
    assert measure([LowState(data) for data in run(robot, 1)]) == pytest.approx(
        expected, rel=0.08
    )


def test_jitter_bunches_states_and_keeps_their_order():
    robot = make(faults__jitter=0.01)
    batches = [[LowState(data).tick for _, data in robot.step()] for _ in range(100)]
    ticks = [tick for batch in batches for tick in batch]
    assert ticks == sorted(ticks) and max(map(len, batches)) > 2 and len(ticks) > 94


def test_a_rival_a_push_and_the_remote_can_be_set_while_it_runs():
    robot = make()
    robot.firmware.buttons = frozenset({"Start"})
    assert LowState(run(robot, 0.3)[-1]).remote == Remote(frozenset({"Start"}))
    robot.set_parameters(
        updated(robot.parameters, {"faults.push": [0, 1, 0], "faults.rival": True})
    )
    assert decode_lowcmd(run(robot, 0.002, "lowcmd")[0]).kp.all()
    assert robot.plant.velocity[1] == pytest.approx(1, abs=0.2)
    with pytest.raises(InputError, match=r"world\.payload cannot change"):
        robot.set_parameters(updated(robot.parameters, {"world.payload": 1}))


def test_the_feet_carry_the_robot_and_its_payload_on_a_slope():
    robot = make(world__payload=4, world__slope=0.15)
    run(robot, 2)
    plant = robot.plant
    assert plant.foot_forces.sum() == pytest.approx(
        (GO2.mass + 4) * GRAVITY * math.cos(0.15), rel=0.03
    )
    front, rear = plant.foot_positions[[0, 2]]
    assert (front - rear)[2] / (front - rear)[0] == pytest.approx(
        math.tan(0.15), abs=0.02
    )
    assert plant.foot_slip.max() < 0.02 and not plant.fallen


def test_it_slides_down_a_slope_steeper_than_its_friction():
    robot = make(world__slope=0.2, world__friction=0.1)
    run(robot, 1)
    assert robot.plant.velocity[0] == pytest.approx(
        -GRAVITY * (math.sin(0.2) - 0.1 * math.cos(0.2)), rel=0.15
    )


def test_slabs_are_as_high_as_asked():
    heights = []
    for x in (0, 1.1):
        robot = make(world__step_height=0.08)
        robot.plant.data.qpos[[0, 2]] += x, 0.08
        run(robot, 1)
        heights.append(robot.plant.foot_positions[:, 2].mean())
    assert heights[1] - heights[0] == pytest.approx(0.08, abs=0.003)


def test_sensor_errors_and_backlash_have_their_sizes():
    robot = make(
        sensors__noise=0,
        sensors__accel_bias=0,
        sensors__imu_tilt=0.1,
        sensors__encoder_offset=0.05,
    )
    read = states(robot, 2)[-1]
    down = gravity_direction(read.quaternion)
    assert math.acos(down @ gravity_direction(robot.plant.quaternion)) == pytest.approx(
        0.1, abs=0.002
    )
    assert read.accel == pytest.approx(-GRAVITY * down, abs=0.05)
    assert 0.03 < np.abs(read.q - robot.plant.q).max() <= 0.05
    assert read.tau == pytest.approx(
        60 * (GO2.standing_pose - read.q) - 3 * read.dq, abs=0.05
    )
    robot = make(sensors__noise=0, world__backlash=0.04)
    assert (states(robot, 1)[-1].q - robot.plant.q)[2::3] == pytest.approx(
        [0.02] * 4, abs=1e-3
    )


def test_the_seed_decides_every_byte():
    first, again, other = (
        run(make(seed=seed, faults__loss=0.1), 0.1) for seed in (1, 1, 2)
    )
    assert first == again != other


@needs_shared
@pytest.mark.parametrize(("name", "friction"), [("reference", 0.8), ("vendor", 0.4)])
def test_a_foreign_model_is_driven_in_motor_order_and_keeps_its_own_values(
    name, friction
):
    robot = make(model=str(SHARED / f"go2/{name}.xml"), joints__armature=[0.03] * 3)
    robot.on_message("lowcmd", stiff(GO2.standing_pose + ([0, 0.4, -0.8] + [0] * 9)))
    run(robot, 0.1)
    model = robot.plant.model
    assert (
        robot.plant.data.joint("FR_calf_joint").qpos[0] < -1.9
        and robot.plant.foot_forces[0] == 0
    )
    assert model.geom("FR").friction[0] == friction
    assert (
        model.joint("FR_calf_joint").armature,
        model.joint("FR_calf_joint").damping,
    ) == (0.03, 0.1)


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        (lambda xml: xml, None),
        (lambda xml: xml[:200], "go2.xml"),
        (lambda xml: xml.replace("RL_calf_joint", "knee"), None),
        (lambda xml: xml.replace("-0.213", "-0.25"), "not those of the robot go2"),
        (lambda xml: xml.replace('type="free"', 'type="slide"'), "base is fixed"),
    ],
)
def test_a_model_file_is_used_or_refused_with_its_fault(tmp_path, edit, complaint):
    path = tmp_path / "go2.xml"
    path.write_text(edit(build_spec(GO2, details=True).to_xml()))
    if complaint:
        with pytest.raises(InputError, match=complaint):
            make(model=str(path))
    else:
        assert states(make(model=str(path)), 0.2)[-1].q == pytest.approx(
            states(make(), 0.2)[-1].q, abs=1e-3
        )


def test_one_joint_can_be_weak_misread_or_trapped():
    robot = make(
        sensors__noise=0,
        faults__weak_joint="FL_calf",
        faults__encoder_joint="RR_hip",
        faults__trapped_joint="RL_thigh",
    )
    robot.plant.data.qpos[2] = 5
    robot.on_message("lowcmd", stiff(GO2.standing_pose + 0.3))
    read = states(robot, 0.01)[-1]
    assert robot.plant.torque[5] == pytest.approx(read.tau[5] / 2, abs=0.01)
    assert read.q - robot.plant.q == pytest.approx(0.2 * np.eye(12)[6], abs=1e-3)
    run(robot, 0.3)
    assert (robot.plant.q - GO2.standing_pose)[[7, 10]] == pytest.approx(
        [0.3, 0], abs=0.03
    )
    with pytest.raises(InputError, match="weak_joint has 'elbow'"):
        make(faults__weak_joint="elbow")


def test_a_new_terrain_or_a_reset_puts_the_robot_back_on_the_ground():
    robot = make()
    robot.plant.data.qpos[0] = 3
    robot.set_parameters(updated(robot.parameters, {"world.stair_height": -0.15}))
    run(robot, 0.3)
    assert robot.plant.position == pytest.approx([0, 0, 8 * 0.15 + 0.3], abs=0.04)
    robot.plant.place(GO2.standing_pose, roll=2.0)
    assert robot.plant.fallen
    robot.reset()
    run(robot, 0.3)
    assert not robot.plant.fallen


def test_a_b2_obeys_only_its_own_motor_mode():
    b2 = Robot.load("b2")
    robot = SimulatedRobot(b2, updated(SimParameters(), {"builtin.start": "released"}))
    command = MotorCommand(b2.standing_pose, np.full(12, 100.0), np.ones(12))
    for mode, is_driven in ((1, False), (0x0A, True)):
        robot.on_message("lowcmd", encode_lowcmd(command, mode))
        robot.step()
        assert robot.plant.torque.any() == is_driven
