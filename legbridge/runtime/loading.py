"""Load all that the bridge's parameters name: robot, policies, estimator and terms."""

from __future__ import annotations

from typing import Callable, Sequence

from legbridge.control.bridge import Bridge, LoadedModels
from legbridge.control.bridge_parameters import BridgeParameters
from legbridge.control.situation import StateEstimator
from legbridge.control.slots import Slot
from legbridge.drivers.registry import create_driver
from legbridge.estimation.loading import Estimator
from legbridge.policy.loading import DEFAULT_POLICY, Policy
from legbridge.policy.user_terms import SIMULATED_PATIENCE, load_terms
from legbridge.robot import Robot

Load = Callable[[str], Slot]


def create_bridge(
    parameters: BridgeParameters, models: LoadedModels, session: int
) -> Bridge:
    """With the driver that the parameters or the robot's file name."""
    driver = create_driver(models.robot, parameters, session)
    return Bridge(parameters, models, driver, session)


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
