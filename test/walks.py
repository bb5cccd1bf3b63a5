"""One simulated walk at 500 Hz with its truth, for all the estimator's tests."""

import functools
from typing import NamedTuple

import numpy as np

from legbridge import Simulation
from legbridge.analysis.logs.samples import SENSORS, Samples

COMMANDS = [(0.6, 0, 0), (0.9, 0, 0.9), (0, 0.4, -0.9), (-0.6, 0, 0), (0.5, -0.3, 0.6)]
HOLD = 2.0  # s


class Walk(NamedTuple):
    states: list
    velocity: np.ndarray
    position: np.ndarray
    quaternion: np.ndarray
    height: np.ndarray
    contacts: np.ndarray

    def samples(self, stride=1):
        states = self.states[::stride]
        arrays = {
            name: np.array([getattr(state, name) for state in states])
            for name in ("time", *SENSORS)
        }
        return Samples("walk", **{**arrays, "time": arrays["time"] - states[0].time})


@functools.lru_cache(maxsize=None)
def walk():
    sim = Simulation(sim={"builtin.start": "released"})
    plant, rows = sim.plant, []
    for command in COMMANDS:
        sim.walk(command)
        for _ in range(round(HOLD / plant.period)):
            sim.step()
            truth = (
                plant.velocity,
                plant.position,
                plant.quaternion,
                plant.height,
                plant.foot_forces > 10,
            )
            rows.append((sim.state, *map(np.array, truth)))
    states, *truth = zip(*rows)
    return Walk(list(states), *map(np.array, truth))


def velocities(estimator, states):
    return np.array([estimator.update(state).velocity for state in states])


def planar_error(estimated, truth):
    """RMS, without the first tenth."""
    return np.sqrt(np.square(estimated - truth)[len(truth) // 10 :, :2].sum(1).mean())
