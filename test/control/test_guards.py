import json
import math

import numpy as np
import pytest
from bench import STIFF, Bench, is_damping, walking
from shared_data import SHARED, needs_shared

from legbridge.control.modes import Action, Mode
from legbridge.drivers.unitree.lowcmd import CHECKSUM, LAYOUT
from legbridge.drivers.unitree.lowstate import CHECKSUM as STATE_CHECKSUM
from legbridge.drivers.unitree.lowstate import SENSORS, TICK, Remote, Report
from legbridge.drivers.wire import cdr
from legbridge.events import Level


def one(value, rest=0, index=4):
    return tuple(value if i == index else rest for i in range(12))


def foreign(**motor):
    data = cdr.encode("unitree_go/LowCmd", {"motor_cmd": [{"mode": 1, **motor}] * 12})
    assert len(data) == len(LAYOUT.template)
    return CHECKSUM.sealed(bytearray(data))


def warnings(bench):
    return [event for event in bench.events if event.level is not Level.OK]


STILL_IMU = {"gyro": np.zeros(3), "accel": (0, 0, 9.8)}
# Each has the guard's name, the fault as attributes of the bench, and the longest time
# to damping on the wire.
FAULTS = [
    ("stop", {"remote": Remote(frozenset({"L2", "B"}))}, 0.006),
    ("stop", {"remote": Remote(frozenset({"L2", "B", "A", "Start"}))}, 0.006),
    ("tilt", {"sensors": {"quaternion": (math.cos(0.5), math.sin(0.5), 0, 0)}}, 0.006),
    ("tilt", {"sensors": {"quaternion": (-math.cos(0.5), 0, math.sin(0.5), 0)}}, 0.006),
    ("tilt", {"sensors": {"quaternion": (0, 1, 0, 0)}}, 0.006),
    ("stale_state", {"tamper": lambda data: None}, 0.16),
    ("stale_state", {"tick_rate": 0}, 0.16),
    ("stale_state", {"sensors": {"q": (0.2, 1.0, -1.6) * 4, **STILL_IMU}}, 0.165),
    ("invalid_state", {"sensors": {"q": one(math.nan)}}, 0.006),
    ("invalid_state", {"sensors": {"q": one(1e3)}}, 0.006),
    ("invalid_state", {"sensors": {"tau": one(math.inf)}}, 0.006),
    ("invalid_state", {"sensors": {"accel": (0, 0, 3e38)}}, 0.006),
    ("invalid_state", {"sensors": {"quaternion": (0, 0, 0, 0)}}, 0.006),
    (
        "bad_crc",
        {"tamper": lambda data: data[:200] + bytes([data[200] ^ 1]) + data[201:]},
        0.051,
    ),
    ("bad_crc", {"tamper": lambda data: data[:700]}, 0.051),
    ("overspeed", {"sensors": {"dq": one(-35)}}, 0.016),
    ("overspeed", {"sensors": {"dq": one(27, index=5)}}, 0.016),
    ("motor_fault", {"health": Report(motor_faults=one(0x10))}, 0.1),
    ("motor_fault", {"health": Report(motor_mode=one(0, 1))}, 0.1),
    ("motor_fault", {"health": Report(motor_mode=one(0))}, 0.1),
    ("motor_fault", {"health": Report(motor_lost=one(200))}, 0.05),
    ("motor_fault", {"health": Report(flags=0x80)}, 0.4),
    ("rival_writer", {"rival": STIFF}, 0.006),
    ("rival_writer", {"rival": foreign(tau=3.0)}, 0.006),
    ("rival_writer", {"rival": foreign(dq=3.0, kd=2.0)}, 0.006),
]


@pytest.mark.parametrize(("name", "fault", "limit"), FAULTS)
def test_a_guard_latches_damping_until_a_reset(name, fault, limit):
    bench = walking()
    vars(bench).update(fault)
    assert bench.wait_for(Mode.DAMPING) <= limit
    assert bench.sent[-1][0] == bench.now and is_damping(bench.last)
    assert bench.bridge.fault == name and bench.logged(name)
    status = bench.bridge.diagnostics(bench.now)[0]
    assert status.level is Level.ERROR and status.values["fault"] == name

    latched = len(bench.sent)
    bench.heal()
    bench.dt = 0.005
    bench.run(0.2)
    assert not any(
        bench.act(action).success
        for action in (Action.STAND, Action.WALK, Action.LIE_DOWN)
    )
    bench.run(0.1)
    assert bench.act(Action.RESET).success
    bench.run(0.1)
    assert bench.mode is Mode.READY and all(
        is_damping(command) for _, command in bench.sent[latched:]
    )
    assert bench.stand().last.kp.all()


@pytest.mark.parametrize(
    ("name", "fault"),
    [row[:2] for row in FAULTS if row[0] in ("stop", "tilt", "invalid_state")],
)
def test_a_reset_is_refused_while_the_cause_lasts(name, fault):
    bench = walking()
    vars(bench).update(fault)
    bench.run(0.3)
    reply = bench.act(Action.RESET)
    assert not reply.success and name in reply.message and bench.mode is Mode.DAMPING


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("tilt", {"sensors": {"quaternion": (0, 1, 0, 0)}}),
        ("stale_state", {"tamper": lambda data: None}),
        ("motor_fault", {"health": Report(motor_faults=one(1))}),
        ("motor_fault", {"health": Report(motor_mode=one(0, 1))}),
        ("motor_heat", {"health": Report(motor_temperature=one(90))}),
        ("low_battery", {"health": Report(battery=4)}),
        ("no_watchdog", {"watched": False}),
    ],
)
def test_in_idle_a_guard_only_warns_and_blocks_arming(name, fault):
    bench = Bench()
    vars(bench).update(fault)
    bench.run(1)
    reply = bench.act(Action.STAND)
    assert not reply.success and name in reply.message and bench.logged(name)
    assert name in bench.bridge.diagnostics(bench.now)[1].values
    assert (bench.mode, bench.sent, bench.requests) == (Mode.IDLE, [], [])
    bench.heal()
    bench.run(0.3)
    assert bench.act(Action.STAND).success


@pytest.mark.parametrize("action", [math.nan, math.inf, 1e6])
def test_a_bad_action_never_reaches_the_wire(action):
    bench = walking()
    bench.policy.offset = action
    assert (
        bench.wait_for(Mode.DAMPING) <= 0.021 and bench.bridge.fault == "invalid_action"
    )
    assert all(np.abs(command.q).max() < 3 for _, command in bench.sent)


@pytest.mark.parametrize(
    ("name", "warm", "spent"),
    [
        (
            "motor_heat",
            Report(motor_temperature=one(82)),
            Report(motor_temperature=one(86)),
        ),
        (
            "motor_heat",
            Report(motor_temperature=one(82)),
            Report(motor_temperature=one(130 - 256)),
        ),
        ("low_battery", Report(battery=15), Report(battery=9)),
        ("low_battery", Report(battery=15), Report(voltage=24.0)),
    ],
)
def test_heat_and_low_battery_warn_then_lie_down_and_end_in_damping(name, warm, spent):
    bench = Bench().walk()
    bench.health = warm
    bench.run(1)
    assert bench.mode is Mode.WALKING and len(bench.logged(name)) == 1
    bench.health, asked = spent, len(bench.requests)
    bench.wait_for(Mode.LOWERING)
    bench.health = Report()
    bench.run(0.3)
    assert not bench.act(Action.STAND).success
    bench.wait_for(Mode.DAMPING)
    bench.run(1)
    assert (
        bench.bridge.fault == name
        and bench.q[2] < -2.6
        and len(bench.requests) == asked
    )


def test_losing_the_watchdog_lays_the_robot_down():
    bench = walking()
    bench.watched = False
    bench.wait_for(Mode.DAMPING)
    assert bench.bridge.fault == "no_watchdog" and bench.q[2] < -2.6


def test_an_estimator_that_stays_unsure_slows_and_then_stands():
    bench = walking()
    bench.cmd_vel = (1.0, 0, 0)
    bench.estimator.estimate.std = np.ones(3)
    bench.run(0.8)
    assert bench.bridge.command == (1.0, 0, 0)
    bench.run(1)
    assert bench.bridge.command == (0.5, 0, 0)
    assert bench.wait_for(Mode.STANDING) < 3 and bench.logged("estimator_unsure")


@pytest.mark.parametrize(
    "oddity",
    [
        {"sensors": {"quaternion": (-0.31, 0, 0, 0.95)}},
        {"sensors": {"quaternion": (0, 0, 0, 1)}},
        {"sensors": {"dq": one(19)}},
        {
            "health": Report(
                motor_temperature=one(78, -5), motor_lost=(12,) * 12, flags=0x25
            )
        },
        {"health": Report(battery=0, voltage=0.0)},
        {"tick_rate": 1e6},
        {"tick": 2**32 - 300},
        {"tick": 0},
        {"rival": foreign(q=2.146e9, dq=16000.0, kd=1.0)},
        {"rival": b"\x00\x01\x00\x00junk"},
    ],
)
def test_no_false_alarm(oddity):
    bench = walking()
    vars(bench).update(oddity)
    bench.run(1)
    assert bench.mode is Mode.WALKING and not warnings(bench)
    assert -0.021 <= bench.estimator.times[-1] - bench.now <= 0
    assert 45 <= len(bench.policy.commands) - 25 <= 55


def test_stalls_and_a_few_bad_messages_are_ridden_out_with_commands_still_flowing():
    bench = walking(dt=0.002)
    for tamper, duration in [
        (lambda data: None, 0.11),
        (lambda data: data[:-1] + b"?", 0.006),
    ] * 3:
        bench.tamper = tamper
        bench.run(duration)
        bench.heal()
        bench.run(0.3)
    assert bench.mode is Mode.WALKING and not warnings(bench)
    assert np.diff([time for time, _ in bench.sent]).max() < 0.0041


def test_a_simulator_with_no_tick_crc_or_motor_mode_can_be_used():
    bench = Bench({"guards.check_crc": False}, start="held")
    bench.restart_bridge()
    bench.tick_rate, bench.health = 0, Report(motor_mode=(0,) * 12)
    bench.tamper = lambda data: data[:-4] + bytes(4)
    bench.run(0.3)
    assert bench.walk().mode is Mode.WALKING


@pytest.mark.parametrize(("first_rate", "policy_rate"), [(1000, 25), (500, 50)])
def test_a_slow_tick_is_followed_only_once_it_has_been_seen_to_count_milliseconds(
    first_rate, policy_rate
):
    bench = Bench({"guards.max_lag": 0}, start="held")
    bench.tick_rate = first_rate
    bench.walk()
    bench.tick_rate, steps = 500, len(bench.policy.commands)
    bench.run(1)
    assert len(bench.policy.commands) - steps == pytest.approx(policy_rate, abs=1)


@pytest.mark.parametrize("tick_rate", [125, 950])
def test_a_tick_that_never_kept_time_shows_no_lag(tick_rate):
    bench = Bench(start="held")
    bench.tick_rate = tick_rate
    bench.walk().run(2)
    assert bench.mode is Mode.WALKING and not warnings(bench)


def test_a_tick_far_from_milliseconds_does_not_set_the_estimators_time():
    bench = Bench(start="held")
    bench.tick_rate = 125
    bench.walk().run(2)
    assert -0.15 <= bench.estimator.times[-1] - bench.now <= 0


def test_one_sampled_fault_bit_only_warns():
    bench = walking()
    bench.health = Report(motor_faults=one(0x10))
    bench.run(0.04)
    bench.heal()
    bench.run(0.5)
    assert bench.mode is Mode.WALKING and bench.logged("motor_fault")


def test_a_trapped_leg_is_relieved_within_a_second_and_the_robot_lies_down():
    bench = walking()
    bench.policy.offset = np.array(one(1.5))
    bench.sensors = {"q": bench.policy.default_pose}
    bench.reports_torque = True
    assert (
        bench.wait_for(Mode.STOPPING) < 1
        and "FL_thigh" in bench.logged("stalled_joint")[0]
    )
    assert bench.last.kp[4] * (bench.last.q[4] - 0.9) == pytest.approx(
        0.3 * 23.7, abs=0.01
    )
    bench.wait_for(Mode.DAMPING)
    assert bench.bridge.fault == "stalled_joint"
    bench.heal()
    bench.run(2)
    assert bench.act(Action.RESET).success
    bench.walk().sensors = {"q": bench.policy.default_pose}
    bench.step()
    assert bench.last.kp[4] * (bench.last.q[4] - 0.9) == pytest.approx(
        0.95 * 23.7, abs=0.01
    )


@pytest.mark.parametrize(
    "sensors", [{"tau": one(22), "dq": one(8)}, {"tau": (12, 12, 24) * 4}]
)
def test_hard_work_is_no_trapped_leg(sensors):
    bench = walking()
    bench.sensors = sensors
    bench.run(4)
    assert bench.mode is Mode.WALKING and not warnings(bench)


def test_an_unsure_estimator_leaves_a_policy_that_takes_no_velocity_alone():
    bench = walking()
    bench.policy.uses_estimate = False
    bench.estimator.estimate.std = np.ones(3)
    bench.run(3.5)
    assert bench.mode is Mode.WALKING and not warnings(bench)


def test_an_overtaken_state_is_dropped():
    bench = walking()
    old = bench.data
    bench.run(0.02)
    state = bench.bridge.state
    bench.publish([old])
    bench.publish([bench.data])
    assert bench.bridge.state is state


@needs_shared
@pytest.mark.parametrize("name", ["lowstate", "lf_lowstate"])
def test_no_false_alarm_on_real_messages(name):
    real = bytearray(
        cdr.encode(
            "unitree_go/LowState",
            json.loads((SHARED / f"go2/messages/{name}.json").read_text()),
        )
    )

    def replayed(data):
        """The sensors are the bench's, since a robot that repeats them is frozen."""
        SENSORS.write(real, SENSORS.read(data))
        TICK.write(real, int(bench.tick))
        return STATE_CHECKSUM.sealed(real)

    bench = Bench({"operator.require_stop_button": False}, start="held")  # it had none
    bench.tamper = replayed
    bench.walk().run(1)
    assert bench.mode is Mode.WALKING and not warnings(bench)
