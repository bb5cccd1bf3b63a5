import json

import pytest
from bench import GO2
from networks import contract

from legbridge.errors import InputError
from legbridge.policy.contract import Contract
from legbridge.policy.terms import Term


def test_a_full_contract_survives_json():
    full = contract(
        observation=[
            Term("gravity", clip=2, history=2),
            Term("leg_clock", period=0.5, offsets=[0, 0.5]),
        ],
        history={"length": 3, "layout": "term"},
        action_clip=3,
        action_filter={"weight": 0.8, "previous": "action"},
        target_clip=[[-1, index] for index in range(12)],
    )
    assert Contract.from_dict(json.loads(json.dumps(full.to_dict()))) == full
    assert full.observation_size == 3 * 2 + 2 * 3


def test_optional_fields_may_be_absent_from_a_stored_contract():
    needed = (
        "period",
        "joints",
        "default_pose",
        "kp",
        "kd",
        "action_scale",
        "command_ranges",
    )
    stored = {key: contract().to_dict()[key] for key in needed}
    terms = [{"name": "gravity", "scale": [1.0], "period": None}]
    assert Contract.from_dict({**stored, "observation": terms}) == contract(
        observation=[Term("gravity")]
    )


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"period": 0}, "period must be from"),
        ({"joints": GO2.joint_names[:11] + GO2.joint_names[:1]}, "twice"),
        ({"kp": [20] * 11}, "kp must have 12"),
        ({"kd": [-1] * 12}, "kd must be from"),
        ({"default_pose": [float("nan")] * 12}, "default_pose must be a finite"),
        ({"command_ranges": [[0.5, 1], [0, 0], [0, 0]]}, "vx must be .* include 0"),
        ({"observation": []}, "list of terms"),
        ({"observation": [{"name": "gravty"}]}, "unknown observation term 'gravty'"),
        (
            {"observation": [{"name": "gravity", "scale": [1, 2]}]},
            "gravity.scale must have 1 or 3",
        ),
        (
            {"observation": [{"name": "gravity", "period": 1}]},
            "gravity takes no period",
        ),
        (
            {"observation": [{"name": "gravity", "scal": 1}]},
            "nearest valid name is 'scale'",
        ),
        ({"observation": [{"name": "gait_phase"}]}, "gait_phase.period"),
        ({"observation": [{"name": "constant"}]}, "constant needs"),
        ({"observation": [{"name": "gravity", "history": 2}]}, "history.layout: term"),
        ({"history": {"length": 10**9}}, "history.length"),
        ({"history": {"order": "newest"}}, "newest_first"),
        ({"action_clip": [1, -1]}, "low <= high"),
        ({"action_filter": {"weight": 0.5}}, "lacks the field 'previous'"),
    ],
)
def test_a_bad_field_is_refused_by_name(changes, words):
    with pytest.raises(InputError, match=words):
        contract(**changes)
