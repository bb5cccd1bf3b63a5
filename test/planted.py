"""Walks of a robot that differs from its model, for identification to find."""

import numpy as np

from legbridge import Simulation
from legbridge.sim.scoring.walk import Segment, Walk

COMMANDS = [
    (0.5, 0, 0),
    (1.0, 0, 0),
    (-0.5, 0, 0),
    (0, 0.4, 0),
    (0, 0, 0.8),
    (0.7, -0.3, 0.5),
]
HOLD = 3.0  # s
ALONE = {"fallback_policy": ""}


def record_walk(robot, path):
    world = {"builtin.start": "held", **robot}
    with Simulation(parameters=ALONE, sim=world, record=path) as sim:
        sim.walk()
        for command in COMMANDS:
            sim.command = command
            sim.run(HOLD)
    return path


def speed_and_height(robot):
    """Of the stairs policy at 0.7 m/s."""
    world = {"builtin.start": "held", **robot}
    walk = Walk(Simulation("stairs", parameters=ALONE, sim=world))
    if not walk.play([Segment(7.0, (0.7, 0.0, 0.0), scored_after=2.0)]):
        return np.full(2, np.nan)
    trace = walk.trace().scored()
    return np.array([trace.velocity[:, 0].mean(), trace.position[:, 2].mean()])
