"""Find the mistake in a contract that walks badly, or say that it is not clear."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Iterable, Sequence

from legbridge.errors import InputError
from legbridge.estimation.estimator import Estimator
from legbridge.importers.policies import remedies
from legbridge.importers.policies.bundle import Imported
from legbridge.importers.policies.habits import unusual_settings
from legbridge.importers.policies.model_doubts import better_model, known_differences
from legbridge.importers.policies.network_evidence import (
    NetworkEvidence,
    least_locality,
)
from legbridge.importers.policies.remedies import Remedy
from legbridge.importers.policies.trial import (
    MOVES,
    SHORT_TRIAL,
    QuickTrials,
    Trial,
    try_walking,
)
from legbridge.policy.bundle import Policy
from legbridge.policy.contract import Contract
from legbridge.policy.provenance import ESSENTIALS, stated_fields
from legbridge.sim.scoring.walk import Segment

_UNUSUAL_FACTOR = 1.1  # of two contracts that walk alike, the more usual is likelier
_FINALISTS = 8
_FINALISTS_OF_A_KIND = 3
_LEAD = 1.15  # times the best cost is what any other explanation must cost
_PLAIN_GAIN = 1.4  # a ratio of errors or of costs
_POSE_GAIN = 1.8  # another pose can trim away a bias of any cause
_PLAIN_ERROR = 0.08  # of the usual command, or 0.04 m/s on a Go2
_LISTED = 4
_MOST_PAIRS = 500
_USUAL_ORDERS = 48
_COMPARE = "Compare `legbridge inspect` with the training code"


@dataclass(frozen=True)
class Candidate:
    remedy: Remedy
    contract: Contract
    trial: Trial

    @cached_property
    def cost(self) -> float:
        return self.trial.cost * _UNUSUAL_FACTOR ** unusual_settings(self.contract)


@dataclass(frozen=True)
class Diagnosis:
    fix: Candidate | None = None
    """The change that is clearly best, if there is one."""
    helpful: Sequence[Candidate] = ()
    """Those that plainly do better, the best first."""
    doubt: str = ""
    """If there are none, why our model of the robot is the suspect."""

    def __str__(self) -> str:
        if self.fix:
            remedy = self.fix.remedy
            return (
                f"the mistake seems to be {' and '.join(remedy.mistakes)}. Import it "
                f"again with {remedy.flags}: then it {self.fix.trial}"
            )
        if self.helpful:
            lines = [
                f"\n  with {candidate.remedy.flags} it {candidate.trial}"
                for candidate in self.helpful[:_LISTED]
            ]
            return (
                f"the cause is not clear. {_COMPARE}. These changes did best, but none "
                f"is known to be right:{''.join(lines)}"
            )
        return self.doubt or (
            f"none of the usual mistakes explains it. {_COMPARE}; the policy may also "
            "be undertrained"
        )


def diagnose(
    imported: Imported, policy: Policy, estimator: Estimator, trial: Trial
) -> Diagnosis:
    """`trial` is the policy's. What its trainer's files state is doubted last."""
    stated = set(stated_fields(imported.contract))
    search = _Search(imported, policy, estimator, trial)
    is_guessed = {
        kind: not stated.issuperset(keys) for kind, keys in remedies.FIELDS.items()
    }
    diagnosis = search.among([kind for kind in is_guessed if is_guessed[kind]])
    fix = diagnosis.fix
    # More torque also makes up for a model that is too heavy, and only ours are tested.
    is_unproven = fix and fix.remedy.is_of_degree and not policy.robot.is_shipped
    if trial.walks or (not is_unproven and (fix or not stated)):
        return diagnosis
    rescue = better_model(policy)
    if fix:
        return (
            Diagnosis(doubt=_doubt(imported.contract, stated, rescue))
            if rescue
            else diagnosis
        )
    if trial.failure and not rescue:
        overruling = search.among(list(is_guessed))
        if overruling.fix and overruling.fix.trial.walks:
            return overruling
    if rescue or stated == set(ESSENTIALS):
        return Diagnosis(doubt=_doubt(imported.contract, stated, rescue))
    return diagnosis


def _doubt(contract: Contract, stated: set[str], rescue: str) -> str:
    fields = ", ".join(words for key, words in ESSENTIALS.items() if key in stated)
    moving = ("joints", "trunk", "legs")
    assumed = ", ".join(
        name
        for name in contract.robot.assumed
        if name.startswith(moving) and "resolution" not in name
    )
    findings = [
        rescue or "no usual change to the model helps, so it may be undertrained",
        *known_differences(contract),
        *([f"these were assumed from its description: {assumed}"] if assumed else []),
    ]
    reason = f"the trainer's own files state the {fields}, so " if fields else ""
    return (
        f"{reason}suspect our model of the robot {contract.robot.name} first. Compare "
        "it with the one in training, and give yours with --robot"
    ) + "".join(f"\n  {finding}" for finding in findings)


def is_plainly_better(new: Trial, old: Trial, gain: float = _PLAIN_GAIN) -> bool:
    """A little less error, or a smoother gait, says nothing against a contract."""
    if old.failure or not new.follows:
        return new.walks
    if old.error >= max(gain * new.error, new.error + _PLAIN_ERROR):
        return new.cost < old.cost
    is_mended = new.walks and not old.walks and new.error <= old.error
    return is_mended and old.cost >= gain * new.cost


def leads(best: Candidate, others: Sequence[Candidate]) -> bool:
    """Whether no other explanation comes near it."""
    mistakes = set(best.remedy.mistakes)
    if best.remedy.is_of_degree:
        others = [one for one in others if set(one.remedy.mistakes) != mistakes]
    return all(
        other.cost >= _LEAD * best.cost or is_plainly_better(best.trial, other.trial)
        for other in others
    )


def _pairs(singles: Sequence[Remedy], ranking: Sequence[Candidate]) -> Iterable[Remedy]:
    """Each layout with the usual scales, and each promising remedy with the rest."""

    def of(*mistakes: str) -> list[Remedy]:
        return [remedy for remedy in singles if remedy.mistakes[0] in mistakes]

    promising = [candidate.remedy for candidate in ranking[:2]]
    # Under a wrong joint order all else falls alike, so nothing looks promising.
    orders = [one for one in of(remedies.JOINT_ORDER) if not one.observed_joints]
    habitual = [remedy for remedy in of(remedies.SCALES) if len(remedy.scales) > 1]
    seconds = [*habitual, *of(remedies.HIP_SIGN, remedies.HISTORY)]
    term_orders = of(remedies.TERM_ORDER)
    others = [one for one in singles if not one.observation]
    for first, second in itertools.chain(
        itertools.product(orders, seconds),
        itertools.product(term_orders, habitual),
        itertools.product(promising, [*others, *term_orders]),
    ):
        # A list of twelve was made for the present order, and suits no other.
        kinds = {*first.mistakes, *second.mistakes}
        has_lists = any(
            len(value) == 12 for value in second.values.values() if type(value) is list
        )
        if len(kinds) == 2 and not (has_lists and "joints" in first.values):
            yield first + second


class _Search:
    def __init__(
        self, imported: Imported, policy: Policy, estimator: Estimator, trial: Trial
    ) -> None:
        self._imported = imported
        self._policy = policy
        self._estimator = estimator
        self._trial = trial
        self._trials = QuickTrials(policy)
        self._evidence = NetworkEvidence(imported.actor)

    def among(self, kinds: Sequence[str]) -> Diagnosis:
        """Try the mistakes of these kinds, the likeliest first, until one walks."""
        if not kinds:
            return Diagnosis()
        self._seen = [essence(self._imported.contract)]
        current = self._trials.walk(self._policy)
        every = remedies.remedies(self._imported, self._evidence)
        every = [remedy for remedy in every if remedy.mistakes[0] in kinds]
        rare = [remedy for remedy in every if remedy.observation][_USUAL_ORDERS:]
        usual = [remedy for remedy in every if remedy not in rare]
        ranking = self._ranked(usual)
        for further in (rare, itertools.islice(_pairs(usual, ranking), _MOST_PAIRS)):
            if not (current.walks or any(one.trial.walks for one in ranking)):
                ranking += self._ranked(further)
        ranking.sort(key=lambda candidate: (not candidate.trial.walks, candidate.cost))
        helpful = [one for one in ranking if is_plainly_better(one.trial, current)]
        if helpful and leads(
            helpful[0], [one for one in ranking if one is not helpful[0]]
        ):
            return Diagnosis(self._confirmed(helpful[0]), helpful)
        return Diagnosis(helpful=helpful)

    def _confirmed(self, best: Candidate) -> Candidate | None:
        """It must gain through the bridge, and not only with free joints."""
        mended = self._policy.with_contract(best.contract)
        trial = try_walking(mended, self._estimator)
        gain = _POSE_GAIN if best.remedy.mistakes == (remedies.POSE,) else _PLAIN_GAIN
        if not is_plainly_better(trial, self._trial, gain):
            return None
        if best.remedy.is_of_degree and self._trial.walks:
            as_built = QuickTrials(self._policy, has_free_joints=False)
            if not is_plainly_better(
                as_built.walk(mended), as_built.walk(self._policy)
            ):
                return None
        return replace(best, trial=trial)

    def _ranked(self, choices: Iterable[Remedy]) -> list[Candidate]:
        """A very short walk for each, and a whole one for the most promising."""
        screened = [self._walked(*one, SHORT_TRIAL) for one in self._plausible(choices)]
        finalists: list[Candidate] = []
        for candidate in _upright(screened):
            kinds = [finalist.remedy.mistakes for finalist in finalists]
            if kinds.count(candidate.remedy.mistakes) < _FINALISTS_OF_A_KIND:
                finalists.append(candidate)
        return _upright(
            self._walked(one.remedy, one.contract, MOVES)
            for one in finalists[:_FINALISTS]
        )

    def _walked(
        self, remedy: Remedy, contract: Contract, moves: Sequence[Segment]
    ) -> Candidate:
        trial = self._trials.walk(self._policy.with_contract(contract), moves)
        return Candidate(remedy, contract, trial)

    def _plausible(self, choices: Iterable[Remedy]) -> list[tuple[Remedy, Contract]]:
        """Those that give a new contract, which the network does not rule out."""
        mended = [(remedy, self._new_contract(remedy)) for remedy in choices]
        valid = [(remedy, contract) for remedy, contract in mended if contract]
        contracts = [*(contract for _, contract in valid), self._imported.contract]
        objections = [len(self._evidence.objections(one)) for one in contracts]
        localities = [self._evidence.locality(one) for one in contracts]
        fewest, least = min(objections), least_locality(localities)
        return [
            pair
            for pair, objected, locality in zip(valid, objections, localities)
            if objected == fewest and locality >= least
        ]

    def _new_contract(self, remedy: Remedy) -> Contract | None:
        """The contract that the remedy's flags give, unless it was seen before."""
        imported = self._imported
        try:
            contract = imported.contract_with(remedy.applied_to(imported.overrides))
        except InputError:
            return None
        candidate = essence(contract)
        if candidate in self._seen:
            return None
        self._seen.append(candidate)
        return contract


def essence(contract: Contract) -> Contract:
    """Terms that feed different inputs may be listed in any order."""
    inputs = list(contract.inputs)
    terms = sorted(contract.observation, key=lambda term: inputs.index(term.input))
    return replace(contract, observation=tuple(terms), provenance={})


def _upright(candidates: Iterable[Candidate]) -> list[Candidate]:
    """The best first."""
    upright = [candidate for candidate in candidates if not candidate.trial.failure]
    return sorted(upright, key=lambda candidate: candidate.cost)
