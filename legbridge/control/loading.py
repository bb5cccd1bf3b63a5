"""Load all that the bridge's parameters name: robot, policies, estimator and terms.

This alone in `control` reads files, and it runs before the first step.
"""

from __future__ import annotations

from typing import Callable, Mapping, NamedTuple, Sequence

from legbridge.control.inputs import UserTerm
from legbridge.control.parameters import BridgeParameters
from legbridge.control.situation import StateEstimator
from legbridge.control.slots import Slot
from legbridge.estimation.estimator import Estimator
from legbridge.policy.bundle import DEFAULT_POLICY, Policy
from legbridge.policy.user_terms import SIMULATED_PATIENCE, load_terms
from legbridge.robot import Robot

Load = Callable[[str], Slot]


class LoadedModels(NamedTuple):
    """All that a bridge's parameters name."""

    robot: Robot
    slots: Sequence[Slot]
    estimator: StateEstimator
    get_up: Policy | None
    terms: Mapping[str, UserTerm]


def _untimed(source: str) -> Slot:
    return Slot(Policy.load(source))


def slot_files(parameters: BridgeParameters) -> list[str]:
    """With no policy named, a Go2 has the trot and any other robot has none."""
    files = parameters.policy_files
    if not files and Robot.load(parameters.robot).has_same_legs(Robot.load()):
        return [DEFAULT_POLICY]
    return files


def load_models(
    parameters: BridgeParameters,
    load: Load = _untimed,
    term_patience: float = SIMULATED_PATIENCE,
    slots: Sequence[Slot] | None = None,
    estimator: StateEstimator | None = None,
    robot: Robot | None = None,
) -> LoadedModels:
    """The last three arguments stand in for what the parameters name."""
    if slots is None:
        slots = [load(file) for file in slot_files(parameters)]
    robot = robot or Robot.load(parameters.robot or slots[0].policy.robot)
    get_up = parameters.get_up_policy
    return LoadedModels(
        robot=robot,
        slots=slots,
        estimator=estimator or Estimator.load(parameters.estimator, robot),
        get_up=load(get_up).policy if get_up else None,
        terms=load_terms(parameters.inputs.terms, robot, term_patience),
    )
