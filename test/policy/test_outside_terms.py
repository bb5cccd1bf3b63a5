import dataclasses
import json

import numpy as np
import pytest
from bench import CONTRACT, GO2

from legbridge.errors import InputError
from legbridge.policy.contract import Contract, ExtraCommand
from legbridge.policy.observations import ObservationBuilder, Signals
from legbridge.policy.terms import Grid, History, Term
from legbridge.robot import Robot

GAIT = (ExtraCommand("rate", (1, 4), 2), ExtraCommand("shift", (0, 1), 0.5))


def observations(steps, *terms, **changes):
    contract = dataclasses.replace(CONTRACT, observation=terms, **changes)
    builder = ObservationBuilder(contract)
    zeros = dict.fromkeys(
        ("velocity", "gyro", "gravity", "accel", "command"), np.zeros((1, 3))
    )
    still = Signals(**zeros, q=np.zeros((1, 12)), dq=None, last_action=None, time=None)
    return [
        builder.build(dataclasses.replace(still, time=np.array([[0.02 * k]]), **step))[
            0
        ]
        for k, step in enumerate(steps)
    ]


def test_a_gait_clock_follows_its_commands_without_a_jump():
    rates = [2.0] * 5 + [4.0] * 5
    steps = [
        {"named": {"rate": np.array([[f]]), "shift": np.array([[0.25]])}} for f in rates
    ]
    clock = Term(
        "leg_clock", offsets=(0, 0), frequency="rate", offset_commands=((), ("shift",))
    )
    cycles = 0.02 * (np.cumsum(rates) - 2)
    seen = np.array(observations(steps, clock, commands=GAIT))
    assert seen == pytest.approx(np.column_stack([cycles, cycles + 0.25]))


def test_each_network_input_has_its_own_history():
    steps = [{"gyro": np.array([[k, 10 * k, 100 * k]])} for k in (1.0, 2.0)]
    terms = (
        Term("first_step", input="now"),
        Term("angular_velocity", input="past", interleaved=True),
    )
    past = History(2, "term", "newest_first", "first")
    first, second = observations(steps, *terms, input_histories={"past": past})
    assert first.tolist() == [1, 1, 1, 10, 10, 100, 100]
    assert second.tolist() == [0, 2, 1, 20, 10, 200, 100]


def test_feet_follow_the_policys_order_of_legs():
    left_first = tuple(
        GO2.joint_names[i] for i in (3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8)
    )
    steps = [{"contacts": np.array([[0.9, 0.2, 0.1, 0.1]])}]
    (seen,) = observations(steps, Term("foot_contacts"), joints=left_first)
    assert seen.tolist() == [0, 1, 0, 0]


def test_a_grid_runs_along_x_first_in_isaac_lab_and_along_y_in_legged_gym():
    assert Grid((1, 2), (5, 6), "x").points.tolist() == [[1, 5], [2, 5], [1, 6], [2, 6]]
    assert Grid((1, 2), (5, 6), "y").points.tolist() == [[1, 5], [1, 6], [2, 5], [2, 6]]


def test_a_contract_keeps_its_robot_and_matches_joint_names_loosely():
    b2 = Robot.load("b2")
    names = tuple(name.replace("_joint", "").lower() for name in b2.joint_names)
    terms = (
        Term("height_scan", grid=Grid((0, 1), (0,))),
        Term("extra_commands", names=("rate",)),
    )
    contract = dataclasses.replace(
        CONTRACT, robot=b2, joints=names, observation=terms, commands=GAIT
    )
    assert contract.joints == b2.joint_names
    assert Contract.from_dict(json.loads(json.dumps(contract.to_dict()))) == contract


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"observation": (Term("extra_commands", names=("pitch",)),)}, "declare it"),
        ({"commands": GAIT * 2}, "already in use"),
        ({"commands": ({"name": "a b", "range": [0, 1], "default": 0},)}, "letters"),
        ({"commands": ({"name": "a", "range": [0, 1], "default": 2},)}, "from 0 to 1"),
    ],
)
def test_wrong_commands_are_refused(changes, complaint):
    with pytest.raises(InputError, match=complaint):
        dataclasses.replace(CONTRACT, **changes)
