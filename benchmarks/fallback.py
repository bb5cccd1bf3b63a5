"""How often the fallback saves a spoilt walk, and how often it ends a healthy one.

Run: python -m benchmarks.fallback [BUNDLE...] [--seeds N] [--first SEED]

Each bundle that is given walks the check's course, with the fallback watching.
"""

import argparse
import math
from collections import Counter

import numpy as np
from spoilt import MISTAKES, Spoilt

from legbridge import Simulation
from legbridge.analysis.check.jobs import COURSE
from legbridge.sim.cores import process_pool
from legbridge.sim.scoring.walk import Walk

WORLD = {"builtin.start": "held", "joints.delay": 0.005}
GROUNDS = {
    "stairs up": ("stairs", {"world.stair_height": 0.17}),
    "stairs down": ("stairs", {"world.stair_height": -0.17}),
    "slope": ("trot", {"world.slope": 0.25}),
    "stones": ("trot", {"world.roughness": 0.05}),
}
KICKS = {"kick of 1 m/s": 1.0, "kick of 2 m/s": 2.0}


def start(policy, seed, fallback="stairs", world=None):
    """A walk that is well under way. It runs as a controller, so it can be spoilt."""
    rng = np.random.default_rng(seed)
    controller = Spoilt(policy, seed)
    sim = Simulation(
        controller,
        parameters={"fallback_policy": fallback},
        sim={**WORLD, **(world or {}), "seed": seed},
    )
    command = rng.uniform((0.2, -0.3, -0.6), (1.2, 0.3, 0.6))
    sim.walk((0.6, 0, 0) if world else command)
    sim.run(rng.uniform(1.2, 1.7))
    return sim, controller, rng


def went_down(sim, seconds):
    """Whether the bridge had to damp the robot, or it is on the ground at the end."""
    sim.run(seconds)
    return sim.mode == "damping" or sim.fallen


def spoilt_walk(mistake, seed):
    """Whether the robot goes down with no fallback, and whether it does with one."""
    outcomes = []
    for fallback in ("", "stairs"):
        sim, controller, _ = start(("trot", "stairs")[seed % 2], seed, fallback)
        controller.mistake = mistake
        outcomes.append(went_down(sim, 4.0))
    return outcomes


def healthy_walk(kind, seed):
    """Whether the fallback ends it."""
    policy, world = GROUNDS.get(kind, (("trot", "stairs")[seed % 2], None))
    sim, _, rng = start(policy, seed, world=world)
    if kind in KICKS:
        bearing = rng.uniform(0, math.tau)
        sim.push(KICKS[kind] * np.array([math.cos(bearing), math.sin(bearing), 0]))
    sim.run(2.0 if kind in KICKS else 6.0)
    return any(event.name == "fallback" for event in sim.events)


def course(bundle):
    walks = [
        Walk(Simulation(bundle, parameters={"fallback_policy": fallback}, sim=WORLD))
        for fallback in ("stairs", "")
    ]
    if walks[0].play(COURSE):
        return "left alone"
    walks[1].play(COURSE)
    return f"{walks[0].failure}; with no fallback it {walks[1].failure or 'finishes'}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundles", nargs="*", metavar="BUNDLE")
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--first", type=int, default=0)
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.seeds)
    with process_pool() as pool:
        for bundle, result in zip(
            arguments.bundles, pool.map(course, arguments.bundles)
        ):
            print(f"{bundle}: {result}")
        if arguments.bundles:
            return
        totals = Counter()
        print(
            f"Of {len(seeds)} walks, those that go down without and with the fallback"
        )
        for mistake in MISTAKES:
            outcomes = list(pool.map(spoilt_walk, [mistake] * len(seeds), seeds))
            without, with_it = np.sum(outcomes, axis=0).tolist()
            totals.update(without=without, with_it=with_it)
            print(f"  {mistake:<18}{without:4}{with_it:4}", flush=True)
        print(f"  {'all':<18}{totals['without']:4}{totals['with_it']:4}")
        print(f"Of {len(seeds)} healthy walks, those that the fallback ends")
        for kind in (*GROUNDS, *KICKS):
            ended = sum(pool.map(healthy_walk, [kind] * len(seeds), seeds))
            print(f"  {kind:<18}{ended:4}", flush=True)


if __name__ == "__main__":
    main()
