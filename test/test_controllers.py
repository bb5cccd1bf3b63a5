"""A controller of one's own, judged by what the simulated motors and robot do."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
from spoilt import Spoilt

from legbridge import LegbridgeError, MotorCommand, Recording, Robot, Simulation
from legbridge.cli.main import main

GO2 = Robot.load()
EXAMPLE = f"{Path(__file__).parents[1]}/examples/own_controller.py:Trot"
HELD = {"builtin.start": "held", "state_rate": 250.0, "timestep": 0.004}
HANGING = {"builtin.start": "held", "world.harness": 0.6, "sensors.noise": 0.0}
ALONE = {"fallback_policy": ""}
INTERFACES = {
    "unitree": {"driver": "unitree"},
    "gains": {"driver": "joint_state"},
    "torque": {"driver": "joint_state", "joint_state.interface": "torque"},
}


class Fixed:
    """Gives `fields`, over a command that holds the standing pose."""

    period = 0.004

    def __init__(self, **fields):
        self.fields = {"q": GO2.standing_pose, "kp": 40.0, "kd": 1.0, **fields}
        self.times = []

    def step(self, state, estimate, command):
        self.times.append(state.time)
        return MotorCommand(**self.fields)


def logged(sim, name):
    return [event.message for event in sim.events if event.name == name]


@pytest.mark.parametrize("interface", INTERFACES)
def test_dq_and_tau_reach_the_motors_and_the_recording(interface, tmp_path):
    tau, dq = np.linspace(-3, 3, 12), np.linspace(2, -1, 12)
    world = {**HANGING, **INTERFACES[interface], "world.joint_friction": 0.0}
    path = tmp_path / "run.mcap"
    with Simulation(Fixed(tau=tau, dq=dq), None, None, ALONE, world, None, path) as sim:
        sim.walk()
        sim.run(1.2)
        expected = 40 * (GO2.standing_pose - sim.true_q) + dq + tau
        assert sim.true_torque == pytest.approx(expected, abs=0.1)
        sim.stop()
        sim.run(0.1)
        assert sim.motors.is_damping
    run = Recording.load(path)
    row = np.searchsorted(run.time, run.time[-1] - 0.3)
    assert run.tau_target[row] == pytest.approx(tau, abs=1e-5)
    assert run.dq_target[row] == pytest.approx(dq, abs=1e-5)
    assert not run.tau_target[-1].any() and set(run.policies) == {"Fixed"}
    assert main(["replay", str(path), "--policy", "trot", "--plot", f"{path}.png"]) == 0


@pytest.mark.parametrize(
    "fields",
    [{"tau": 500.0}, {"dq": -900.0, "kd": 5.0}, {"tau": -500.0, "kp": 0.0}],
    ids=["tau", "dq", "tau alone"],
)
def test_the_torque_limit_bounds_the_feed_forward_too(fields):
    # In a slow blend the joints reach their stops before the torque reaches its limit.
    parameters = {**ALONE, "limits.torque": 0.3, "motion.blend_time": 0.1}
    sim = Simulation(Fixed(**fields), parameters=parameters, sim=HANGING)
    sim.walk()
    shares = []
    sim.on_step = lambda: shares.append(np.abs(sim.true_torque) / GO2.torque_limit)
    sim.run(0.8)
    # The state that the limit acts on is one step old.
    assert 0.2 < np.max(shares) < 0.34


def test_a_torque_is_not_pressed_against_a_joints_stop():
    knee = np.eye(12)[2]
    sim = Simulation(
        Fixed(tau=8 * knee, kp=40 * (1 - knee)), None, None, ALONE, HANGING
    )
    sim.walk()
    sim.run(1.0)
    beyond = []
    sim.on_step = lambda: beyond.append(sim.true_q[2] - GO2.q_max[2])
    torques = [sim.run(0.002) or sim.true_torque[2] for _ in range(200)]
    assert -0.1 < np.mean(beyond) < 0.005 and np.mean(torques) < 2


@pytest.mark.parametrize("interface", ["unitree", "torque"])
def test_the_example_walks_on_feed_forward_torques_and_stops(interface):
    world = {"builtin.start": "held", **INTERFACES[interface]}
    sim = Simulation(EXAMPLE, sim=world)
    sim.walk((0.5, 0, 0))
    sim.run(1.8)
    start = sim.true_position[0]
    sim.run(1.0)
    assert sim.true_position[0] - start == pytest.approx(0.5, abs=0.06)
    assert (sim.motors.kp == 0).sum() >= 6 and sim.policy.name == "Trot"
    sim.stand()
    assert sim.mode == "standing" and not logged(sim, "fallback")


def test_it_is_stepped_at_its_period_within_its_ranges_and_cannot_touch_the_state():
    class Rude(Fixed):
        command_ranges = ((0, 0.2), (0, 0), (-1, 1))

        def step(self, state, estimate, command):
            self.command = tuple(command)
            state.quaternion[:] = [0, 1, 0, 0]
            estimate.std[:] = 9
            return super().step(state, estimate, command)

    controller = Rude()
    sim = Simulation(controller, sim={"builtin.start": "held"})
    sim.walk((1, 1, 0.5))
    sim.run(1.0)
    assert np.diff(controller.times) == pytest.approx(0.004)
    assert controller.command == (0.2, 0, 0.5) and sim.mode == "walking"


def test_a_walk_switches_to_a_controller_and_back():
    sim = Simulation(["stairs", Spoilt("trot")], sim=HELD)
    sim.walk((0.5, 0, 0))
    for name in ("Spoilt", "stairs"):
        sim.run(0.6)
        sim.switch(name)
        sim.run(1.0)
        assert (sim.policy.name, sim.mode) == (name, "walking")
        assert sim.true_velocity[0] == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize(
    ("mistake", "guard", "words"),
    [
        ("exception", "controller_failed", "raised ZeroDivisionError: a planted bug"),
        ("exception", "controller_failed", 'spoilt.py", line'),
        ("shape", "invalid_action", "returned q in the shape (11,), not (12,)"),
        ("nan", "invalid_action", "returned nan as the tau of"),
        (math.inf, "controller_late", "has not answered for 72 ms"),
        (0.04, "controller_late", "needs 40 ms for a step of 20 ms"),
    ],
)
def test_with_no_fallback_a_failure_names_itself_and_leaves_the_robot_standing(
    mistake, guard, words
):
    controller = Spoilt()
    sim = Simulation(controller, parameters=ALONE, sim=HELD)
    sim.walk((0.5, 0, 0))
    sim.run(1.0)
    if isinstance(mistake, str):
        controller.mistake = mistake
    else:
        sim.delay_controller(mistake)
    sim.run(3.0)
    assert sim.mode == "standing" and not sim.fallen
    (message,) = logged(sim, guard)
    assert words in message and guard in sim.diagnostics["controller"].message

    sim.delay_controller(0.0)
    sim.walk((0.5, 0, 0))
    sim.run(1.0)
    assert sim.mode == "walking" and controller.starts == 2


def test_it_may_use_its_whole_period():
    sim = Simulation(Spoilt(), sim=HELD)
    sim.delay_controller(0.019)
    sim.walk((0.5, 0, 0))
    sim.run(3.0)
    assert sim.mode == "walking" and sim.diagnostics["guards"].message == "all clear"
    assert sim.true_velocity[0] == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"kp": -1.0}, "-1 as the kp of FR_hip_joint"),
        ({"kd": 1e3}, "1000 as the kd"),
        ({"dq": None}, "nan as the dq"),
        ({"q": "up"}, "a q that is not numbers"),
    ],
)
def test_an_unusable_first_command_never_reaches_the_motors(fields, words):
    sim = Simulation(Fixed(**fields), parameters=ALONE, sim=HELD)
    sim.walk()
    sim.run(0.3)
    assert words in logged(sim, "invalid_action")[0]
    assert sim.mode == "standing" and (sim.motors.kp == GO2.gains.stand_kp).all()


def test_one_that_cannot_start_on_a_slope_leaves_the_robot_standing():
    world = {**HELD, "world.slope": 0.15, "builtin.start": "released"}
    sim = Simulation(Fixed(kp=-1.0), parameters=ALONE, sim=world)
    with pytest.raises(LegbridgeError, match="the mode is standing: invalid_action"):
        sim.stand()
    sim.run(1.0)
    assert sim.mode == "standing" and not sim.fallen


@pytest.mark.parametrize(
    ("code", "name", "words"),
    [
        ("class Mine: pass", "Other", "has no class Other"),
        ("class Mine: pass", "", "name the class too"),
        ("import nothing_of_the_kind", "Mine", "line 1.*ModuleNotFoundError"),
        ("def Mine(robot): return 1", "Mine", "needs a method step and a period"),
        ("period = 0.2", "Mine", "period must be"),
        ("default_pose = [0, 45, -90] * 4", "Mine", "beyond the joints' range"),
        ("command_ranges = [[1, 2]] * 3", "Mine", "include 0"),
    ],
)
def test_a_file_that_is_no_controller_is_refused(code, name, words, tmp_path):
    if "=" in code:
        start = "class Mine:\n period = 0.01\n step = __init__ = lambda *_: None"
        code = f"{start}\n {code}"
    (tmp_path / "mine.py").write_text(code)
    with pytest.raises(LegbridgeError, match=f"mine.py.*{words}"):
        Simulation(f"{tmp_path}/mine.py:{name}".rstrip(":"))


@pytest.mark.parametrize("parameter", ["fallback_policy", "get_up_policy"])
def test_only_a_slot_takes_a_controller(parameter):
    with pytest.raises(LegbridgeError, match="is a controller; give a bundle"):
        Simulation(parameters={parameter: EXAMPLE})


def test_the_readmes_controller_is_caught(tmp_path):
    readme = (Path(__file__).parents[1] / "README.md").read_text()
    code = re.search(r"```python\n(from legbridge import MotorC.*?)```", readme, re.S)[
        1
    ]
    (tmp_path / "mine.py").write_text(code)
    sim = Simulation(f"{tmp_path}/mine.py:Mine", sim=HELD)
    sim.walk((0.5, 0, 0))
    sim.run(6.0)
    assert sim.mode == "standing" and not sim.fallen and logged(sim, "fallback")


@pytest.mark.long
def test_the_check_judges_a_controller_without_its_fallback(tmp_path, capsys):
    failing = EXAMPLE.replace("own_controller.py:Trot", "failing_controller.py:Failing")
    (tmp_path / "short.yaml").write_text("check: {ros__parameters: {axes: [push]}}")
    words = ["--params", f"{tmp_path}/short.yaml", "--report", f"{tmp_path}/a.html"]
    assert main(["check", failing, *words]) == 1
    text = " ".join(capsys.readouterr().out.split())
    assert "controller_failed" in text and "on purpose" in text
    assert "import" not in text


@pytest.mark.parametrize("effort", [True, False])
def test_sweep_refuses_a_robot_on_its_feet_and_stops_when_they_touch_down(effort):
    world = {**HELD, "driver": "joint_state", "sensors.effort": effort}
    sim = Simulation("sweep", sim=world)
    with pytest.raises(LegbridgeError, match="sweep is for a hanging robot"):
        sim.walk()
    sim.set_world(harness=0.45)
    sim.run(3.0)
    sim.walk()
    sim.run(1.0)
    assert sim.mode == "walking"
    sim.set_world(harness=0.0)
    sim.run(2.0)
    assert sim.mode == "standing" and not sim.fallen and logged(sim, "not_hanging")


@pytest.mark.parametrize("name", ["go2", "a1", "go1", "b2"])
@pytest.mark.long
def test_sweep_rises_to_4_hz_within_the_joints_ranges(name):
    robot = Robot.load(name)
    world = {**HELD, "world.harness": 2 * robot.standing_height}
    sim = Simulation("sweep", robot, sim=world)
    sim.walk()
    angles = np.array([sim.run(0.02) or sim.true_q for _ in range(1050)])
    assert sim.mode == "walking" and not sim.bridge.alarms.interventions
    assert (angles > robot.q_min + 0.05).all() and (angles < robot.q_max - 0.05).all()
    assert np.ptp(angles[:200], axis=0).min() > 0.15
    spectrum = np.abs(np.fft.rfft(angles[900:1000, 1] - angles[900:1000, 1].mean()))
    assert spectrum.argmax() / 2 == 4


@pytest.mark.long
def test_a_recorded_sweep_identifies_the_joints(tmp_path):
    planted = {"armature": [0.012, 0.03, 0.05], "viscous_friction": [0.4, 0.15, 0.25]}
    world = {f"joints.{name}": values for name, values in planted.items()}
    world.update({"builtin.start": "held", "world.harness": 0.6, "joints.delay": 0.004})
    with Simulation("sweep", sim=world, record=tmp_path / "sweep.mcap") as sim:
        sim.walk()
        sim.run(20.0)
    output = tmp_path / "joints.yaml"
    assert main(["identify", str(tmp_path / "sweep.mcap"), "-o", str(output)]) == 0
    found = Simulation(params=output).simulated.parameters.joints
    assert found.delay == pytest.approx(0.004, abs=0.001)
    assert found.armature == pytest.approx(planted["armature"] * 4, rel=0.1)
    # The fit leaves a drive's own lag open. At kp 30, 1 ms of it acts as 0.03 N m s.
    viscous = pytest.approx(planted["viscous_friction"] * 4, abs=0.03)
    assert found.viscous_friction == viscous
