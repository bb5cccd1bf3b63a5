"""A bundle is run over recordings, and what it sees is compared with simulation."""

import dataclasses

import numpy as np
import pytest
from simulated_runs import clean_run, record

from legbridge import Policy, Recording, Robot
from legbridge.analysis.explain import words
from legbridge.analysis.explain.envelope import compare
from legbridge.analysis.explain.explanation import explain
from legbridge.analysis.explain.policy_replay import PolicyReplayer
from legbridge.analysis.logs import read
from legbridge.policy.observations import columns
from legbridge.state import Estimate


@pytest.fixture(scope="module")
def own():
    return explain(clean_run(), policy=Policy.load())


def replayed(policy, samples):
    """With the true velocity in place of the estimator's."""
    truth = samples.reference
    rows = np.searchsorted(truth.time, samples.time).clip(max=len(truth) - 1)
    estimates = [Estimate(velocity, None, None, 0) for velocity in truth.velocity[rows]]
    replayer = PolicyReplayer(policy, samples)
    replayer.add(samples, estimates)
    return replayer.finish()


@pytest.mark.parametrize("is_older", [False, True])
def test_a_robot_whose_file_renames_the_joints_is_replayed(is_older):
    names = tuple(f"motor_{number}" for number in range(12))
    robot = dataclasses.replace(Robot.load(), joint_names=names)
    samples = read.load(
        record(f"renamed{is_older}", lambda run: None, 0.1, robot=robot)
    )
    if is_older:
        for entry in (
            one for each in samples.metadata for one in each.policies.values()
        ):
            del entry["joint_names"]
    run = replayed(Policy.load(), samples)
    assert run.is_own and words.is_reproduced(run) and len(run.differences) > 50


def test_its_own_bundle_reproduces_every_action_and_sees_nothing_new(own):
    differences = own.policy_run.differences
    assert own.policy_run.is_own
    assert len(differences) == len(Recording.load(clean_run()).actions) > 150
    assert np.abs(differences.targets).max() < 1e-5
    assert own.envelope.is_compared
    assert own.envelope.outliers == []


def test_an_action_that_differs_is_told_by_its_time_and_joint():
    policy = Policy.load()
    samples = read.load(clean_run())
    samples.steps.action[100, 4] += 1.0
    text = " ".join(words.action_lines(replayed(policy, samples)))
    assert f"in 1 of {len(samples.steps)} steps" in text
    assert f"first at {samples.steps.time[100]:.2f} s" in text
    scale = policy.contract.action_scale[4]
    assert f"by {scale:.3f} rad at {policy.contract.joints[4]}" in text


@pytest.mark.parametrize("has_steps", [True, False], ids=["steps", "targets only"])
def test_another_bundle_gets_observations_built_from_the_states(has_steps):
    trot = Policy.load()
    samples = read.load(clean_run())
    if not has_steps:
        samples = dataclasses.replace(samples, steps=None, metadata=())

    def mean_difference(offset):
        pose = np.array(trot.contract.default_pose) + offset
        contract = dataclasses.replace(trot.contract, action_offset=tuple(pose))
        run = replayed(trot.with_contract(contract), samples)
        assert not run.is_fed_recorded
        return np.abs(run.differences.between(1.3, 2.0).targets).mean()

    trot.sha256 = "another"
    assert mean_difference(1e-6) < 0.05
    assert mean_difference(0.3) > 0.12


def test_a_term_outside_is_ranked_first_by_name_joint_and_amount(own):
    policy = Policy.load()
    contract = policy.contract
    seen = own.policy_run.focus.between(0, 2.5)
    names = [term.name for term in contract.observation]
    term = names.index("joint_position")
    value = contract.joints.index("FL_calf_joint")
    index = columns(contract).index((term, value, 0))
    seen.observation[:, index] += 0.3 * contract.observation[term].scale[0]
    (outlier,) = compare(policy, seen).outliers
    assert outlier.excess == pytest.approx(0.3, abs=0.08)
    assert str(outlier) == (
        f"FL_calf angle is {outlier.excess:.2f} rad above anything seen in simulation"
    )
