"""Draw an outing from a seed: a robot in a world, and what then happens to it."""

import math
import random
from pathlib import Path
from typing import NamedTuple

from spoilt import FAILURES, MISTAKES

from legbridge import Robot

_FLAT = {"world.payload", "world.friction"}
CHORDS = [("L2", "A"), ("Start",), ("L2", "X"), ("L2", "Y"), ("R1", "Right")]
EXAMPLE = f"{Path(__file__).parents[2]}/examples/own_controller.py:Trot"


class Step(NamedTuple):
    """A call of one of `Simulation`'s methods."""

    method: str
    arguments: tuple = ()
    keywords: dict = {}  # noqa: RUF012

    def __str__(self):
        words = [*map(repr, self.arguments)]
        words += [f"{name}={value!r}" for name, value in self.keywords.items()]
        return f"sim.{self.method}({', '.join(words)})"


class Own(NamedTuple):
    """Stands for a controller that runs `policy`, and that a step can spoil."""

    policy: str

    def __repr__(self):
        return f"Spoilt({self.policy!r})"


class Outing(NamedTuple):
    policies: list
    parameters: dict
    sim: dict
    steps: list

    def __str__(self):
        """As a script, in which a refused request raises."""
        first = (
            f"sim = Simulation({self.policies!r}, parameters={self.parameters!r}, "
            f"sim={self.sim!r})"
        )
        return "\n".join([first, *map(str, self.steps)])


def call(method, *arguments, **keywords):
    return Step(method, arguments, keywords)


def fault(**values):
    return call("set_faults", **values)


class Dice(random.Random):
    def between(self, low, high):
        return round(self.uniform(low, high), 3)

    def chance(self, share):
        return self.random() < share

    def weighted(self, weights):
        return self.choices(list(weights), list(weights.values()))[0]


def draw(seed):
    """Half of the Go2s have a fallback, and some robots run a user's controller."""
    policies, parameters, sim, steps = outing = draw_with_bundles(seed)
    dice = Dice(f"controller {seed}")
    if "stairs" in policies and dice.chance(0.5):
        parameters["fallback_policy"] = "stairs"
    if dice.chance(0.65):
        return outing
    is_flat = {name for name in sim if name.startswith("world.")} <= _FLAT
    if "stairs" in policies and is_flat and dice.chance(0.3):
        policies[0] = EXAMPLE
        trouble = [call("delay_controller", dice.choice([0.004, math.inf]))]
    else:
        policies[0] = Own(policies[0])
        trouble = dice.choice(
            [
                [call("spoil", dice.choice(MISTAKES)), call("run", dice.between(0, 2))],
                [call("spoil", dice.choice(FAILURES))],
                [call("delay_controller", dice.choice([0.015, 0.035, math.inf]))],
            ]
        )
    is_under_way = [step.method == "run" for step in steps]
    position = dice.choice([i + 1 for i, is_run in enumerate(is_under_way) if is_run])
    steps[position:position] = [*trouble, call("run", dice.between(0.2, 1.5))]
    return outing


def draw_with_bundles(seed):
    dice = Dice(seed)
    robot = dice.weighted({"go2": 8, "a1": 1, "go1": 0.5, "b2": 1})
    ground = dice.weighted(
        {"level": 3, "slope": 2, "stones": 1, "stairs": 3, "rope": 0.4}
    )
    if ground == "stairs" and robot != "go2":
        ground = "slope"
    policies = [f"{robot}-trot"]
    parameters = {"motion.creep_time": dice.choice([2.0, 20.0]), "fallback_policy": ""}
    if robot == "go2":
        policies = ["stairs", "trot"]
        if ground != "stairs":
            dice.shuffle(policies)
        parameters["get_up_policy"] = dice.choice(["", "get-up"])
    body = Robot.load(robot)
    sim = {"seed": seed, **_world(dice, body, ground), **_hardware(dice, body)}
    if sim["driver"] == "joint_state" and dice.chance(0.15):
        _miswire(dice, body, parameters, sim)
    is_fallen = bool(parameters.get("get_up_policy")) and ground == "level"
    is_fallen = is_fallen and sim.get("builtin.firmware") != "old" and dice.chance(0.3)
    if is_fallen:
        sim["builtin.start"] = "fallen"
    steps = _steps(dice, body, ground, sim["driver"] == "unitree", is_fallen)
    return Outing(policies, parameters, sim, steps)


def _world(dice, robot, ground):
    side = dice.choice([-1, 1])
    steepest = 0.27 if robot.name == "go2" else 0.16  # the others know only flat ground
    shape = {
        "level": {},
        "slope": {"world.slope": side * dice.between(0.03, steepest)},
        "stairs": {"world.stair_height": side * dice.between(0.08, 0.18)},
        "stones": {"world.roughness": dice.between(0.02, 0.05)},
        "rope": {"world.harness": round(1.4 * robot.standing_height, 2)},
    }[ground]
    return {
        **shape,
        "world.payload": dice.between(0, 0.2 * robot.mass),
        "world.friction": dice.between(0.6, 1.0),
        "joints.delay": dice.choice([0.0, 0.004, 0.008]),
    }


def _hardware(dice, robot):
    # Half the rate halves the cost, and is what many robots under ros2_control have.
    rate = {} if dice.chance(0.15) else {"state_rate": 250.0, "timestep": 0.004}
    if robot.motor_mode is not None and dice.chance(0.6):
        start = dice.weighted({"held": 6, "lying": 2, "standing": 0.5, "released": 1})
        firmware = dice.weighted({"mcf": 6, "normal": 1, "old": 1})
        if firmware == "old" and start == "held":  # it cannot tell that it is released
            start = "lying"
        builtin = {"builtin.start": start, "builtin.firmware": firmware}
        return {"driver": "unitree", **builtin, **rate}
    hardware = {
        "driver": "joint_state",
        "builtin.start": dice.weighted({"held": 2, "released": 1}),
        "sensors.effort": dice.chance(0.7),
        "sensors.arm": dice.chance(0.2),
        "sensors.imu_rate": dice.choice([0.0, 0.0, 100.0]),
    }
    if dice.chance(0.25):  # a PD law over the link needs the full rate and no delay
        return {**hardware, "joint_state.interface": "torque", "joints.delay": 0.0}
    return {**hardware, "faults.command_skew": dice.choice([0.0, 0.008]), **rate}


def _miswire(dice, robot, parameters, sim):
    """A first day's mistakes, on a robot that starts lying."""
    sim["builtin.start"] = "released"
    kinds = ["order", "imu", "orientation"]
    if "joint_state.interface" not in sim:
        kinds.append("controller")
    kind = dice.choice(kinds)
    if kind == "order":
        names = list(robot.joint_names)
        parameters["joint_state.command_joints"] = list(names)
        first, second = dice.sample(range(12), 2)
        names[first], names[second] = names[second], names[first]
        sim["joint_state.command_joints"] = dice.choice([names, sorted(names)])
    elif kind == "imu":
        sim["sensors.imu_yaw"] = round(dice.choice([-1, 1, 2]) * math.pi / 2, 2)
    elif kind == "orientation":
        sim["sensors.orientation"] = False
    else:
        sim["faults.deaf_controller"] = dice.choice(["kd", "kp", "position"])


def _steps(dice, robot, ground, is_unitree, is_fallen):
    def walk():
        if ground == "stairs":
            return [call("walk", (0.5, 0, 0))]
        top = 1.2 if ground == "level" else 0.7
        ranges = ((-0.5, top), (-0.3, 0.3), (-0.6, 0.6))
        return [call("walk", tuple(dice.between(*span) for span in ranges))]

    def run(low, high):
        return [call("run", dice.between(low, high))]

    if ground == "rope":  # the first day: stand in the air, and then on the ground
        steps = [call("stand"), call("set_world", harness=0.0), call("run", 1.6)]
    elif is_fallen:
        steps = [call("run", 1.0), call("stand", wait=False), *run(0.3, 4.0)]
    elif dice.chance(0.2):  # so that the incidents also meet the takeover and the rise
        steps = [call("stand", wait=False), *run(0.0, 2.5)]
    else:
        steps = walk() + (run(1.5, 6.5) if ground == "stairs" else run(0.3, 2.0))
    for _ in range(dice.randint(1, 4)):
        kind = dice.weighted({_request: 4, _mild_fault: 3, _grave_fault: 2, walk: 2})
        steps += walk() if kind is walk else kind(dice, robot, is_unitree)
        steps += dice.choice(
            [[], run(0.0, 0.5), run(0.0, 0.5), run(0.5, 2.0), run(0.5, 2.0)]
        )
    endings = [
        [],
        [call("heal"), call("lie_down")],
        [call("heal"), call("interrupt")],
        [call("run", 1.0), call("heal"), call("reset"), call("stand")],
    ]
    steps += dice.choice(endings)
    while_idle = [call("lie_down")] if dice.chance(0.1) else []
    return [*while_idle, *steps, call("run", 2.5)]


def _request(dice, robot, is_unitree):
    tuning = {"gains.kp_scale": dice.between(0.9, 1.1), "limits.acceleration": 2.0}
    return dice.choice(
        [
            [call("stand", wait=dice.chance(0.5))],
            [call("stand")],
            [call("lie_down", wait=dice.chance(0.5))],
            [call("switch", dice.randint(0, 1))],
            [call("press", *dice.choice(CHORDS))],
            [call("set_parameters", tuning)],
        ]
    )


def _mild_fault(dice, robot, is_unitree):
    """The sensors, the motors and the link stay usable."""
    faults = [
        [fault(delay=dice.between(0.02, 0.045), lag_rate=0.05)],
        [fault(jitter=0.004, loss=0.03, duplicates=0.02)],
        [call("pause_bridge", 0.025), call("run", 0.15)] * dice.randint(3, 10),
        [fault(lost_remote=True)],
    ]
    if is_unitree:
        faults += [[fault(battery=9)], [fault(motor_temperature=110)]] * 2
    return dice.choice(faults)


def _grave_fault(dice, robot, is_unitree):
    """After these the robot may have to go down wherever it is."""
    sensor = dice.choice(["imu", "joints", "orientation", "FR", "RL"])
    faults = [
        [call("stop")],
        [call("stop"), call("run", dice.between(0.1, 2.0)), call("reset")],
        [call("press", "L2", "B")],
        [fault(frozen_sensor=sensor)],
        [fault(frozen_sensor=sensor)],
        [fault(deaf_motors=True)],
        [fault(deaf_motors=True), call("run", dice.between(0.3, 2.5)), call("heal")],
        [fault(state_rate=dice.between(8, 25))],
        [fault(delay=0.2, lag_rate=0.2)],
        [fault(stall=dice.between(0.05, 0.7))],
        [fault(nan=0.1)],
        [fault(rival=True)],
        [fault(trapped_joint=dice.choice(robot.joint_names))],
        [fault(reboot=True), call("run", 0.7), fault(reboot=False)],
        [call("pause_bridge", dice.between(0.05, 0.7))],
        [call("restart_bridge"), call("run", 0.8), call("stand")],
        [call("push", (dice.between(-3, 3), dice.between(-4, 4), 0))],
    ]
    if not is_unitree:
        faults += [[fault(silent_sensor=dice.choice(["imu", "joints"]))]] * 2
    return dice.choice(faults)
