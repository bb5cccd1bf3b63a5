"""Load all that the bridge's parameters name: robot, policies, estimator and terms.

This alone in `control` reads files, and it runs before the first step.
"""

from __future__ import annotations

from typing import Callable, Mapping, NamedTuple, Sequence

from legbridge.control.parameters import BridgeParameters
from legbridge.control.situation import StateEstimator
from legbridge.control.slots import Slot
from legbridge.estimation.estimator import Estimator
from legbridge.parameters import assignments
from legbridge.policy.bundle import Policy, is_controller, shipped_trots
from legbridge.policy.controller import Controller
from legbridge.policy.user_code import Host, LocalHost, StartHost, TermAdapter
from legbridge.robot import Robot

SIMULATED_FALLBACK = "stairs"
"""A simulated Go2's, unless its parameters say otherwise."""
Load = Callable[[str], Slot]


class LoadedModels(NamedTuple):
    """All that a bridge's parameters name."""

    robot: Robot
    slots: Sequence[Slot]
    estimator: StateEstimator
    get_up: Policy | None
    terms: Mapping[str, Host]
    fallback: Policy | None = None


def _untimed(source: str) -> Slot:
    return Slot(Policy.load(source))


def slot_files(parameters: BridgeParameters) -> list[str]:
    """With no policy named, a robot has its shipped trot, or else none."""
    return parameters.policy_files or shipped_trots(Robot.load(parameters.robot))


def load_models(
    parameters: BridgeParameters,
    load: Load = _untimed,
    start: StartHost = LocalHost.start,
    slots: Sequence[Slot] | None = None,
    estimator: StateEstimator | None = None,
    robot: Robot | None = None,
) -> LoadedModels:
    """`load` is for bundles, and `start` for users' code.

    The last three arguments stand in for what the parameters name.
    """
    files = slot_files(parameters) if slots is None else []
    bundles = [None if is_controller(file) else load(file) for file in files]
    first = next((slot.policy.robot for slot in bundles if slot), None)
    robot = robot or Robot.load(parameters.robot or first)
    get_up, fallback = (
        _bundle(load, file)
        for file in (parameters.get_up_policy, parameters.fallback_policy)
    )
    estimator = estimator or Estimator.load(parameters.estimator, robot)
    if slots is None:
        slots = [
            slot or Slot(Controller.load(file, robot, start))
            for file, slot in zip(files, bundles)
        ]
    terms = {
        name: start(TermAdapter, source, robot)
        for name, source in assignments("inputs.terms", parameters.inputs.terms).items()
    }
    return LoadedModels(robot, slots, estimator, get_up, terms, fallback)


def _bundle(load: Load, file: str) -> Policy | None:
    policy = load(file).policy if file else None
    assert not isinstance(policy, Controller)
    return policy
