"""Find the mistake in a contract that walks badly, or say that it is not clear."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace
from typing import Iterable, Sequence

import numpy as np

from legbridge.errors import InputError
from legbridge.estimation.estimator import Estimator
from legbridge.importers.policies import remedies
from legbridge.importers.policies.bundle import Imported
from legbridge.importers.policies.habits import unusual_settings
from legbridge.importers.policies.remedies import Remedy
from legbridge.importers.policies.trial import (
    SHORT_TRIAL,
    QuickTrials,
    Trial,
    try_walking,
)
from legbridge.importers.policies.weights.actor import ImportedActor, observations
from legbridge.importers.policies.weights.normaliser import find_statistics
from legbridge.policy.bundle import Policy
from legbridge.policy.contract import Contract
from legbridge.policy.observations import columns, value_names

_UNUSUAL_FACTOR = 1.1  # of two contracts that walk alike, the more usual is likelier
_FINALISTS = 8
_FINALISTS_OF_A_KIND = 3
_HOPELESS_COST = 1.3
_LEAD = 1.15  # times the best cost is what any other explanation must cost
_GAIN = 1.35  # likewise for the contract as it is, if it walks too
_LISTED = 4
_MOST_PAIRS = 400
# The network rules out a layout whose locality is this far below a clear best.
_CLEAR_LOCALITY = 1.4
_LOCALITY_SHARE = 0.8

_PROBES = 4
_NUDGE = 0.05
_JOINT_TERMS = ("joint_position", "absolute_joint_position", "last_action")
# The standard deviations that a walking policy's training can show, in SI units.
_DEVIATIONS = {
    "angular_velocity": (0.15, 4.0),
    "joint_velocity": (0.7, 12.0),
    "joint_position": (0.03, 1.0),
}
# The mean of an upright robot's gravity is nearly (0, 0, -1), and no other value's is.
_LEAST_DOWN = 0.6


@dataclass(frozen=True)
class Candidate:
    remedy: Remedy
    contract: Contract
    trial: Trial
    unusual_settings: int

    @property
    def cost(self) -> float:
        return self.trial.cost * _UNUSUAL_FACTOR**self.unusual_settings


@dataclass(frozen=True)
class Diagnosis:
    current: Candidate
    """The contract as it is."""
    ranking: Sequence[Candidate]
    """Those that do better, the best first."""
    fix: Candidate | None = None
    """The one that is clearly best and walks well, if there is one."""

    def __str__(self) -> str:
        if self.fix:
            remedy = self.fix.remedy
            return (
                f"the mistake seems to be {' and '.join(remedy.mistakes)}. Import it "
                f"again with {remedy.flags}: then it {self.fix.trial}"
            )
        advice = "Compare `legbridge inspect` with the training code"
        helpful = [
            candidate
            for candidate in self.ranking
            if candidate.trial.walks or _LEAD * candidate.cost <= self.current.cost
        ]
        if not helpful:
            return (
                f"none of the usual mistakes explains it. {advice}; the policy may "
                "also be undertrained"
            )
        lines = [
            f"\n  with {candidate.remedy.flags} it {candidate.trial}"
            for candidate in helpful[:_LISTED]
        ]
        return (
            f"the cause is not clear. {advice}. These changes did best, but none is "
            f"known to be right:{''.join(lines)}"
        )


def diagnose(imported: Imported, policy: Policy, estimator: Estimator) -> Diagnosis:
    """Try each usual mistake, and then pairs of them if no single one walks."""
    search = _Search(imported, policy)
    current = search.walked(Remedy(()), imported.contract)
    singles = remedies.remedies(imported)
    screened = search.screen(singles)
    ranking = search.finals(screened)
    if not any(candidate.trial.walks for candidate in (current, *ranking)):
        pairs = itertools.islice(_pairs(singles, ranking), _MOST_PAIRS)
        ranking += search.finals(search.screen(pairs))
    ranking = sorted(
        (one for one in ranking if one.trial.cost < current.trial.cost),
        key=lambda candidate: (not candidate.trial.walks, candidate.cost),
    )
    if current.trial.walks and not is_clear(current, ranking[:1]):
        return Diagnosis(current, [])  # a small gain says nothing against a contract
    if not is_clear(current, ranking):
        return Diagnosis(current, ranking)
    best = ranking[0]
    trial = try_walking(policy.with_contract(best.contract), estimator)
    fix = replace(best, trial=trial) if trial.walks else None
    return Diagnosis(current, ranking, fix)


def is_clear(current: Candidate, ranking: Sequence[Candidate]) -> bool:
    """Whether the best walks, and far better than `current` and any rival does."""
    if not ranking or not ranking[0].trial.walks:
        return False
    best, *others = ranking
    mistakes = set(best.remedy.mistakes)
    if mistakes.issubset(remedies.MATTERS_OF_DEGREE):
        others = [one for one in others if set(one.remedy.mistakes) != mistakes]
    has_lead = all(other.cost >= _LEAD * best.cost for other in others)
    gain = _GAIN if current.trial.walks else _LEAD
    return has_lead and current.cost >= gain * best.cost


def _pairs(singles: Sequence[Remedy], ranking: Sequence[Candidate]) -> Iterable[Remedy]:
    """Each promising remedy with every other, and then each layout with the scales."""

    def of(*mistakes: str) -> list[Remedy]:
        return [remedy for remedy in singles if remedy.mistakes[0] in mistakes]

    promising = [candidate.remedy for candidate in ranking[:2]]
    # Under a wrong joint order all else falls alike, so nothing looks promising.
    orders = [one for one in of(remedies.JOINT_ORDER) if not one.observed_joints]
    habitual = [remedy for remedy in of(remedies.SCALES) if len(remedy.scales) > 1]
    seconds = [*habitual, *of(remedies.HIP_SIGN, remedies.HISTORY)]
    for first, second in itertools.chain(
        itertools.product(orders, seconds),
        itertools.product(promising, singles),
        itertools.product(of(remedies.TERM_ORDER), habitual),
    ):
        # A list of twelve was made for the present order, and suits no other.
        kinds = {*first.mistakes, *second.mistakes}
        has_lists = any(
            len(value) == 12 for value in second.values.values() if type(value) is list
        )
        if len(kinds) == 2 and not (has_lists and "joints" in first.values):
            yield first + second


class _Search:
    """Walks each different contract at most once."""

    def __init__(self, imported: Imported, policy: Policy) -> None:
        self._imported = imported
        self._policy = policy
        self._trials = QuickTrials(policy)
        self._evidence = NetworkEvidence(imported.actor)
        self._seen = [replace(imported.contract, provenance={})]

    def walked(self, remedy: Remedy, contract: Contract) -> Candidate:
        trial = self._trials.walk(self._policy.with_contract(contract))
        return Candidate(remedy, contract, trial, unusual_settings(contract))

    def screen(self, choices: Iterable[Remedy]) -> list[Candidate]:
        """A very short walk with each remedy that the network does not rule out."""
        mended = [(remedy, self._new_contract(remedy)) for remedy in choices]
        valid = [(remedy, contract) for remedy, contract in mended if contract]
        evidence = self._evidence
        contracts = [self._imported.contract, *(contract for _, contract in valid)]
        objections = [len(evidence.objections(contract)) for contract in contracts]
        localities = [evidence.locality(contract) for contract in contracts]
        best = max(localities)
        least_locality = _LOCALITY_SHARE * best if best >= _CLEAR_LOCALITY else 0
        candidates = []
        for (remedy, contract), objected, locality in zip(
            valid, objections[1:], localities[1:]
        ):
            if objected <= min(objections) and locality >= least_locality:
                trial = self._trials.walk(
                    self._policy.with_contract(contract), SHORT_TRIAL
                )
                candidates.append(
                    Candidate(remedy, contract, trial, unusual_settings(contract))
                )
        return candidates

    def finals(self, screened: Sequence[Candidate]) -> list[Candidate]:
        """A whole walk for the most promising, the best first."""
        finalists: list[Candidate] = []
        for candidate in sorted(screened, key=lambda candidate: candidate.cost):
            kinds = [finalist.remedy.mistakes for finalist in finalists]
            has_room = kinds.count(candidate.remedy.mistakes) < _FINALISTS_OF_A_KIND
            if has_room and candidate.trial.cost < _HOPELESS_COST:
                finalists.append(candidate)
        walked = [
            self.walked(one.remedy, one.contract) for one in finalists[:_FINALISTS]
        ]
        upright = [candidate for candidate in walked if not candidate.trial.failure]
        return sorted(upright, key=lambda candidate: candidate.cost)

    def _new_contract(self, remedy: Remedy) -> Contract | None:
        """The contract that the remedy's flags give, unless it was seen before."""
        imported = self._imported
        try:
            contract = imported.contract_with(remedy.applied_to(imported.overrides))
        except InputError:
            return None
        contract = replace(contract, provenance={})
        if contract in self._seen:
            return None
        self._seen.append(contract)
        return contract


class NetworkEvidence:
    """Judges contracts against one network, without any simulation."""

    def __init__(self, actor: ImportedActor) -> None:
        self._statistics = find_statistics(actor)
        self._influence = self._measure_influence(actor)

    def locality(self, contract: Contract) -> float:
        """How much more a joint's action follows its own state than any joint's.

        It is about 1 where the contract puts the joints in the wrong places.
        """
        ratios = []
        for index, values in _newest_columns(contract).items():
            term = contract.observation[index]
            if term.name in _JOINT_TERMS:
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
