"""Compare what a policy saw with what it meets in simulation at the same commands."""

from __future__ import annotations

from typing import Iterator, NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from legbridge.analysis.logs.samples import PolicySteps
from legbridge.analysis.wording import short_name
from legbridge.errors import LegbridgeError
from legbridge.policy.bundle import Policy, named_defaults
from legbridge.policy.contract import Contract
from legbridge.policy.observations import columns, value_names
from legbridge.policy.terms import Term
from legbridge.sim.simulation import Simulation

_LONGEST_HOLD = 4.0  # s; a command that is held for longer shows nothing new
_STARTING = 0.15  # m/s or rad/s; the first command of a walk is smaller
_LEAD_IN = 1.0  # s
_FEWEST_STEPS = 5  # beyond the simulated range, so that one odd step is not told
# A short simulation does not see everything. A value must pass its range by a wide
# margin, or by a narrow one again and again. Margins are shares of that range.
_WIDE_MARGIN = 0.3
_NARROW_MARGIN = 0.05
_OFTEN = 0.1  # share of the steps
_OFTEN_WITHIN = 150  # steps
# The recorded commands have been through the limits already.
_UNLIMITED = {
    "limits.velocity": (6.0, 6.0, 6.0),
    "limits.acceleration": 100.0,
    "limits.yaw_acceleration": 200.0,
}
_QUICK = {"builtin.start": "held", "state_rate": 250.0}


class _Quantity(NamedTuple):
    label: str
    """With a place for the joint or the axis."""
    unit: str
    tolerance: float
    """An excess that never matters, in that unit."""


# Commands, clocks and external inputs are missing, since simulation cannot judge them.
_QUANTITIES = {
    "base_velocity": _Quantity("The estimated velocity along {}", "m/s", 0.12),
    "angular_velocity": _Quantity("The gyro about {}", "rad/s", 0.3),
    "gravity": _Quantity("Gravity's direction along {}", "", 0.04),
    "acceleration": _Quantity("The accelerometer along {}", "m/s^2", 4.0),
    "joint_position": _Quantity("{} angle", "rad", 0.04),
    "absolute_joint_position": _Quantity("{} angle", "rad", 0.04),
    "joint_velocity": _Quantity("{} speed", "rad/s", 1.5),
    "joint_torque": _Quantity("{} torque", "N m", 2.0),
    "last_action": _Quantity("The last action for {}", "", 0.3),
    "base_height": _Quantity("The base's height", "m", 0.02),
    "height_scan": _Quantity("Point {} of the height scan", "m", 0.05),
}


class Outlier(NamedTuple):
    """One value of the observation, in its own unit and before the term's scale."""

    label: str
    unit: str
    time: np.ndarray
    values: np.ndarray
    low: float
    """With `high`, the range in simulation."""
    high: float
    excess: float
    """It is negative below the range."""
    start: float
    weight: float
    """How far outside it is and for how long, by which outliers are ranked."""

    def __str__(self) -> str:
        amount = f"{abs(self.excess):.2f} {self.unit}".rstrip()
        side = "above" if self.excess > 0 else "below"
        return f"{self.label} is {amount} {side} anything seen in simulation"


class Envelope(NamedTuple):
    start: float
    end: float
    outliers: list[Outlier]
    """The worst comes first."""
    is_compared: bool
    """False if the policy made no step in simulation."""
    trouble: str
    """What went wrong in the simulation itself, if anything did."""


def compare(policy: Policy, seen: PolicySteps) -> Envelope:
    simulated, trouble = _simulate(policy, seen)
    outliers = []
    if len(simulated):
        outliers = list(_outliers(policy.contract, seen, simulated))
    outliers.sort(key=lambda outlier: -outlier.weight)
    return Envelope(seen.time[0], seen.time[-1], outliers, len(simulated) > 0, trouble)


def _simulate(policy: Policy, seen: PolicySteps) -> tuple[np.ndarray, str]:
    """The observations under the commands of `seen`, and what went wrong."""
    contract = policy.contract
    extras = _extra_commands(contract, seen.observation)
    defaults = named_defaults(contract)
    inputs = {one.source: defaults[one.source][0] for one in contract.terms("external")}
    commands = np.column_stack([seen.command, *extras.values()])
    script = [(0, share) for share in _lead_in(seen.command[0], policy.period)]
    script += [(row, 1.0) for row in _rows_to_play(commands, policy.period)]
    observations: list[np.ndarray] = []
    with Simulation(policy, parameters=_UNLIMITED, sim=_QUICK) as sim:
        sim.set_inputs(**inputs)
        try:
            for row, share in script:
                extra = {name: values[row] for name, values in extras.items()}
                sim.walk(share * seen.command[row], **extra)
                sim.run(policy.period)
                if sim.fallen or sim.mode != "walking":
                    return np.array(observations), _failure(sim, seen.time[row])
                observations.append(policy.observation)
        except LegbridgeError as error:
            return np.empty(0), f"It does not walk in simulation: {error}."
    return np.array(observations), ""


def _lead_in(command: np.ndarray, period: float) -> np.ndarray:
    """Shares of the first command, by which the robot reaches a walk in progress."""
    if np.abs(command).max() <= _STARTING:
        return np.empty(0)
    return np.linspace(0, 1.5, round(_LEAD_IN / period)).clip(max=1)


def _failure(sim: Simulation, time: float) -> str:
    cause = f"the guard {sim.fault} stops it" if sim.fault else "it falls"
    return f"In simulation {cause}, under the commands at {time:.1f} s."


def _rows_to_play(commands: np.ndarray, period: float) -> np.ndarray:
    rows = np.arange(len(commands))
    is_new = np.append(True, np.diff(commands, axis=0).any(axis=1))
    held = rows - np.maximum.accumulate(rows * is_new)
    return rows[held * period < _LONGEST_HOLD]


def _newest_values(contract: Contract) -> Iterator[tuple[Term, str, int, float]]:
    """For each value of a step: its term, its name, its newest column and its scale."""
    newest: dict[tuple[int, int], int] = {}
    layout = list(enumerate(columns(contract)))
    for index, column in sorted(layout, key=lambda entry: entry[1].age):
        newest.setdefault((column.term, column.value), index)
    names = [value_names(term, contract) for term in contract.observation]
    for (number, value), index in newest.items():
        term = contract.observation[number]
        scale = term.scale[value % len(term.scale)]
        if scale:
            yield term, names[number][value], index, scale


def _extra_commands(contract: Contract, seen: np.ndarray) -> dict[str, np.ndarray]:
    return {
        name: seen[:, index] / scale
        for term, name, index, scale in _newest_values(contract)
        if term.name == "extra_commands"
    }


def _outliers(
    contract: Contract, seen: PolicySteps, simulated: np.ndarray
) -> Iterator[Outlier]:
    found: dict[str, Outlier] = {}
    for term, name, index, scale in _newest_values(contract):
        quantity = _QUANTITIES.get(term.name)
        if quantity is None:
            continue
        offset = 0.0
        if term.name == "joint_position":
            offset = contract.default_pose[contract.joints.index(name)]
        outlier = _outlier(
            quantity._replace(label=quantity.label.format(short_name(name))),
            seen.time,
            seen.observation[:, index] / scale + offset,
            simulated[:, index] / scale + offset,
        )
        # A height scan has hundreds of points, of which the worst is enough.
        key = term.name if term.name == "height_scan" else quantity.label.format(name)
        if outlier and (key not in found or outlier.weight > found[key].weight):
            found[key] = outlier
    yield from found.values()


def _outlier(
    quantity: _Quantity, time: np.ndarray, values: np.ndarray, simulated: np.ndarray
) -> Outlier | None:
    low = float(simulated.min())
    high = float(simulated.max())
    excess = np.nan_to_num(values - values.clip(low, high))
    margin = quantity.tolerance + _WIDE_MARGIN * (high - low)
    is_beyond = np.abs(excess) > quantity.tolerance + _NARROW_MARGIN * (high - low)
    share = uniform_filter1d(1.0 * is_beyond, _OFTEN_WITHIN, mode="constant")
    outside = np.flatnonzero((np.abs(excess) > margin) | is_beyond & (share >= _OFTEN))
    if len(outside) < _FEWEST_STEPS:
        return None
    # The excess that several steps reach, and not that of the single worst.
    worst = np.argsort(np.abs(excess))[-_FEWEST_STEPS]
    # By the logarithm, so that a long excess outranks the wild moment of a fall.
    weight = np.log1p(np.abs(excess[outside]) / margin).sum()
    return Outlier(
        quantity.label,
        quantity.unit,
        time,
        values,
        low,
        high,
        excess=float(excess[worst]),
        start=float(time[outside[0]]),
        weight=float(weight),
    )
