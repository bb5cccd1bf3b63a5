"""What a network itself tells about its observation, with no simulation."""

from __future__ import annotations

from typing import Container, Sequence

import numpy as np

from legbridge.importers.policies.weights.actor import ImportedActor, observations
from legbridge.importers.policies.weights.normaliser import find_statistics
from legbridge.policy.contract import Contract
from legbridge.policy.observations import columns, value_names

_PROBES = 4
_NUDGE = 0.05
JOINT_TERMS = ("joint_position", "absolute_joint_position", "last_action")
# The standard deviations that a walking policy's training can show, in SI units.
_DEVIATIONS = {
    "angular_velocity": (0.15, 4.0),
    "joint_velocity": (0.7, 12.0),
    "joint_position": (0.03, 1.0),
}
# The mean of an upright robot's gravity is nearly (0, 0, -1), and no other value's is.
_LEAST_DOWN = 0.6
# The network rules out a layout whose locality is this far below a clear best.
_CLEAR_LOCALITY = 1.4
_LOCALITY_SHARE = 0.8


def least_locality(localities: Sequence[float]) -> float:
    """What a layout must reach to stay among those that have these localities."""
    best = max(localities, default=0)
    return _LOCALITY_SHARE * best if best >= _CLEAR_LOCALITY else 0


class NetworkEvidence:
    def __init__(self, actor: ImportedActor) -> None:
        self._statistics = find_statistics(actor)
        self._influence = self._measure_influence(actor)

    def locality(
        self, contract: Contract, names: Container[str] = JOINT_TERMS
    ) -> float:
        """How much more a joint's action follows its own state than any joint's.

        It is about 1 where the contract puts the terms `names` in the wrong places.
        """
        ratios = []
        for index, values in _newest_columns(contract).items():
            term = contract.observation[index]
            if term.name in names:
                joints = value_names(term, contract)
                own = [values[joints.index(joint)] for joint in contract.joints]
                block = self._influence[own]
                ratios.append(block.diagonal().mean() / max(block.mean(), 1e-12))
        return float(np.mean(ratios)) if ratios else 1.0

    def objections(self, contract: Contract) -> list[str]:
        """The terms whose place or scale the network's normaliser contradicts."""
        if self._statistics is None:
            return []
        names = []
        for index, values in _newest_columns(contract).items():
            term = contract.observation[index]
            scale = np.where(np.equal(term.scale, 0), np.nan, term.scale)
            mean = self._statistics.mean[values] / scale
            deviation = np.median(self._statistics.deviation[values] / abs(scale))
            low, high = _DEVIATIONS.get(term.name, (0, np.inf))
            is_not_down = term.name == "gravity" and mean[2] > -_LEAST_DOWN
            if is_not_down or deviation < low or deviation > high:
                names.append(term.name)
        return names

    def _measure_influence(self, actor: ImportedActor) -> np.ndarray:
        """How far each input moves each action, shape (inputs, 12)."""
        network = actor.network()
        size = network.input_size
        centre = np.zeros(size)
        spread = np.ones(size)
        if self._statistics:
            centre = np.nan_to_num(self._statistics.mean)
            spread = np.nan_to_num(self._statistics.deviation, nan=1.0)
        influence = np.zeros((size, 12))
        for noise in observations(actor.ports, _PROBES):
            probe = centre + 0.5 * spread * noise
            network.reset()
            action = network.step(probe)
            for column in range(size):
                nudged = probe.copy()
                nudged[0, column] += _NUDGE * spread[column]
                network.reset()
                influence[column] += abs(network.step(nudged) - action)[0]
        return influence


def _newest_columns(contract: Contract) -> dict[int, list[int]]:
    """For each term, where its newest values stand in the observation."""
    newest = [min(contract.ages_of(term)) for term in contract.observation]
    places: dict[int, list[int]] = {}
    for place, column in enumerate(columns(contract)):
        if column.age == newest[column.term]:
            places.setdefault(column.term, []).append(place)
    return places
