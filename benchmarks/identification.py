"""How well `legbridge identify` finds random robots from 18 s of walking.

Run: python -m benchmarks.identification [--robots N] [--model XML]

Each robot has its own motors, load, joints and delay. The trot walks it, and is
recorded. The stairs policy then walks both the robot and its twin. With --model, the
robots are planted in that MJCF model, and their twins are still built on ours.
"""

import argparse
import dataclasses
import json
import tempfile
from pathlib import Path

import numpy as np
from planted import record_walk, speed_and_height

from legbridge import Robot
from legbridge.analysis.identification.excerpt import load_excerpt
from legbridge.analysis.identification.identify import identify
from legbridge.sim.cores import process_pool
from legbridge.sim.joints import PER_JOINT
from legbridge.sim.robot_model import build_spec

GO2 = Robot.load()


def random_robot(seed):
    """The simulator's parameters. It can only delay by whole steps of 2 ms."""
    rng = np.random.default_rng(seed)
    joints = {
        f"joints.{name}": (
            getattr(GO2, name)
            * np.tile(rng.uniform(0.3, 1.3, 3), 4)
            * rng.uniform(0.9, 1.1, 12)
        ).tolist()
        for name in PER_JOINT
    }
    return {
        **joints,
        "joints.delay": 0.002 * int(rng.integers(11)),
        "world.motor_strength": rng.uniform(0.7, 1.1),
        "world.payload": rng.uniform(0, 5),
        "world.centre_shift": rng.uniform(-0.03, 0.03, 3).tolist(),
    }


def as_parameters(twin):
    groups = {"joints": twin.joint_parameters(), "world": twin.body_parameters()}
    return {
        f"{group}.{name}": value
        for group, values in groups.items()
        for name, value in dataclasses.asdict(values).items()
    }


def measure(seed, model):
    robot = random_robot(seed)
    planted = {**robot, "seed": seed, "model": model}
    with tempfile.TemporaryDirectory() as folder:
        excerpt = load_excerpt(record_walk(planted, Path(folder, "walk.mcap")))
    twin = identify([excerpt], build_spec(GO2))
    pairs = [
        (twin.strength, robot["world.motor_strength"]),
        (twin.payload, robot["world.payload"]),
        (twin.delay, robot["joints.delay"]),
        *zip(twin.centre_shift, robot["world.centre_shift"]),
    ]
    for name, values in twin.joints.items():
        pairs += zip(values, robot[f"joints.{name}"])
    load = (1 + robot["world.payload"] / GO2.mass) / robot["world.motor_strength"]
    true, twins = speed_and_height(planted), speed_and_height(as_parameters(twin))
    return {
        "held": np.mean([abs(one.value - x) <= one.uncertainty for one, x in pairs]),
        "delay_ms": 1000 * abs(twin.delay.value - robot["joints.delay"]),
        "weight_over_strength_percent": 100 * abs(twin.load.value / load - 1),
        "speed_percent": 100 * abs(twins[0] / true[0] - 1),
        "height_mm": 1000 * abs(twins[1] - true[1]),
    }


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--robots", type=int, default=20, metavar="N")
    parser.add_argument("--model", default="", metavar="XML")
    arguments = parser.parse_args()
    seeds = range(arguments.robots)
    with process_pool() as pool:
        rows = list(pool.map(measure, seeds, [arguments.model] * len(seeds)))
    figures = {"intervals_that_hold": np.mean([row.pop("held") for row in rows])}
    for name in rows[0]:
        figures[f"worst_error_of_{name}"] = np.max([row[name] for row in rows])
    print(json.dumps({name: float(f"{one:.3g}") for name, one in figures.items()}))


if __name__ == "__main__":
    main()
