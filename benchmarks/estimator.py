"""Our estimator beside the classical filter and GTSAM's, on the very same states.

Run: python -m benchmarks.estimator [--policy BUNDLE] [--recording FILE...]

Without recordings, the whole bridge walks the bundle's own robot in our simulator.
"""

import argparse
import dataclasses
import json
import math
import time
from typing import NamedTuple

import numpy as np

from benchmarks.gtsam_filter import TUNINGS, GtsamFilter
from legbridge import Estimator, Policy, Simulation
from legbridge.analysis.logs.align import align
from legbridge.analysis.logs.layout import ReadOptions
from legbridge.analysis.logs.read import read
from legbridge.analysis.logs.samples import Samples
from legbridge.estimation.leg_filter import LegFilter
from legbridge.rotations import heading

MANOEUVRES = (
    (0.6, 0, 0),
    (0.9, 0, 0.9),
    (0, 0.4, -0.9),
    (-0.6, 0, 0),
    (0.5, -0.3, 0.6),
    (1.5, 0, 0),
    (0, 0, 0),
)
SIDE = 10.0  # m, of a square
RISER = 0.15  # m
ICY_SLOPE = 0.2  # rad
ICE = 0.1
# The largest that were seen on real Go2s.
BIASES = {"sensors.accel_bias": 0.4, "sensors.gyro_bias": 0.011}
PERIOD = 0.002  # s
SETTLING = 0.5  # s at the start of a run, which is not scored


class Run(NamedTuple):
    states: list
    truth: np.ndarray


def simulation(arguments, policy=None, **world):
    changes = {f"world.{name}": value for name, value in world.items()}
    sim = {"model": arguments.model, "seed": arguments.seed, **BIASES, **changes}
    return Simulation(policy or arguments.policy, None, arguments.estimator, sim=sim)


def record(sim, commands, seconds):
    """Walk by each of `commands` for `seconds`."""
    states = []
    truth = []
    for command in commands:
        sim.walk(command)
        for _ in range(round(seconds / PERIOD)):
            sim.run(PERIOD)
            states.append(sim.state)
            truth.append(sim.true_velocity)
    if sim.fallen:
        raise SystemExit("the robot fell")
    return Run(states, np.array(truth))


def replay(estimator, states):
    """Velocities and their standard deviations."""
    estimator.reset()
    estimates = [estimator.update(state) for state in states]
    return np.array([(one.velocity, one.std) for one in estimates]).swapaxes(0, 1)


def compare(run, estimator):
    """Planar RMS errors, m/s, and how true our scale and standard deviation are."""
    robot = estimator.robot
    times = np.array([state.time for state in run.states])
    is_scored = np.isfinite(run.truth[:, 0]) & (times > times[0] + SETTLING)
    truth = run.truth[is_scored, :2]

    def error(velocity):
        return math.sqrt(np.square(velocity[is_scored, :2] - truth).sum(1).mean())

    def error_of(other, states=run.states):
        return error(replay(other, states)[0])

    velocity, std = replay(estimator, run.states)
    planar = velocity[is_scored, :2]
    blind = [dataclasses.replace(state, tau=None) for state in run.states]
    return {
        "ours": error(velocity),
        "ours_without_torques": error_of(estimator, blind),
        "classical": error_of(LegFilter(robot)),
        "gtsam": min(error_of(GtsamFilter(robot, *tuning)) for tuning in TUNINGS),
        "scale": (planar * truth).sum() / np.square(truth).sum(),
        "within_two_std": np.mean(np.abs(planar - truth) <= 2 * std[is_scored, :2]),
    }


def read_run(path, estimator):
    samples = Samples.join(list(read(path, ReadOptions(estimator.robot))))
    states = list(samples.states())
    return Run(states, align(samples, replay(estimator, states)[0]).velocity)


def slide(arguments):
    """The robot stands on a slope that suddenly turns to ice."""
    sim = simulation(arguments, slope=ICY_SLOPE)
    sim.stand()
    sim.run(2.0)
    sim.plant.model.geom_friction[:, 0] = ICE
    sim.run(2.0)
    return {
        "speed": math.hypot(*sim.true_velocity[:2]),
        "error": math.hypot(*(sim.estimate.velocity - sim.true_velocity)[:2]),
        "std": math.hypot(*sim.estimate.std[:2]),
    }


def drift(arguments):
    """Of the odometry around a square, as shares of the distance walked."""
    sim = simulation(arguments)
    sim.stand()
    sim.run(3.0)
    first = heading(sim.true_quaternion)
    origin = sim.true_position.copy()
    start, orientation = sim.odometry
    turn_to_odom = np.exp(1j * (heading(orientation) - first))
    distance = 0.0
    worst = 0.0
    while distance < 4 * SIDE and not sim.fault:
        wanted = first + distance // SIDE * math.pi / 2
        off_course = math.remainder(wanted - heading(sim.true_quaternion), math.tau)
        sim.walk((1.0, 0, np.clip(2 * off_course, -0.8, 0.8)))
        sim.run(0.1)
        distance += 0.1 * math.hypot(*sim.true_velocity[:2])
        moved = sim.true_position - origin
        believed = sim.odometry[0] - start
        miss = complex(*believed[:2]) - complex(*moved[:2]) * turn_to_odom
        worst = max(worst, abs(miss))
    return {"planar": worst / distance, "vertical": abs(believed - moved)[2] / distance}


def cost(estimator, states):
    """CPU time of one update, us."""
    began = time.process_time()
    replay(estimator, states)
    return (time.process_time() - began) / len(states) * 1e6


def simulated_parts(arguments, estimator):
    run = record(simulation(arguments), MANOEUVRES, 2.0)
    yield "manoeuvres", compare(run, estimator)
    climber = Policy.load("stairs")
    if climber.robot.has_same_legs(estimator.robot):
        sim = simulation(arguments, climber, stair_height=RISER)
        yield "stairs", compare(record(sim, [(0.6, 0, 0)], 7.0), estimator)
    yield "sliding", slide(arguments)
    yield "drift", drift(arguments)
    costs = {
        "at_500_hz": cost(estimator, run.states),
        "at_50_hz": cost(estimator, run.states[::10]),
    }
    yield "update_us", costs


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.estimator",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--estimator", metavar="FILE")
    parser.add_argument("--policy", default="trot", metavar="BUNDLE")
    parser.add_argument("--model", default="", metavar="XML")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--recording", nargs="+", default=[], metavar="FILE")
    arguments = parser.parse_args()
    estimator = Estimator.load(arguments.estimator, Policy.load(arguments.policy).robot)
    parts = (
        (path, compare(read_run(path, estimator), estimator))
        for path in arguments.recording
    )
    if not arguments.recording:
        parts = simulated_parts(arguments, estimator)
    for name, figures in parts:
        rounded = {key: round(float(value), 4) for key, value in figures.items()}
        print(name, json.dumps(rounded), flush=True)


if __name__ == "__main__":
    main()
