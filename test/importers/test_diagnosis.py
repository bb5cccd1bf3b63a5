from dataclasses import replace

import numpy as np
import pytest
from networks import contract, linear, model
from onnx.helper import make_node

from legbridge import Policy
from legbridge.errors import InputError
from legbridge.importers.policies.diagnosis import (
    Candidate,
    Diagnosis,
    is_plainly_better,
    leads,
)
from legbridge.importers.policies.network_evidence import NetworkEvidence
from legbridge.importers.policies.remedies import (
    GAINS,
    JOINT_ORDER,
    POSE,
    Remedy,
    remedies,
)
from legbridge.importers.policies.trial import (
    SHORT_TRIAL,
    QuickTrials,
    Trial,
    judge,
)
from legbridge.sim.scoring.trace import Trace

RIGHT = "--preset legged-gym --history 2,frame,oldest_first,zeros"
SWAPPED = "base_velocity,gravity,angular_velocity,command"
JOINT_TERMS = "joint_position,joint_velocity,last_action"
MOTOR_POSE = "-.1 .8 -1.5 .1 .8 -1.5 -.1 1 -1.5 .1 1 -1.5"


@pytest.mark.parametrize(
    ("wrong", "mistake"),
    [
        ("--joint-order by-joint", "the joint order"),
        (f"--joint-order motor --default-pose {MOTOR_POSE}", "the joint order"),
        ("--joint-order motor --observed-joint-order by-leg", "the joint order"),
        ("--observed-joint-order by-joint", "the joint order"),
        ("--flip-hips axis", "the hip sign"),
        (
            f"--observation {SWAPPED},{JOINT_TERMS}",
            "the order of the observation's terms",
        ),
        ("--scale joint_velocity=1 --scale command=1", "the observation's scales"),
        ("--action-scale 0.5", "the action scale"),
        ("--history newest_first,term", "the history"),
        ("--kp 3", "the gains"),
        ("--default-pose 0 1.1 -1.8", "the default pose"),
        ("--rate 100", "the control rate"),
    ],
)
def test_a_remedys_flags_restore_the_contract(write, import_with, wrong, mistake):
    write({"a.onnx": linear(96)})
    right = replace(import_with(f"a.onnx {RIGHT}").contract, provenance={})
    imported = import_with(f"a.onnx {RIGHT} {wrong}")

    def restores(remedy):
        try:
            return (
                imported.contract_with(remedy.applied_to(imported.overrides)) == right
            )
        except InputError:
            return False

    every = remedies(imported, NetworkEvidence(imported.actor))
    kind = [remedy for remedy in every if remedy.mistakes == (mistake,)]
    flags = next(filter(restores, kind)).flags
    again = import_with(f"a.onnx {RIGHT} {wrong} {flags}").contract
    assert replace(again, provenance={}) == right


def trial(error, effort=0.1, fault=""):
    return Trial(fault=fault, error=error, power=30, chatter=1.2, cost=error + effort)


def candidate(mistake, error):
    return Candidate(
        Remedy((mistake,), {"kp": [100 * error]}), contract(), trial(error)
    )


@pytest.mark.parametrize(
    ("new", "old", "expected"),
    [
        (trial(0.3), Trial("falls"), True),
        (trial(0.3, fault="crawls"), Trial("falls"), False),
        (trial(0.3, 0.7, "thrashes"), Trial("falls"), False),
        (
            trial(0.22, 0.7, "staggers"),
            trial(0.83, 0.7, "strays from its command"),
            True,
        ),
        (trial(0.27, 0.1), trial(0.3, 0.4), False),
        (trial(0.1), trial(0.16), False),
        (trial(0.5), trial(0.56, fault="strays from its command"), False),
        (trial(0.2), trial(0.2, 0.5, "shakes"), True),
    ],
)
def test_a_change_counts_by_its_gain_however_rough_the_gait(new, old, expected):
    assert is_plainly_better(new, old) == expected


@pytest.mark.parametrize(
    ("best", "other", "expected"),
    [
        (candidate(GAINS, 0.3), candidate(POSE, 0.5), True),
        (candidate(GAINS, 0.3), candidate(GAINS, 0.31), True),
        (candidate(GAINS, 0.3), candidate(POSE, 0.31), False),
        (candidate(JOINT_ORDER, 0.3), candidate(JOINT_ORDER, 0.31), False),
    ],
)
def test_a_fix_must_lead_every_other_explanation(best, other, expected):
    assert leads(best, [other]) == expected


def test_an_unsure_diagnosis_lists_the_best_with_their_scores():
    ranking = [candidate(GAINS, 0.3), candidate(POSE, 0.31)]
    text = str(Diagnosis(helpful=ranking))
    assert "not clear" in text
    assert "Import it again" not in text
    assert "with --kp 31 it stands (power 30 W, chatter 1.2 N m)" in text


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({}, ""),
        ({"velocity": np.tile([0.1, 0, 0], (50, 1))}, "ignores its command"),
        ({"velocity": np.tile([0.9, 0, 0], (50, 1))}, "overshoots its command"),
        ({"velocity": np.tile([0.5, 0, 0.7], (50, 1))}, "strays from its command"),
        ({"position": np.tile([0, 0, 0.15], (50, 1))}, "crawls"),
        ({"quaternion": np.tile([0.98, 0.2, 0, 0], (50, 1))}, "leans over"),
        ({"target": np.tile([[0.2], [-0.2]], (25, 12))}, "shakes"),
        ({"dq": np.full((50, 12), 160 / 12)}, "thrashes"),
    ],
)
def test_only_a_walk_that_a_person_would_accept_counts(changes, fault):
    command = np.tile([0.5, 0, 0], (50, 1))
    time = np.arange(50) * 0.02
    steady = {
        **dict.fromkeys(
            ("estimate", "q", "feet", "is_loaded", "slip", "legs_touch"), np.zeros(50)
        ),
        "time": time,
        "step_time": time,
        "segment": np.zeros(50),
        "is_scored": np.ones(50, bool),
        "command": command,
        "velocity": command,
        "target": np.zeros((50, 12)),
        "kp": np.full((50, 12), 30.0),
        "torque": np.ones((50, 12)),
        "dq": np.full((50, 12), 30 / 12),
        "position": np.tile([0, 0, 0.3], (50, 1)),
        "quaternion": np.tile([1.0, 0, 0, 0], (50, 1)),
    }
    trial = judge(Trace(Policy.load().robot, **{**steady, **changes}))
    assert trial.fault == fault
    assert trial.walks == (not fault)


def test_a_held_pose_does_not_walk():
    policy = Policy.load()
    stiff = {"action_scale": [0] * 12, "kp": [60] * 12, "kd": [2] * 12}
    frozen = policy.with_contract(replace(policy.contract, **stiff))
    assert QuickTrials(frozen).walk(frozen, SHORT_TRIAL).fault == "ignores its command"


def test_the_network_itself_rules_out_layouts_and_scales(write, import_with):
    mean = np.zeros(45, np.float32)
    mean[5] = -1
    deviation = np.full(45, 0.3, np.float32)
    deviation[21:33] = 3
    own_joint = np.zeros((45, 12), np.float32)
    own_joint[9:21] = np.eye(12)
    nodes = [
        make_node("Sub", ["obs", "mean"], ["centred"]),
        make_node("Div", ["centred", "deviation"], ["normalised"]),
        make_node("MatMul", ["normalised", "w"], ["actions"]),
    ]
    weights = {"mean": mean, "deviation": deviation, "w": own_joint}
    write({"a.onnx": model(nodes, {"obs": [1, 45]}, {"actions": [1, 12]}, **weights)})

    def under(flags):
        return import_with(f"a.onnx --preset isaaclab-45 {flags}")

    evidence = NetworkEvidence(under("").actor)
    right = under("").contract
    assert evidence.objections(right) == []
    swapped = under(f"--observation gravity,angular_velocity,command,{JOINT_TERMS}")
    assert evidence.objections(swapped.contract) == ["gravity"]
    scaled = under("--scale joint_velocity=0.05").contract
    assert evidence.objections(scaled) == ["joint_velocity"]
    mixed = under("--observed-joint-order by-leg").contract
    assert evidence.locality(right) > 3 * evidence.locality(mixed)

    shuffled = under(
        "--observation last_action,gravity,joint_velocity,command,"
        "joint_position,angular_velocity"
    )
    orders = [
        one.observation for one in remedies(shuffled, evidence) if one.observation
    ]
    assert tuple(term.name for term in right.observation) in orders
    assert len(orders) < 30
    assert all(order[1] == "gravity" for order in orders)
